"""Takes the visible text of a page, and of its links, from the HTML tree.

The parser can join all of a tree's text in one quick call, but loses the line breaks. So marks are first inserted into
the tree around each block, and are turned into line breaks afterwards.
"""

import re

from crawlstream.agents.parse.dom import Element, Node, Text, copy_of, spare_nodes
from crawlstream.agents.parse.fractions import may_have_joined_fraction, separate_fractions

MAX_TEXT_CHARS = 10 << 20
MAX_TITLE_CHARS = 2048
MAX_LINK_TEXT_CHARS = 512

_SLICE = 1 << 18  # keeps each hold on the GIL short, and the list of words small

# The parser lets no NUL through, so these marks cannot come from the page.
_BREAK = "\0 "
_PRE = "\0<"
_END_PRE = "\0>"

_BLOCKS = (
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav ol optgroup option p search section summary "
    "table tr ul"
)
_HIDDEN = "head script style title iframe noembed noframes datalist rp audio video desc annotation-xml"
# The marks that go before and after an element. One with neither is hidden.
MARKS_BY_TAG: dict[str, tuple[str, str]] = {
    **dict.fromkeys(_BLOCKS.split(), (_BREAK, _BREAK)),
    **dict.fromkeys(("br", "hr"), (_BREAK, "")),
    **dict.fromkeys(("td", "th"), (" ", "")),
    **dict.fromkeys(("button", "select", "textarea", "svg"), (" ", " ")),
    **dict.fromkeys(("pre", "listing", "plaintext", "xmp"), (_PRE, _END_PRE)),
    **dict.fromkeys(_HIDDEN.split(), ("", "")),
}
_BATCH_OF_BREAKS = Element("div", None, [Text(_BREAK) for _ in range(32)])
_MARKED_TAGS = tuple(MARKS_BY_TAG)
_LINK_WITH_MARKS = f"a:has(:is({', '.join(MARKS_BY_TAG)}))"
_TO_SPACE = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_SPACES = re.compile(b"   *")  # a literal prefix is searched for faster than " {2,}"
_VISIBLE = re.compile(r"[^\0\t\n\v\f\r \xa0]")


def mark_line_breaks(root: Node) -> None:
    """Changes the tree for `page_text` and `link_text`: it inserts marks, and removes what a browser does not show."""
    elements = list(root.iter_elements(_MARKED_TAGS))
    if not elements:
        return
    breaks = spare_nodes(_BATCH_OF_BREAKS, elements[0])
    for element in elements:
        before, after = MARKS_BY_TAG[element.tag]
        if not before:
            element.extract()
            continue
        element.insert_before(next(breaks) if before == _BREAK else Text(before))
        if after:
            element.insert_after(next(breaks) if after == _BREAK else Text(after))


def page_text(root: Node) -> str:
    """One line a block, with runs of white space as one space, except in preformatted text."""
    marked = root.text
    if may_have_joined_fraction(marked):
        separate_fractions(root, in_exponents=True)
        marked = root.text
    return text_from_marked(marked)


def text_from_marked(marked: str) -> str:
    """As `page_text`, from text that has the marks of `MARKS_BY_TAG`."""
    flow, *rest = marked.split(_PRE)
    parts = [_lines(flow)]
    for part in rest:
        verbatim, _, flow = part.partition(_END_PRE)
        parts += verbatim.replace(_BREAK, "\n").rstrip().lstrip("\n"), _lines(flow.replace(_END_PRE, _BREAK))
    return "\n".join(filter(None, parts))


def link_text(node: Element) -> str:
    """The link's words, or else its label. This removes it from the tree, so read nested links inside out."""
    text = _words(node)
    node.extract()
    return text


def has_nested_links(root: Node) -> bool:
    """Only in SVG can an `area` have children."""
    return root.select_one("a a") is not None or any(map(len, root.find_all("area")))


def link_texts(root: Node, links: list[Element]) -> list[str]:
    """As `link_text`, for a tree with no marks and no nested links, which it leaves as it is.

    Only the few links that hold blocks are copied and marked, which is much cheaper than doing so to the whole tree.
    """
    needs_marks = set(root.select(_LINK_WITH_MARKS))
    texts = []
    for link in links:
        if link in needs_marks:
            link = copy_of(link)
            mark_line_breaks(link)
        texts.append(_words(link))
    return texts


def _words(node: Element) -> str:
    text = node.text
    if "\0" in text:
        text = text.replace(_BREAK, " ").replace(_PRE, " ").replace(_END_PRE, " ")
    return " ".join(text.split(None, MAX_LINK_TEXT_CHARS)) or " ".join(_label(node).split(None, MAX_LINK_TEXT_CHARS))


def title_text(text: str) -> str:
    """As `document.title` has it: only ASCII white space is collapsed. Past the limit, nothing is."""
    return b" ".join(text.encode().split(None, MAX_TITLE_CHARS)).decode()


def _lines(flow: str) -> str:
    pieces = []
    start = 0
    # Each slice ends with the visible character that the next one starts with, so no gap is split.
    while start + _SLICE < len(flow) and (edge := _VISIBLE.search(flow, start + _SLICE)):
        pieces.append(_collapse_spaces(flow[start : edge.end()])[:-1])
        start = edge.start()
    return "".join((*pieces, _collapse_spaces(flow[start:])))


def _collapse_spaces(flow: str) -> str:
    blocks = flow.replace("\xa0", " ").encode().translate(_TO_SPACE).split(b"\0")
    return _SPACES.sub(b" ", b"\n".join(filter(None, map(bytes.strip, blocks)))).decode()


def _label(link: Element) -> str:
    if label := link.attr("aria-label") or link.attr("alt"):
        return label
    for image in link.iter_elements("img"):
        if label := image.attr("alt"):
            return label
    return link.attr("title") or ""
