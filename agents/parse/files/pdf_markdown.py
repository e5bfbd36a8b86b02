"""Writes a PDF's paragraphs as Markdown, in which their text stays text."""

import re
from collections.abc import Callable, Sequence

from crawlstream.agents.parse.files.pdf_layout import BULLET, NUMBERED, Line, Paragraph

_INLINE_MARKUP = re.compile(r"[\\`*\[\]]|<(?=\S)|(?<![^\W_])_|_(?![^\W_])|~(?=~)|(?<=~)~|&(?=#?\w{1,32};)")
_BLOCK_MARKUP = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=[-+#>]))")
_LONG_DOT_LEADER = re.compile(r"(?: ?\.){6,}+")
_BACKTICKS = re.compile("`+")
_MAX_INDENT = 60


def to_markdown(paragraphs: list[Paragraph], join: Callable[[Sequence[Line]], str]) -> str:
    """`join` makes one text of a paragraph's lines."""
    parts: list[str] = []
    in_list = False
    for paragraph in paragraphs:
        is_item = False
        if paragraph.is_code:
            block = _code_block(paragraph.lines)
        elif paragraph.level:
            title = _escape_inline(join(paragraph.lines)).replace(" #", r" \#")
            block = f"{'#' * min(paragraph.level, 6)} {title}"
        else:
            marker, text = _split_list_marker(_LONG_DOT_LEADER.sub(" ...", join(paragraph.lines)).strip())
            is_item = bool(marker)
            block = marker + _BLOCK_MARKUP.sub(r"\g<0>\\", _escape_inline(text))
        parts += ("\n" if is_item and in_list else "\n\n", block)
        in_list = is_item
    return "".join(parts[1:])


def _split_list_marker(text: str) -> tuple[str, str]:
    if bullet := BULLET.match(text):
        return "- ", text[bullet.end() :]
    if number := NUMBERED.match(text):
        return number[0], text[number.end() :]
    return "", text


def _escape_inline(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", text)


def _code_block(lines: list[Line]) -> str:
    """A PDF has no leading spaces or blank lines, so they are restored from where the lines lie."""
    margin = min(line.left for line in lines)
    rows = []
    baseline = lines[0].baseline
    for line in lines:
        if baseline - line.baseline > 1.8 * line.size:
            rows.append("")
        baseline = line.baseline
        indent = round((line.left - margin) / _character_width(line))
        rows.append(" " * min(indent, _MAX_INDENT) + line.text)
    code = "\n".join(rows)
    longest = max(map(len, _BACKTICKS.findall(code)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{code}\n{fence}"


def _character_width(line: Line) -> float:
    """Monospaced fonts are from 0.5 to 0.6 of their size wide. The line tells which, unless it has wide gaps."""
    measured = (line.right - line.left) / max(1, len(line.text) - 1)
    return measured if 0.45 * line.size < measured < 0.62 * line.size else 0.6 * line.size
