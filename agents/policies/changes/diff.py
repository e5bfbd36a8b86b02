"""The `diff` of a change.

It is a patience diff with a bound on its work, since difflib takes quadratic time or worse. Past the bound a diff is
still right, but may be longer than it need be.
"""

import io
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_CONTEXT_LINES = 3
_MAX_LINES_SEARCHED = 1_000_000


class _Edit(NamedTuple):
    """The old lines from `old_start` up to `old_end` are replaced by those new lines."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def unified_diff(before: str, after: str) -> str:
    """Empty if they are equal. It takes about linear time, in steps that let other threads run."""
    if before == after:
        return ""
    old = _lines(before)
    new = _lines(after)
    output = io.StringIO()
    output.write("--- before\n+++ after\n")
    for hunk in _hunks(_edits(old, new)):
        for line in _hunk_lines(hunk, old, new):
            output.write(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return output.getvalue()


def _lines(text: str) -> list[str]:
    """Each with its line feed, which alone ends a line for `patch`."""
    return [line for line in io.StringIO(text, newline="\n")]  # noqa: C416 (`list` would hold the GIL throughout)


def _edits(old: list[str], new: list[str]) -> Iterator[_Edit]:
    """In order. A range is split at the lines that its two sides share, until they share none."""
    budget = _MAX_LINES_SEARCHED
    pending = [_Edit(0, len(old), 0, len(new))]
    while pending:
        edit = _without_common_ends(pending.pop(), old, new)
        size = edit.old_end - edit.old_start + edit.new_end - edit.new_start
        anchors = []
        if 0 < size <= budget:
            budget -= size
            anchors = _anchors(edit, old, new)
        if anchors:
            pending += reversed(_between(anchors, edit))
        elif size:
            yield edit


def _without_common_ends(edit: _Edit, old: list[str], new: list[str]) -> _Edit:
    old_start, old_end, new_start, new_end = edit
    while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
        old_start += 1
        new_start += 1
    while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end -= 1
        new_end -= 1
    return _Edit(old_start, old_end, new_start, new_end)


def _anchors(edit: _Edit, old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The positions of equal lines, rising on both sides. Lines that each side has once are trusted first."""
    old_counts = Counter(old[position] for position in range(edit.old_start, edit.old_end))
    new_positions = defaultdict(list)
    for position in reversed(range(edit.new_start, edit.new_end)):
        if new[position] in old_counts:
            new_positions[new[position]].append(position)
    unique = {line: found for line, found in new_positions.items() if len(found) == old_counts[line] == 1}
    candidates = unique or new_positions
    pairs = []
    for position in range(edit.old_start, edit.old_end):
        if found := candidates.get(old[position]):
            pairs.append((position, found.pop()))
    return _longest_rising(pairs)


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest subsequence whose second members rise."""
    lowest_ends: list[int] = []  # for each length of a subsequence
    lengths = []  # of the longest one before each pair
    for _, position in pairs:
        length = bisect_left(lowest_ends, position)
        lowest_ends[length : length + 1] = [position]
        lengths.append(length)
    chosen: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(lowest_ends) - len(chosen) - 1:
            chosen.append(pair)
    return chosen[::-1]


def _between(anchors: list[tuple[int, int]], edit: _Edit) -> list[_Edit]:
    gaps = []
    old_start = edit.old_start
    new_start = edit.new_start
    for old_end, new_end in [*anchors, (edit.old_end, edit.new_end)]:
        if old_start < old_end or new_start < new_end:
            gaps.append(_Edit(old_start, old_end, new_start, new_end))
        old_start = old_end + 1
        new_start = new_end + 1
    return gaps


def _hunks(edits: Iterator[_Edit]) -> Iterator[list[_Edit]]:
    """Edits whose lines of context would touch share a hunk."""
    hunk: list[_Edit] = []
    for edit in edits:
        if hunk and edit.old_start - hunk[-1].old_end > 2 * _CONTEXT_LINES:
            yield hunk
            hunk = []
        hunk.append(edit)
    yield hunk


def _hunk_lines(hunk: list[_Edit], old: list[str], new: list[str]) -> Iterator[str]:
    first = hunk[0]
    last = hunk[-1]
    leading = min(_CONTEXT_LINES, first.old_start)
    trailing = min(_CONTEXT_LINES, len(old) - last.old_end)
    old_range = _range(first.old_start - leading, last.old_end + trailing)
    new_range = _range(first.new_start - leading, last.new_end + trailing)
    yield f"@@ -{old_range} +{new_range} @@\n"
    position = first.old_start - leading
    for edit in hunk:
        yield from (f" {line}" for line in old[position : edit.old_start])
        yield from (f"-{line}" for line in old[edit.old_start : edit.old_end])
        yield from (f"+{line}" for line in new[edit.new_start : edit.new_end])
        position = edit.old_end
    yield from (f" {line}" for line in old[position : position + trailing])


def _range(start: int, end: int) -> str:
    """An empty range is named by the line before it."""
    if end - start == 1:
        return str(end)
    return f"{start + 1},{end - start}" if end > start else f"{start},0"
