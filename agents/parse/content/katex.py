"""Translates what KaTeX draws in HTML back to TeX, for pages that leave out its MathML and the source."""

import re

from crawlstream.agents.parse.dom import Element, Node

_SPECIAL = re.compile(r"[{}%#&_$]")
# A zero-width space props up each stack, and a private character is the stroke of a negated relation.
_DRAWN = str.maketrans({"\u200b": "", "\ue020": "\\not ", "\\": "\\backslash "})
_COMMANDS = ("mathbb", "mathcal", "mathbf", "mathfrak", "text", "overline", "underline")
_ACCENTS = {"^": "hat", "~": "tilde", "ˉ": "bar", "˙": "dot", "¨": "ddot", "": "vec"}  # the arrow is a picture
_STACKS = frozenset({"msupsub", "mfrac", "op-limits", "accent", "munder", "mover"})

Translated = dict[Node, str]


def tex_of_drawing(drawing: Element) -> str:
    """Children are translated before their parents, so that no depth of nesting needs recursion."""
    translated: Translated = {}
    for element in reversed(list(drawing.iter_elements(include_self=True))):
        translated[element] = _translate(element, translated)
    return translated[drawing]


def _translate(element: Element, translated: Translated) -> str:
    names = {name.removeprefix("katex-") for name in (element.attr("class") or "").split()}
    if names & _STACKS and (rows := _rows(element, translated)):
        return _stack(element, names, rows, translated)
    if "mtable" in names:
        columns = [_rows(child, translated) for child in element.children if isinstance(child, Element)]
        lines = zip(*filter(None, columns), strict=False)
        if len({len(column) for column in columns if column}) == 1:
            body = " \\\\ ".join(" & ".join(translated[cell] for cell in line) for line in lines)
            return f"\\begin{{matrix}}{body}\\end{{matrix}}"
    parts = [translated[child] if child in translated else _characters(child.text) for child in element.children]
    tex = "".join(parts)
    if "sqrt" in names:
        has_index = len(parts) > 1
        return f"\\sqrt[{parts[0]}]{{{''.join(parts[1:])}}}" if has_index else f"\\sqrt{{{tex}}}"
    if "mspace" in names:
        return tex or " "
    command = next((name for name in _COMMANDS if name in names), None)
    return f"\\{command}{{{tex}}}" if command else tex


def _characters(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text.translate(_DRAWN))


def _rows(element: Element, translated: Translated) -> list[Node]:
    """The parts of a vertical stack. Those of a table's column come from the top, and all others from the bottom."""
    stack = element.select_one(".vlist")
    return [row for row in stack.children if row in translated] if stack else []


def _stack(element: Element, names: set[str], rows: list[Node], translated: Translated) -> str:
    parts = [translated[row] for row in rows]
    if "mfrac" in names:
        has_line = len(parts) > 2
        return f"\\frac{{{parts[-1]}}}{{{parts[0]}}}" if has_line else f"{{{parts[-1]} \\atop {parts[0]}}}"
    first = element.select_one(".vlist-t")
    reaches_below = first is not None and first.has_class("vlist-t2")
    if "msupsub" in names:
        marks = "_^" if reaches_below or len(parts) > 1 else "^"
        return "".join(f"{mark}{{{part}}}" for mark, part in zip(marks, parts, strict=False))
    if "op-limits" in names:
        has_lower = len(parts) > 2 or (
            isinstance(rows[0], Element) and rows[0].select_one('[class*="sizing"]') is not None
        )
        lower = f"_{{{parts.pop(0)}}}" if has_lower and len(parts) > 1 else ""
        return parts[0] + lower + "".join(f"^{{{part}}}" for part in parts[1:])
    if "munder" in names:
        return f"\\underset{{{''.join(parts[:-1])}}}{{{parts[-1]}}}"
    above = "".join(parts[1:])
    if above in _ACCENTS and element.select_one('[class*="accent-body"]') is not None:
        return f"\\{_ACCENTS[above]}{{{parts[0]}}}"
    return f"\\overset{{{above}}}{{{parts[0]}}}" if above.strip() else parts[0]
