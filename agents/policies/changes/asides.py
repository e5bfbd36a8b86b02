"""Finds the teasers, advertisements and quotes of the day that a label announces in Markdown."""

import re

from crawlstream.agents.parse.tracking.context import LINE_START, MAX_LINE_CHARS
from crawlstream.agents.policies.changes import noise_wording as wording
from crawlstream.agents.policies.changes.lines import Line

_LABEL_CHARS = 80
_EXCERPT_CHARS = 300
_CARD_LINES = 4  # the most that a teaser has beside its link

_LABEL = re.compile(
    rf"[*_ ]*+(?:(?P<teaser>{wording.TEASER_LABELS})|(?P<advert>{wording.ADVERT_LABELS})"
    rf"|(?P<quote>{wording.QUOTE_LABELS}))"
    r"[*_ ]*+(?:[.…!]*+[*_ ]*+$|[:：][*_ ]*+|(?<=like )(?=\[))",
    re.IGNORECASE,
)
_BADGE = re.compile(wording.BADGES, re.IGNORECASE)
_STARTS_WITH_LINK = re.compile(r"(?:\d{1,2}\. )?[*_]*+!?\[.{0,1000}?\]\(")
_IMAGE = re.compile(r"!\[(?:[^\[\]\\]|\\.){0,1000}+\]\([^\s()]*+\)")
_LINKED_NOTHING = re.compile(r"(?:\[ *+\]\([^\s()]*+\)| )*+")


def labelled_asides(lines: dict[int, Line], title: str | None) -> set[int]:
    """Their numbers. A page that has such a label as its title is there to list them, so it has none."""
    numbers = list(lines)
    ordered = list(lines.values())
    if is_listing(title):
        return set()
    asides: set[int] = set()
    position = 0
    while position < len(ordered):
        length = _aside_length(ordered, position)
        asides.update(numbers[position : position + length])
        position += length or 1
    return asides


def is_listing(title: str | None) -> bool:
    first_part = re.split(r" [-–—|·] ", title or "")[0]
    label = _LABEL.match(first_part[:_LABEL_CHARS])
    return label is not None and label.end() == len(first_part)


def is_image(line: Line) -> bool:
    """Whether it has only images, linked or not."""
    return "![" in line.text and bool(_LINKED_NOTHING.fullmatch(_IMAGE.sub("", _content(line))))


def _content(line: Line) -> str:
    return LINE_START.sub("", line.text[:MAX_LINE_CHARS], count=1).strip()


def _aside_length(lines: list[Line], start: int) -> int:
    """How many lines the aside has that starts here, with its label."""
    line = lines[start]
    if line.kind in ("code", "table") or line.text.startswith("# "):
        return 0
    text = _content(line)
    label = _LABEL.match(text[:_LABEL_CHARS])
    if label is None:
        return 0
    if rest := text[label.end() :]:
        if label["teaser"]:
            return int(bool(_STARTS_WITH_LINK.match(rest)))
        return int(_is_short(line) and " " in rest)  # "Sponsored: yes" is a fact
    if label["quote"]:
        return 1 + _quote_length(lines, start + 1)
    if label["advert"]:  # the advertisement itself is often missing, and the document goes on
        following = lines[start + 1 : start + 2]
        return 1 + sum(bool(_STARTS_WITH_LINK.match(_content(each))) and _ends_with_link(each) for each in following)
    is_vague = bool(_BADGE.match(text.lstrip("*_"))) and len(text.split()) <= 2
    if line.kind != "heading" and _BADGE.fullmatch(text.strip("*_ ")):
        return 0
    length = _teasers_length(lines, start + 1, _level(line), needs_links=is_vague or line.kind != "heading")
    return length and length + 1


def _quote_length(lines: list[Line], start: int) -> int:
    """One line or quotation, and the name below it."""
    length = 0
    for line in lines[start : start + _CARD_LINES]:
        continues = line.text.startswith((">", "—", "–"))
        if line.kind != "prose" or not _is_short(line) or (length and not continues):
            break
        length += 1
    return length


def _teasers_length(lines: list[Line], start: int, level: int, *, needs_links: bool) -> int:
    """Teasers are links with a few short lines after each. The last has no more of those than the one before it."""
    end = start  # after the last link
    gap = 0
    position = start
    while position < len(lines) and position - end <= _CARD_LINES:
        line = lines[position]
        if line.kind in ("code", "table") or not _is_short(line):
            break
        is_link = bool(_STARTS_WITH_LINK.match(_content(line)))
        if not needs_links:  # an item or a subheading will do
            is_link = is_link or line.text.startswith(("- ", "#"))
        if line.kind == "heading" and (_level(line) <= level or not is_link):
            break
        has_left_list = lines[start].text.startswith("- ") and not line.text.startswith(("- ", " "))
        if has_left_list or (not is_link and end == start):
            break
        if is_link:
            gap = position - end
            end = position + 1
        position += 1
    return min(end + gap, position) - start


def _level(line: Line) -> int:
    """That of a heading, or else 0."""
    return len(line.text) - len(line.text.lstrip("#"))


def _ends_with_link(line: Line) -> bool:
    return _is_short(line) and line.text.rstrip("*_ ").endswith(")")


def _is_short(line: Line) -> bool:
    return len(re.sub(r"\]\([^\s()]*+\)", "", line.text[:MAX_LINE_CHARS])) <= _EXCERPT_CHARS
