"""Splits Markdown into lines, and reduces each to what it says."""

import re
import unicodedata
from typing import NamedTuple

from crawlstream.agents.parse.content.markdown_blocks import read_blocks
from crawlstream.agents.parse.tracking.context import LINE_START, MAX_LINE_CHARS
from crawlstream.agents.policies.changes import text_noise
from crawlstream.agents.policies.changes.link_noise import stable_target
from crawlstream.agents.policies.changes.text_noise import LINK_MARKS

_WORD_CHARS = 200  # normalizing a run of accents takes quadratic time
_FIRST_MARK = 0xF0000
_TARGET = re.compile(
    r"(?P<image>!\[(?:[^\[\]\\]|\\.){0,1000}+\])\((?P<source>[^\s()]*+)\)"
    r"|(?<=\])\((?P<target>[^\s()]*+)\)"
    r"|(?P<bare>https?://[!#-'*-;=?-Z\\^_a-z~]++)"
)
_CODE_OR_ESCAPE = r"\\(?P<escaped>[!-/:-@\[-`{-~])|`(?P<code>[^`]{1,500}+)`"
_MARKUP = re.compile(rf"{_CODE_OR_ESCAPE}|(?<![\w\\])_(?P<slanted>[^_]{{1,200}}+)_(?!\w)|(?<!\d)\*++|\*++(?!\d)")
_TYPOGRAPHY = str.maketrans("‘’“”\u2011", "''\"\"-", "\xad\u200b\u200e\u200f\u2060\ufeff")
_RULE = re.compile(r"[-=|:\s]{3,}+")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_LINK = re.compile(rf"\[(?:[^\[\]]|\[[^\[\]]*+\])*+\][{LINK_MARKS}]")
_SEPARATORS = re.compile(r"[\s,|/·•–—-]*+")
# A space matters only between two letters or digits of a script that has spaces.
_IDLE_SPACE = re.compile(r"(?<![^\W\u2e80-\u9fff]) | (?![^\W\u2e80-\u9fff])")
_NEEDS_SPACE = re.compile(r"[^\W\u2e80-\u9fff]{2}")
_FENCE = re.compile(r"[ \t>]*+(?:`{3,}+|~{3,}+)[\w+#-]*+")


class Line(NamedTuple):
    """A line of Markdown, and what its block tells of it."""

    text: str
    kind: str = "prose"  # or heading, code or table
    counter_columns: frozenset[int] = frozenset()


class Reduced(NamedTuple):
    """A line without its markup and noise. `text` is empty if it had nothing else."""

    text: str
    is_links: bool = False  # it has links and no other words


def read_lines(markdown: str) -> dict[int, Line]:
    """Those that are not blank, by their numbers."""
    numbers = (number for number, text in enumerate(markdown.split("\n")) if text.strip())
    lines = {}
    for block in read_blocks(markdown):
        texts = [text for text in block.text.split("\n") if text.strip()]
        columns = _counter_columns(texts[0]) if block.kind == "table" else frozenset()
        for text in texts:
            lines[next(numbers)] = Line(text, block.kind, columns)
    return lines


def reduce_line(line: Line) -> Reduced:
    if line.kind == "code" or len(line.text) > MAX_LINE_CHARS:
        return Reduced("" if _FENCE.fullmatch(line.text) else f"\n{line.text.rstrip()}\n")
    if _RULE.fullmatch(line.text):
        return Reduced("")
    text, targets = _take_targets(LINE_START.sub("", line.text, count=1))
    if line.counter_columns:
        text = _without_counts(text, line.counter_columns)
    text = text_noise.without_noise(plain_text(text), is_row=line.kind == "table", is_heading=line.kind == "heading")
    text = _tight(text)
    links = _LINK.findall(text)
    if links and line.kind == "prose" and _SEPARATORS.fullmatch(_LINK.sub("", text)):
        return Reduced(" ".join(sorted(link.translate(targets) for link in links)), is_links=True)
    if not text:
        return Reduced("")
    indent = len(line.text) - len(line.text.lstrip(" \t"))
    return Reduced("\t" * (indent // 2) + text.translate(targets))


def reduce_title(title: str | None) -> str:
    text = text_noise.without_unread_count(_plain_characters(title or ""))
    return _tight(text_noise.without_noise(text, is_heading=True))


def plain_text(markdown: str) -> str:
    """Without emphasis and escapes. A strikethrough stays, since it withdraws what it marks."""
    return _plain_characters(_MARKUP.sub(_unmarked, markdown))


def join_lines(texts: list[str]) -> str:
    """A space stands between two reduced lines where it would within one."""
    pieces = []
    previous = ""
    for text in texts:
        pieces.append(f" {text}" if _NEEDS_SPACE.fullmatch(previous[-1:] + text[:1]) else text)
        previous = text
    return "".join(pieces)


def _tight(text: str) -> str:
    """Also without the dots that stood between a line's labels."""
    return _IDLE_SPACE.sub("", " ".join(text.replace(" ·", " ").replace(" •", " ").split()))


def _plain_characters(text: str) -> str:
    words = text.translate(_TYPOGRAPHY).split()
    return " ".join(unicodedata.normalize("NFC", word[:_WORD_CHARS]) + word[_WORD_CHARS:] for word in words)


def _unmarked(match: re.Match[str]) -> str:
    return match["escaped"] or match["code"] or match["slanted"] or ""


def _take_targets(text: str) -> tuple[str, dict[int, str]]:
    """Puts one character in the place of each URL, out of reach of the rules for text. The table translates it back."""
    targets: dict[int, str] = {}

    def take(match: re.Match[str]) -> str:
        mark = _FIRST_MARK + len(targets)
        url = match["source"] or match["target"] or match["bare"] or ""
        target = stable_target(url.replace("\\", ""), is_image=bool(match["image"]))
        targets[mark] = f"<{target}>"
        return (match["image"] or "!")[1:] + chr(mark)

    return _TARGET.sub(take, text), targets


def _counter_columns(header: str) -> frozenset[int]:
    cells = enumerate(_CELL_EDGE.split(header[:MAX_LINE_CHARS]))
    return frozenset(column for column, cell in cells if text_noise.COUNTER_HEADER().fullmatch(cell.strip(" *")))


def _without_counts(row: str, columns: frozenset[int]) -> str:
    """A table with prices compares offers, and its numbers are allowances."""
    if text_noise.PRICE.search(row):
        return row
    cells = _CELL_EDGE.split(row)
    for column, cell in enumerate(cells):
        if column in columns and not text_noise.COUNT().sub("", cell).strip(" */"):
            cells[column] = ""
    return "|".join(cells)
