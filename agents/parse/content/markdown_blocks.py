"""Finds the headings, fenced code blocks, tables and paragraphs of Markdown, in one pass over its lines."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["heading", "code", "table", "prose"]

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"(?:={3,}+|-{3,}+)[ \t]*+")
# Code and tables may stand in a list or a quotation.
_FENCE = re.compile(r"((?:[ \t>]|[-*+] |\d{1,9}[.)] )*+)(`{3,}+(?!.*`)|~{3,}+)")
_TABLE_RULE = re.compile(r"(?=[^|]*+\|)[ \t>]*+[|: \t]*+-[-|: \t]*+")


class Block(NamedTuple):
    """Some whole lines of Markdown. `gap` is the line break or blank line before them."""

    kind: Kind
    text: str
    gap: str
    level: int = 0  # of a heading
    title: str = ""  # of a heading, with its inline markup


def read_blocks(markdown: str) -> Iterator[Block]:
    lines = markdown.split("\n")
    gap = "\n"
    start = 0
    while start < len(lines):
        line = lines[start]
        end = start + 1
        if not line.strip():
            gap = "\n\n"
            start = end
            continue
        if heading := _HEADING.match(line):
            yield Block("heading", line, gap, len(heading[1]), _without_closing_marks(heading[2]))
        elif _opens_fence(line):
            end = _end_of_code(lines, start)
            yield Block("code", "\n".join(lines[start:end]).rstrip(), gap)
        elif _starts_table(lines, start):
            end = _end_of_table(lines, start)
            yield Block("table", "\n".join(lines[start:end]), gap)
        elif line[0].isalnum() and end < len(lines) and _UNDERLINE.fullmatch(lines[end]):
            level = 1 if lines[end].startswith("=") else 2
            end += 1
            yield Block("heading", "\n".join(lines[start:end]), gap, level, line)
        else:
            end = _end_of_prose(lines, start)
            yield Block("prose", "\n".join(lines[start:end]), gap)
        gap = "\n"
        start = end


def closes_fence(opening: str, line: str) -> bool:
    """Whether `line` ends the code block whose first line is `opening`."""
    fence = _FENCE.match(opening)
    return fence is not None and _closes(fence, line)


def _opens_fence(line: str) -> bool:
    return ("```" in line or "~~~" in line) and bool(_FENCE.match(line))


def _closes(fence: re.Match[str], line: str) -> bool:
    prefix, marks = fence.groups()
    indent, found, rest = line.partition(marks)
    if not found or indent.strip(" \t>") or rest.lstrip(marks[0]).strip():
        return False
    return len(indent) < len(prefix) + 4 and indent.count(">") == prefix.count(">")


def _end_of_code(lines: list[str], start: int) -> int:
    fence = _FENCE.match(lines[start])
    assert fence is not None
    marks = fence[2]
    for number in range(start + 1, len(lines)):
        if marks in lines[number] and _closes(fence, lines[number]):
            return number + 1
    return len(lines)


def _starts_table(lines: list[str], start: int) -> bool:
    return "|" in lines[start] and start + 1 < len(lines) and bool(_TABLE_RULE.fullmatch(lines[start + 1]))


def _end_of_table(lines: list[str], start: int) -> int:
    end = start + 2
    while end < len(lines) and "|" in lines[end] and not _HEADING.match(lines[end]):
        end += 1
    return end


def _end_of_prose(lines: list[str], start: int) -> int:
    for number in range(start + 1, len(lines)):
        line = lines[number]
        if not line.strip() or _HEADING.match(line) or _opens_fence(line) or _starts_table(lines, number):
            return number
    return len(lines)


def _without_closing_marks(title: str) -> str:
    """`## Title ##` is `Title`, but `## C#` is `C#`."""
    shorter = title.rstrip().rstrip("#")
    return shorter if shorter.endswith(" ") else title
