"""Writes an element as CommonMark, with GitHub's tables and strikethrough, and never any raw HTML."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from crawlstream.agents.parse.content import inline
from crawlstream.agents.parse.content.cleaning import HEADINGS, finish_cleaning, remove_unseen, simplify_text
from crawlstream.agents.parse.content.code_blocks import fenced
from crawlstream.agents.parse.content.formulas import FORMULA_TAG, formula_markdown
from crawlstream.agents.parse.content.inline import Link, Run, Style
from crawlstream.agents.parse.content.lists import Numbering, checkbox_mark
from crawlstream.agents.parse.content.tables import Grid, data_grid
from crawlstream.agents.parse.dom import Element, Node, Text

Absolute = Callable[[str], str | None]
AtEnd = Callable[[], None] | None

BLOCK_TAGS = frozenset(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure"  # noqa: SIM905
    " footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre section summary table tbody"
    " td tfoot th thead tr ul".split()
)
_WHOLE_TAGS = frozenset({"br", "img", "pre", "table", FORMULA_TAG})
_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*", "s": "~~", "del": "~~", "strike": "~~"}
_CODE_TAGS = frozenset({"code", "kbd", "samp", "tt"})
_SPACED_TAGS = frozenset({"button", "label", "input"})
_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th", "er", "e", "TM"})
_CLOSING_HASHES = re.compile(r"(?<!\S)#+$")
_PLAIN = Style()
_MAX_NESTING = 16  # of lists and quotations, which indent every line inside them


def to_markdown(element: Element, absolute: Absolute) -> str:
    """`absolute` gives the http(s) URL of an href, or None. The element is changed, and taken out of its tree."""
    root = Element("div")
    root.append(element)
    remove_unseen(root)
    simplify_text(root)
    return write_markdown(root, absolute)


def write_markdown(root: Element, absolute: Absolute) -> str:
    """As `to_markdown`, for what is inside an element that has been cleaned, as the main content has."""
    finish_cleaning(root)
    return "\n".join(_Writer(absolute).write(root))


def _is_numerator(node: Node | None) -> bool:
    """Whether it starts a fraction, as in `<sup>1</sup>/<sub>2</sub>`."""
    if not isinstance(node, Element) or node.tag != "sup":
        return False
    slash = node.next_sibling
    if not isinstance(slash, Text) or slash.data not in {"/", "\u2044"}:
        return False
    below = slash.next_sibling
    return isinstance(below, Element) and below.tag == "sub" and (node.text + below.text).isdecimal()


def _is_denominator(element: Element) -> bool:
    slash = element.previous_sibling
    return slash is not None and _is_numerator(slash.previous_sibling)


@dataclass
class _Indent:
    """What a list item or a quotation puts before its first line, and before the others."""

    first: str
    rest: str
    started: bool = False


class _Writer:
    """Walks an element without recursion, and gathers lines of Markdown.

    The writer of a table's cell is `in_cell`: it makes only what can be joined into one line.
    """

    def __init__(self, absolute: Absolute, *, in_cell: bool = False) -> None:
        self._absolute = absolute
        self._in_cell = in_cell
        self._lines: list[str] = []
        self._paragraph: list[list[Run]] = [[]]  # split at its line breaks
        self._style = _PLAIN
        self._heading_level = 0
        self._indents: list[_Indent] = []
        self._numberings: list[Numbering | None] = []  # of each open list; None for bullets
        self._follows_item = False  # the next block is a list item that needs no blank line before it

    def write(self, root: Element) -> list[str]:
        stack: list[tuple[Iterator[Node], Style, AtEnd]] = [(iter(root), self._style, None)]
        while stack:
            children, outer_style, at_end = stack[-1]
            for node in children:
                if type(node) is Text:
                    self._add(node.data)
                elif type(node) is Element:
                    tag = node.tag
                    if tag in _WHOLE_TAGS and self._write_whole(node, tag):
                        continue
                    open_element = self._open_block if tag in BLOCK_TAGS else self._open_inline
                    stack.append((iter(node), self._style, open_element(node, tag)))
                    break
            else:
                stack.pop()
                self._style = outer_style
                if at_end is not None:
                    at_end()
        self._end_paragraph()
        return self._lines

    def _add(self, text: str) -> None:
        runs = self._paragraph[-1]
        if text and (runs or not text.isspace()):
            runs.append((self._style, text))

    def _add_markdown(self, markdown: str) -> None:
        self._paragraph[-1].append((Style(self._style.link, self._style.emphasis, "markdown"), markdown))

    def _write_whole(self, element: Element, tag: str) -> bool:
        """Writes an element whose children are not to be walked. Returns False for any other."""
        if tag == "br":
            self._paragraph.append([])
        elif tag == "img":
            self._write_image(element)
        elif tag == FORMULA_TAG:
            self._add_markdown(formula_markdown(element))
        elif tag == "pre":
            self._write_code(element)
        elif tag == "table" and not self._in_cell:
            grid = data_grid(element)
            if grid is None:
                return False
            self._write_table(element, grid)
        else:
            return False
        return True

    def _open_inline(self, element: Element, tag: str) -> AtEnd:
        """Like `_open_block`, it starts an element and returns what is to be done at its end."""
        style = self._style
        if tag == "a":
            self._open_link(element)
        elif tag in _CODE_TAGS:
            self._style = Style(style.link, style.emphasis, "code")
        elif tag in _EMPHASIS and style.kind == "text":
            self._emphasize(_EMPHASIS[tag])
        elif tag in {"sup", "sub"}:
            return self._open_script(element)
        elif tag in {"q", "rt"}:
            self._add("“" if tag == "q" else "(")
            return partial(self._add, "”" if tag == "q" else ")")
        elif tag in _SPACED_TAGS:
            if tag == "input" and (self._in_cell or self._is_at_item_start()):
                self._add_markdown(checkbox_mark(element) + " ")
            self._add(" ")
            return partial(self._add, " ")
        return None

    def _is_at_item_start(self) -> bool:
        return bool(self._indents) and not self._indents[-1].started and self._paragraph == [[]]

    def _emphasize(self, marks: str) -> None:
        style = self._style
        stars = style.emphasis.count("*")
        is_open = stars % 2 == 1 if marks == "*" else marks in style.emphasis
        if not is_open and not (self._heading_level and marks == "**"):
            self._style = Style(style.link, "".join(sorted(style.emphasis + marks, reverse=True)), style.kind)

    def _open_link(self, element: Element) -> None:
        href = (element.attr("href") or "").strip()
        if not href or href == "#" or (self._heading_level and href.startswith("#")):
            return
        if href.lower().startswith(("mailto:", "tel:")):
            url = href
        elif page := self._absolute(href):
            url = page + "".join(href.partition("#")[1:])
        else:
            return
        self._style = Style(Link(inline.destination(url)), self._style.emphasis, self._style.kind)

    def _open_script(self, element: Element) -> AtEnd:
        """A mark keeps an exponent or an index apart from its base. Footnote links and signs need none."""
        text = element.text.strip()
        if _is_numerator(element):
            self._add(" ")
            return None
        if _is_denominator(element):
            return None
        before = element.previous_sibling
        follows_digit = isinstance(before, Text) and before.data[-1:].isdecimal()
        needs_mark = any(map(str.isalnum, text[:20])) and text not in _ORDINAL_ENDINGS and not text.startswith("[")
        if not needs_mark or (self._style.link and not follows_digit) or element.select_one("a"):
            return None
        self._add("^" if element.tag == "sup" else "_")
        if text.lstrip("-−").isalnum():
            return None
        self._add("(")
        return partial(self._add, ")")

    def _open_block(self, element: Element, tag: str) -> AtEnd:
        if self._heading_level:
            self._add(" ")
            return partial(self._add, " ")
        self._end_paragraph()
        if tag in {"div", "p"}:
            return self._end_paragraph
        if tag in HEADINGS and not self._in_cell and element.select_one("pre, table, ul, ol, p + p") is None:
            self._heading_level = int(tag[1])
            return self._end_heading
        if tag in {"ul", "ol", "menu"}:
            numbering = Numbering(element) if tag == "ol" else None
            first_number = numbering.first if numbering else 1
            self._numberings.append(numbering)
            # Only a list that starts at 1 may follow a line of text directly.
            self._follows_item = bool(self._indents) and self._indents[-1].rest.isspace() and first_number == 1
            return self._end_list
        if tag == "li" and len(self._indents) < _MAX_NESTING:
            marker = self._next_marker(element)
            self._indents.append(_Indent(marker, " " * len(marker)))
            return self._end_item
        if tag == "blockquote" and len(self._indents) < _MAX_NESTING and not self._in_cell:
            self._indents.append(_Indent("> ", "> "))
            return self._end_quotation
        if tag == "hr" and self._lines and not self._in_cell and not self._indents and self._lines[-1] != "---":
            self._write_block(["---"])
        return self._end_paragraph

    def _next_marker(self, item: Element) -> str:
        numbering = self._numberings[-1] if self._numberings else None
        if numbering is not None:
            number = numbering.number(item)
            if number >= 0:
                return f"{number}. "
            self._add(f"{number}. ")  # Markdown has no negative markers
        return "• " if self._in_cell else "- "

    def _end_list(self) -> None:
        self._end_paragraph()
        self._numberings.pop()
        self._follows_item = False

    def _end_item(self) -> None:
        self._end_paragraph()
        if self._indents.pop().started:
            self._follows_item = True

    def _end_quotation(self) -> None:
        self._end_paragraph()
        self._indents.pop()

    def _end_heading(self) -> None:
        title = " ".join(filter(None, self._take_paragraph()))
        if title:
            self._write_block(
                ["#" * self._heading_level + " " + _CLOSING_HASHES.sub(lambda match: "\\" + match[0], title)]
            )
        self._heading_level = 0

    def _take_paragraph(self) -> list[str]:
        lines = [inline.write_line(runs, heading=self._heading_level > 0) for runs in self._paragraph]
        self._paragraph = [[]]
        return lines

    def _end_paragraph(self) -> None:
        """One line break is kept as such. Two in a row start a new paragraph."""
        if self._paragraph == [[]]:
            return
        lines: list[str] = []
        for line in [*self._take_paragraph(), ""]:
            if line:
                lines.append(line if self._in_cell else inline.escape_block_start(line))
            elif lines:
                self._write_block([*(each + "  " for each in lines[:-1]), lines[-1]])
                lines = []

    def _write_block(self, lines: list[str]) -> None:
        indents = self._indents
        if not indents:
            self._lines += ["", *lines] if self._lines else lines
            self._follows_item = False
            return
        starts_item = not indents[-1].started and indents[-1].rest.isspace()
        if self._lines and not (starts_item and self._follows_item):
            self._lines.append("".join(indent.rest for indent in indents if indent.started).rstrip())
        self._follows_item = False
        self._lines.append("".join(indent.rest if indent.started else indent.first for indent in indents) + lines[0])
        rest = "".join(indent.rest for indent in indents)
        self._lines += [rest + line if line else rest.rstrip() for line in lines[1:]]
        for indent in indents:
            indent.started = True

    def _write_image(self, image: Element) -> None:
        url = self._absolute(image.attr("src") or "")
        if url:
            description = inline.write_line([(_PLAIN, image.attr("alt") or " ")])
            self._add_markdown(f"![{description}]({inline.destination(url)})")

    def _write_code(self, block: Element) -> None:
        self._end_paragraph()
        if self._in_cell:
            self._paragraph[-1].append((Style(kind="code"), block.text))
            self._end_paragraph()
        elif lines := fenced(block):
            self._write_block(lines)

    def _write_table(self, table: Element, grid: Grid) -> None:
        """A cell is one line. So code of several lines is given again below the table, fenced and unchanged."""
        self._end_paragraph()
        for child in table.children:
            if isinstance(child, Element) and child.tag == "caption" and (caption := self._cell(child)):
                self._write_block([inline.escape_block_start(caption)])
        header, *body = ([self._cell(cell) for cell in row] for row in grid)
        body = [row for row in body if any(row)]
        if body or any(header):
            self._write_block([f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)])
        for block in table.iter_elements("pre"):
            if "\n" in block.text.strip():
                self._write_code(block)

    def _cell(self, cell: Element | None) -> str:
        if cell is None:
            return ""
        if len(cell) == 1 and isinstance(cell[0], Text):
            return inline.write_line([(_PLAIN, cell.text)]).replace("|", "\\|")
        lines = _Writer(self._absolute, in_cell=True).write(cell)
        return " ".join(" ".join(lines).split()).replace("|", "\\|")
