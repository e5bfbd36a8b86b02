"""Infers the type of a column of `--items`: the narrowest one that holds all of its values."""

from typing import Any

import msgspec

# Pages choose the keys and the depth of what a rule takes whole. Beyond these limits an object or a list is JSON text.
_MAX_MEMBERS = 1000
_MAX_TYPES = 10_000
_MAX_DEPTH = 12
_KINDS = {bool: "boolean", int: "integer", float: "float", str: "text", list: "list", dict: "object"}
_NUMBERS = {"integer", "long", "float"}


class InferredType:
    """The type of the JSON values that were added so far. It widens as needed, at worst to "mixed", which is text."""

    def __init__(self, parent: "InferredType | None" = None) -> None:
        self.kind = "null"  # or a word of _KINDS, or "mixed"
        self.members: dict[str, InferredType] = {}  # of an object
        self.element: InferredType | None = None  # of a list
        self._seen: set[str] = set()
        self._root: InferredType = parent._root if parent else self
        self._depth: int = parent._depth + 1 if parent else 0
        self._type_count = 0  # the root counts for the whole tree
        self._root._type_count += 1

    @property
    def nested(self) -> bool:
        return not self._seen.isdisjoint(("list", "object"))

    @property
    def width(self) -> int:
        """How many columns it takes in a file."""
        if self.element:
            return self.element.width
        return sum(each.width for each in self.members.values()) or 1

    def add(self, value: Any) -> None:
        if value is None:
            return
        kind = _KINDS[type(value)]
        if kind == "integer" and abs(value) > 2**53:  # a float would round it
            kind = "long" if -(2**63) <= value < 2**63 else "huge"
        if kind not in self._seen:
            self._widen(kind)
        if self.kind == "list":
            self.element = self.element or InferredType(self)
            for each in value:
                self.element.add(each)
        elif self.kind == "object":
            self._add_members(value)

    def _widen(self, kind: str) -> None:
        self._seen.add(kind)
        seen = self._seen
        if seen <= _NUMBERS and not seen >= {"long", "float"}:
            self.kind = "float" if "float" in seen else "integer"
        elif len(seen) == 1 and kind != "huge" and not (self.nested and self._depth >= _MAX_DEPTH):
            self.kind = kind
        else:
            self._become_mixed()

    def _add_members(self, value: dict[str, Any]) -> None:
        for name, each in value.items():
            if name not in self.members:
                # The columns of the table itself come first, whatever lies within the others.
                if len(self.members) >= _MAX_MEMBERS or (self._depth and self._root._type_count >= _MAX_TYPES):
                    self._become_mixed()
                    return
                self.members[name] = InferredType(self)
            self.members[name].add(each)

    def _become_mixed(self) -> None:
        self.kind = "mixed"
        self.members = {}
        self.element = None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
