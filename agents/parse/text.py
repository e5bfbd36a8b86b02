"""The visible text of a page and of its links."""

from itertools import islice

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.lexbor import tag_ids

MAX_TEXT_CHARS = 10 << 20
MAX_TITLE_CHARS = 2048
MAX_LINK_TEXT_CHARS = 512

_SLICE = 1 << 18  # keeps each hold on the GIL short, and the list of words small

# The parser lets no NUL through, so these marks cannot come from the page.
_BREAK, _PRE, _END_PRE = "\0 ", "\0<", "\0>"

_BLOCKS = tag_ids(
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav ol optgroup option p search section summary "
    "table tr ul"
)
_AROUND: dict[int, tuple[bytes, bytes]] = {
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


def lay_out(root: LexborNode) -> None:
    """Takes out of the tree what a browser does not show, and marks where lines break. The readers below need this."""
    unseen = []
    around = _AROUND.get
    for node in root.traverse():
        if marks := around(node.tag_id):
            before, after = marks
            if not before:
                unseen.append(node)
                continue
            node.insert_before(before)
            if after:
                node.insert_after(after)
    for node in unseen:
        node.decompose(recursive=False)


def page_text(root: LexborNode) -> str:
    """One line a block, with runs of white space as one space, except in preformatted text."""
    flow, *rest = root.text_lexbor().split(_PRE)
    parts = [_lines(flow)]
    for part in rest:
        verbatim, _, flow = part.partition(_END_PRE)
        parts += verbatim.replace(_BREAK, "\n").rstrip().lstrip("\n"), _lines(flow.replace(_END_PRE, _BREAK))
    return "\n".join(filter(None, parts))


def link_text(node: LexborNode) -> str:
    """The link's words, or else its label. The link leaves the tree, so read nested links from the inside out."""
    text = node.text_lexbor()
    if "\0" in text:
        text = text.replace(_BREAK, " ").replace(_PRE, " ").replace(_END_PRE, " ")
    text = collapse(text) or collapse(_label(node))
    node.decompose(recursive=False)
    return text


def collapse(text: str) -> str:
    if len(text) <= _SLICE:
        return " ".join(text.split())
    pieces: list[str] = []
    gap = False
    for start in range(0, len(text), _SLICE):
        piece = text[start : start + _SLICE]
        if words := " ".join(piece.split()):
            pieces.append(" " + words if pieces and (gap or piece[0].isspace()) else words)
        gap = piece[-1].isspace()
    return "".join(pieces)


def _lines(flow: str) -> str:
    return "\n".join(filter(None, map(str.strip, collapse(flow).split("\0"))))


def _label(link: LexborNode) -> str:
    attributes = link.attrs
    if label := attributes.get("aria-label") or attributes.get("alt"):
        return label
    for node in islice(link.traverse(), 1, 16):
        if node.tag_id in _IMAGES and (label := node.attrs.get("alt")):
            return label
    return attributes.get("title") or ""
