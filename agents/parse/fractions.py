"""Keeps a whole number apart from its fraction where only markup divides them, so that 3 1/2 is not read as 31/2."""

import re

from crawlstream.agents.parse.dom import Element, Node, Text

_DENOMINATOR = r"(?:[2-68]|1[026]|32|64)(?![\d/]|[.,]\d)"
_FRACTION = re.compile(rf"([1-9]\d?)[/\u2044]({_DENOMINATOR})")
# One pattern for each slash, since a literal prefix is searched for much faster.
_RUN_TOGETHER = {slash: re.compile(rf"{slash}(?<=\d[1-9]{slash}){_DENOMINATOR}") for slash in "/\u2044"}
_MAX_PIECES = 5  # a numerator, a slash and a denominator, and what follows them


def starts_with_fraction(text: str) -> bool:
    fraction = _FRACTION.match(text)
    return fraction is not None and int(fraction[1]) < int(fraction[2])


def may_have_joined_fraction(text: str) -> bool:
    """A quick test of a tree's text, which spares most pages the walk of `separate_fractions`."""
    return _count_joined(text) > 0


def _count_joined(text: str) -> int:
    return sum(len(pattern.findall(text)) for slash, pattern in _RUN_TOGETHER.items() if slash in text)


def separate_fractions(root: Node, *, in_exponents: bool) -> None:
    """`in_exponents` also puts a space in `2<sup>1/2</sup>`."""
    strings = list(root.strings)
    if _count_joined("".join(strings)) <= _count_joined(" ".join(strings)):
        return  # each was written in one piece, as a date is
    nodes = [node for node in root.descendants if isinstance(node, Text) and node.data]
    pieces = [node.data for node in nodes]
    for number in range(1, len(nodes)):
        if not (pieces[number][0].isdecimal() and pieces[number - 1][-1].isdecimal()):
            continue
        parent = nodes[number].parent
        if not isinstance(parent, Element) or not starts_with_fraction("".join(pieces[number : number + _MAX_PIECES])):
            continue
        is_exponent = parent.tag == "sup" and starts_with_fraction(pieces[number])
        if (in_exponents or not is_exponent) and parent.closest("pre, code") is None:
            nodes[number - 1].data += " "
