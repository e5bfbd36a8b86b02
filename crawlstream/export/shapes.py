"""The one type that holds every value of a column, found by seeing them all."""

from typing import Any

import msgspec

# Pages choose the keys and the depth of what a rule takes whole. Beyond these an object or a list is JSON text.
_MOST_MEMBERS, _MOST_SHAPES, _DEEPEST = 1000, 10_000, 12
_KINDS = {bool: "boolean", int: "integer", float: "float", str: "text", list: "list", dict: "object"}
_NUMBERS = {"integer", "long", "float"}


class Shape:
    def __init__(self, parent: "Shape | None" = None) -> None:
        self.members: dict[str, Shape] = {}
        self.element: Shape | None = None
        self._seen: set[str] = set()
        self._root: Shape = parent._root if parent else self
        self._depth: int = parent._depth + 1 if parent else 0
        self._shapes = 0
        self._root._shapes += 1
        self.kind = "null"  # or a word of _KINDS, or "mixed"

    @property
    def nested(self) -> bool:
        return not self._seen.isdisjoint(("list", "object"))

    @property
    def width(self) -> int:
        """How many columns it takes in a file."""
        return self.element.width if self.element else sum(each.width for each in self.members.values()) or 1

    def see(self, value: Any) -> None:
        if value is None:
            return
        kind = _KINDS[type(value)]
        if kind == "integer" and abs(value) > 2**53:  # a float would round it
            kind = "long" if -(2**63) <= value < 2**63 else "huge"
        if kind not in self._seen:
            self._widen(kind)
        if self.kind == "list":
            self.element = self.element or Shape(self)
            for each in value:
                self.element.see(each)
        elif self.kind == "object":
            self._see_members(value)

    def _widen(self, kind: str) -> None:
        self._seen.add(kind)
        seen = self._seen
        if seen <= _NUMBERS and not seen >= {"long", "float"}:
            self.kind = "float" if "float" in seen else "integer"
        elif len(seen) == 1 and kind != "huge" and not (self.nested and self._depth >= _DEEPEST):
            self.kind = kind
        else:
            self._give_up()

    def _see_members(self, value: dict[str, Any]) -> None:
        for name, each in value.items():
            if name not in self.members:
                # The columns of the table itself come first, whatever lies within the others.
                if len(self.members) >= _MOST_MEMBERS or (self._depth and self._root._shapes >= _MOST_SHAPES):
                    self._give_up()
                    return
                self.members[name] = Shape(self)
            self.members[name].see(each)

    def _give_up(self) -> None:
        self.kind, self.members, self.element = "mixed", {}, None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
