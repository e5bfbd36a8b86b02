"""Numbers the items of an ordered list as a browser does, and finds a checkbox's mark."""

import re

from crawlstream.agents.parse.dom import Element

_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,8})")


class Numbering:
    """The numbers of one `ol`, by its `start` and `reversed` and each item's `value`."""

    def __init__(self, ordered_list: Element) -> None:
        items = [child for child in ordered_list.children if isinstance(child, Element) and child.tag == "li"]
        is_reversed = ordered_list.attr("reversed") is not None
        self._step = -1 if is_reversed else 1
        self._next = _integer(ordered_list, "start", len(items) if is_reversed else 1)
        self.first = _integer(items[0], "value", self._next) if items else self._next

    def number(self, item: Element) -> int:
        """To be called once for each item, in order."""
        number = _integer(item, "value", self._next)
        self._next = number + self._step
        return number


def checkbox_mark(element: Element) -> str:
    """`[x]` or `[ ]`, as in GitHub's task lists. It is empty for any other `input`, and for one that folds a box."""
    if not element.matches('[type="checkbox" i]:not([hidden], [aria-hidden="true"], [id]:has(+ div))'):
        return ""
    return "[ ]" if element.attr("checked") is None else "[x]"


def _integer(element: Element, name: str, default: int) -> int:
    match = _INTEGER.match(element.attr(name) or "")
    return int(match[1]) if match else default
