"""Splits a page's Markdown into chunks for retrieval.

Each section is split on its own, so an edit changes no chunk of another section.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from semantic_text_splitter import TextSplitter

from crawlstream.agents.parse.content.markdown_blocks import Block, closes_fence, read_blocks

MAX_HEADING_CHARS = 256  # every chunk repeats its headings
_WINDOW_CHUNKS = 8

_INLINE_MARKUP = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|(?P<ticks>`++)(?P<code>.+?)(?P=ticks)"
    r"|!?\[(?P<label>(?:\\.|[^\[\]\\])*+)\]\((?:\\.|\([^()]*+\)|[^()\\])*+\)"
    r"|(?P<stars>\*{1,3}+)(?P<emphasized>(?!\s)(?:\\.|[^*\\])++)(?<!\s)(?P=stars)"
)


def split_into_chunks(markdown: str, url: str, size: int) -> list[dict[str, Any]]:
    """The chunks, as a record has them: `id`, `headings`, and a `text` of at most `size` characters."""
    chunks = []
    repeats = Counter[bytes]()
    for headings, blocks in _sections(markdown):
        for text in _pack(blocks, size):
            identity = "\0".join([url, *headings, "", text]).encode(errors="surrogatepass")
            repeats[identity] += 1
            digest = hashlib.sha256(b"%d\0%b" % (repeats[identity], identity))
            chunks.append({"id": digest.hexdigest()[:32], "headings": list(headings), "text": text})
    return chunks


def _sections(markdown: str) -> Iterator[tuple[list[str], list[Block]]]:
    """Each section's headings and blocks. A heading that has only subsections goes with the first of them."""
    headings: dict[int, str] = {}  # by level, from the outermost
    blocks: list[Block] = []
    for block in read_blocks(markdown):
        if block.kind == "heading":
            if blocks and not 0 < blocks[-1].level < block.level:
                yield list(headings.values()), blocks
                blocks = []
            headings = {level: title for level, title in headings.items() if level < block.level}
            headings[block.level] = _plain_text(block.title[: 4 * MAX_HEADING_CHARS])[:MAX_HEADING_CHARS]
        blocks.append(block)
    if blocks:
        yield list(headings.values()), blocks


def _plain_text(title: str) -> str:
    return _INLINE_MARKUP.sub(_without_markup, title).strip()


def _without_markup(match: re.Match[str]) -> str:
    return match["escaped"] or match["code"] or _plain_text(match["label"] or match["emphasized"] or "")


def _pack(blocks: list[Block], size: int) -> Iterator[str]:
    """Fills chunks with a section's blocks, in their order."""
    parts: list[str] = []
    length = 0
    only_headings = True
    for block in blocks:
        room = size
        if only_headings and 0 < length < size // 2:
            room -= length + len(block.gap)  # so that a heading is not left alone in a chunk
        for number, piece in enumerate(_pieces(block, size, room)):
            if parts and (number or length + len(block.gap) + len(piece) > size):
                yield "".join(parts)
                parts = []
                length = 0
            parts.append(block.gap + piece if parts else piece)
            length += len(parts[-1])
        only_headings = only_headings and block.kind == "heading"
    if parts:
        yield "".join(parts)


def _pieces(block: Block, size: int, room: int) -> list[str]:
    """The block in pieces of at most `room` characters. Only prose is cut if it would fit in `size`."""
    if len(block.text) <= (room if block.kind == "prose" else size):
        return [block.text]
    if block.kind == "code":
        return _code_pieces(block.text, room)
    if block.kind == "table":
        return _table_pieces(block.text, room)
    return [piece.strip() for piece in _split(block.text, room)]


def _code_pieces(code: str, size: int) -> list[str]:
    """Each piece is fenced, so that it is still code in its language."""
    opening, _, rest = code.partition("\n")
    body, _, closing = rest.rpartition("\n")
    room = size - len(opening) - len(closing) - 2
    if room < size // 2 or not body.strip() or not closes_fence(opening, closing):
        return _whole_lines(code, size)
    return [f"{opening}\n{piece}\n{closing}" for piece in _whole_lines(body, room)]


def _table_pieces(table: str, size: int) -> list[str]:
    """Each piece repeats the header, unless that would cut a row which fits without it."""
    names, rule, *rows = table.split("\n")
    header = f"{names}\n{rule}\n"
    room = size - len(header)
    if room < size // 2 or any(room < len(row) <= size for row in rows):
        return _whole_lines(table, size)
    return [header + piece for piece in _whole_lines("\n".join(rows), room)]


def _whole_lines(text: str, size: int) -> list[str]:
    """Pieces that end at line breaks where they can, and keep their indentation."""
    return [piece.strip("\n") for piece in _split(text, size)]


def _split(text: str, size: int) -> Iterator[str]:
    """Cuts between lines, else sentences, else words. No piece is blank.

    The splitter can take quadratic time, so it is given a window of the text at a time.
    """
    splitter = TextSplitter(size, trim=False)
    start = 0
    while start < len(text):
        end = start + _WINDOW_CHUNKS * size
        pieces = splitter.chunks(text[start:end])
        if end < len(text):
            end -= len(pieces.pop())  # the window's edge has cut it
        yield from (piece for piece in pieces if not piece.isspace())
        start = end
