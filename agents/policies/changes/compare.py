"""Whether two versions of a document differ in what they say.

Lines are compared in order, each without its markup and noise (lines.py). If they differ, they are compared again
without teasers and the like (asides.py), and with what the pages' trees told of them (`Document.context`).
In doubt it is a change, since a missed change is worse than a false alarm.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import NamedTuple

from crawlstream.agents.parse.tracking.context import MAX_LINE_CHARS, MAX_LINES, Context, markdown_key, read_context
from crawlstream.agents.policies.changes import asides, text_noise
from crawlstream.agents.policies.changes.lines import (
    Line,
    Reduced,
    join_lines,
    plain_text,
    read_lines,
    reduce_line,
    reduce_title,
)

_MAX_REDUCED_CHARS = 1 << 19  # of both versions together. If they are longer, only lines that differ are reduced.
_MAX_ASIDE_SHARE = 0.75  # if they are more of a document, they are what it is for
_HEADER_LINES = 3
_TARGET = re.compile(r"\]\([^\s()]*+\)")

_Reduce = Callable[[Line], Reduced]


class Version(NamedTuple):
    """What one visit found of a document, apart from its fields."""

    title: str | None
    markdown: str
    context: bytes = b""  # `Document.context`


def has_changed(before: Version, after: Version) -> bool:
    """It takes linear time, in steps that let other threads run."""
    if reduce_title(before.title) != reduce_title(after.title):
        return True
    if before.markdown == after.markdown:
        return False
    if max(before.markdown.count("\n"), after.markdown.count("\n")) > MAX_LINES:
        return True
    old = read_lines(before.markdown)
    new = read_lines(after.markdown)
    if sum(len(line.text) for line in set(old.values()) ^ set(new.values())) > _MAX_REDUCED_CHARS:
        return True
    is_long = len(before.markdown) + len(after.markdown) > _MAX_REDUCED_CHARS
    unchanged = set(old.values()) & set(new.values()) if is_long else set()
    reduce = cache(lambda line: Reduced(line.text) if line in unchanged else reduce_line(line))
    if _say_the_same(list(old.values()), list(new.values()), reduce):
        return False

    old_context = read_context(before.context, before.markdown)
    new_context = read_context(after.context, after.markdown)
    if old_context is None or new_context is None:  # one alone would make the two sides differ
        old_context = new_context = Context(checksum=0)
    old_lines = _own_lines(old, before.title, old_context)
    new_lines = _own_lines(new, after.title, new_context)
    old_left_out = Counter(old_context.left_out)
    new_left_out = Counter(new_context.left_out)
    old_kept = _without_moved(old_lines, new_lines, new_left_out - old_left_out)
    new_kept = _without_moved(new_lines, old_lines, old_left_out - new_left_out)
    return not _say_the_same(old_kept, new_kept, reduce)


def _say_the_same(old: list[Line], new: list[Line], reduce: _Reduce) -> bool:
    """Neither the order of neighbouring links matters, nor where a line ends."""
    shared = min(len(old), len(new))
    start = next((index for index in range(shared) if old[index] != new[index]), shared)
    end = next((index for index in range(shared - start) if old[-1 - index] != new[-1 - index]), shared - start)
    return _words(old[start : len(old) - end], reduce) == _words(new[start : len(new) - end], reduce)


def _words(lines: list[Line], reduce: _Reduce) -> str:
    texts = []
    reduced = (each for each in map(reduce, lines) if each.text)
    for is_links, run in groupby(reduced, lambda each: each.is_links):
        run_texts = [each.text for each in run]
        texts += sorted(run_texts) if is_links else run_texts
    return join_lines(texts)


def _own_lines(lines: dict[int, Line], title: str | None, context: Context) -> list[Line]:
    """Without asides, the date above the page's title, and the counters that the markup named."""
    lines = _without_counters(lines, context)
    dropped = asides.labelled_asides(lines, title)
    if not asides.is_listing(title):
        dropped.update(number for number in context.asides if number in lines)
    if _visible_chars([lines[number] for number in dropped]) > _MAX_ASIDE_SHARE * _visible_chars(list(lines.values())):
        dropped = set()
    dropped |= _images_beside(dropped, lines)
    dropped |= _header_dates(lines)
    return [line for number, line in lines.items() if number not in dropped]


def _visible_chars(lines: list[Line]) -> int:
    return sum(len(_TARGET.sub("", line.text[:MAX_LINE_CHARS])) for line in lines)


def _images_beside(dropped: set[int], lines: dict[int, Line]) -> set[int]:
    """An image has no text by which the context could know it."""
    numbers = list(lines)
    images = set()
    for position, number in enumerate(numbers):
        neighbours = numbers[max(position - 1, 0) : position + 2]
        if not dropped.isdisjoint(neighbours) and asides.is_image(lines[number]):
            images.add(number)
    return images


def _header_dates(lines: dict[int, Line]) -> set[int]:
    """A date alone above the title is taken for today's. One below it may be an event's."""
    dates: set[int] = set()
    for number, line in list(lines.items())[: _HEADER_LINES + 1]:
        if line.text.startswith("# "):
            return dates
        if text_noise.is_todays_date(plain_text(line.text[:MAX_LINE_CHARS])):
            dates.add(number)
    return set()


def _without_counters(lines: dict[int, Line], context: Context) -> dict[int, Line]:
    """A counter stays if its text is in the line for another reason too."""
    lines = dict(lines)
    for (number, counter), count in Counter(context.counters).items():
        line = lines.get(number)
        if line is None or len(line.text) > MAX_LINE_CHARS:
            continue
        pattern = re.compile(rf"{_TARGET.pattern}|(?<![\d.,])({re.escape(counter)})(?![.,]?\d)")
        if sum(map(bool, pattern.findall(line.text))) == count:
            lines[number] = line._replace(text=pattern.sub(lambda match: "" if match[1] else match[0], line.text))
    return lines


def _without_moved(lines: list[Line], others: list[Line], moved: Counter[int]) -> list[Line]:
    """Drops the lines that the other page still has, but outside its main content. `moved` has their keys."""
    if not moved:
        return lines
    surplus = Counter(lines) - Counter(others)
    numbered = dict(enumerate(lines))
    dropped = set()
    for number, line in numbered.items():
        key = markdown_key(line.text) if surplus[line] else 0
        if moved[key]:
            moved[key] -= 1
            surplus[line] -= 1
            dropped.add(number)
    dropped.update(number for number in _images_beside(dropped, numbered) if surplus[lines[number]])
    return [line for number, line in numbered.items() if number not in dropped]
