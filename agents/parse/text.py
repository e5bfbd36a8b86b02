"""Takes the visible text of a page, and of its links, from the HTML tree.

The parser can join all of a tree's text in one quick call, but loses the line breaks. So marks are first inserted into
the tree around each block, and are turned into line breaks afterwards.
"""

import re
from functools import cache
from itertools import islice

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.lexbor import insert_after, insert_before, tag_ids

MAX_TEXT_CHARS = 10 << 20
MAX_TITLE_CHARS = 2048
MAX_LINK_TEXT_CHARS = 512

_SLICE = 1 << 18  # keeps each hold on the GIL short, and the list of words small

# The parser lets no NUL through, so these marks cannot come from the page.
_BREAK = "\0 "
_PRE = "\0<"
_END_PRE = "\0>"

_BLOCKS = tag_ids(
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav ol optgroup option p search section summary "
    "table tr ul"
)
# The marks that go before and after an element. One with neither is hidden.
MARKS_BY_TAG: dict[int, tuple[bytes, bytes]] = {
    **dict.fromkeys(_BLOCKS, (_BREAK.encode(), _BREAK.encode())),
    **dict.fromkeys(tag_ids("br hr"), (_BREAK.encode(), b"")),
    **dict.fromkeys(tag_ids("td th"), (b" ", b"")),
    **dict.fromkeys(tag_ids("button select textarea svg"), (b" ", b" ")),
    **dict.fromkeys(tag_ids("pre listing plaintext xmp"), (_PRE.encode(), _END_PRE.encode())),
    **dict.fromkeys(
        tag_ids("head script style template title iframe noembed noframes datalist rp audio video desc annotation-xml"),
        (b"", b""),
    ),
}
_IMAGES = tag_ids("img")
_TO_SPACE = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_SPACES = re.compile(b"   *")  # a literal prefix is searched for faster than " {2,}"
_VISIBLE = re.compile(r"[^\0\t\n\v\f\r \xa0]")


def mark_line_breaks(root: LexborNode, wanted: frozenset[int]) -> tuple[list[LexborNode], list[LexborNode]]:
    """Inserts the marks that `page_text` and `link_text` need. To save a second walk, it also collects elements.

    Returns those with a `wanted` tag, and those that a browser does not show, which must then go to `remove_nodes`.
    """
    found = []
    hidden = []
    relevant = _relevant_tags(wanted)
    for node in root.traverse():
        if (tag := node.tag_id) in relevant:
            if tag in wanted:
                found.append(node)
            if marks := MARKS_BY_TAG.get(tag):
                before, after = marks
                if not before:
                    hidden.append(node)
                    continue
                insert_before(node, before)
                if after:
                    insert_after(node, after)
    return found, hidden


def remove_nodes(nodes: list[LexborNode]) -> None:
    for node in nodes:
        node.decompose(recursive=False)


def page_text(root: LexborNode) -> str:
    """One line a block, with runs of white space as one space, except in preformatted text."""
    return text_from_marked(root.text_lexbor())


def text_from_marked(marked: str) -> str:
    """As `page_text`, from text that has the marks of `MARKS_BY_TAG`."""
    flow, *rest = marked.split(_PRE)
    parts = [_lines(flow)]
    for part in rest:
        verbatim, _, flow = part.partition(_END_PRE)
        parts += verbatim.replace(_BREAK, "\n").rstrip().lstrip("\n"), _lines(flow.replace(_END_PRE, _BREAK))
    return "\n".join(filter(None, parts))


def link_text(node: LexborNode) -> str:
    """The link's words, or else its label. This removes it from the tree, so read nested links inside out."""
    text = node.text_lexbor()
    if "\0" in text:
        text = text.replace(_BREAK, " ").replace(_PRE, " ").replace(_END_PRE, " ")
    text = " ".join(text.split(None, MAX_LINK_TEXT_CHARS)) or " ".join(_label(node).split(None, MAX_LINK_TEXT_CHARS))
    node.decompose(recursive=False)
    return text


def title_text(text: str) -> str:
    """As `document.title` has it: only ASCII white space is collapsed. Past the limit, nothing is."""
    return b" ".join(text.encode().split(None, MAX_TITLE_CHARS)).decode()


@cache
def _relevant_tags(wanted: frozenset[int]) -> frozenset[int]:
    return wanted.union(MARKS_BY_TAG)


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


def _label(link: LexborNode) -> str:
    attributes = link.attributes
    if label := attributes.get("aria-label") or attributes.get("alt"):
        return label
    for node in islice(link.traverse(), 1, 16):
        if node.tag_id in _IMAGES and (label := node.attributes.get("alt")):
            return label
    return attributes.get("title") or ""
