"""Reads the `Content-Signal` and `Content-Usage` lines of one group of robots.txt."""

import re
from collections.abc import Callable, Sequence

from crawlstream.agents.parse.robots.usage_paths import PathStatements, UsageLine
from crawlstream.agents.parse.usage.statements import USES, Preferences, read_content_signal, read_content_usage

_PATH = re.compile(r"(/[^ \t]*)?[ \t]*")


def read_usage_lines(signals: Sequence[str], usages: Sequence[str]) -> list[PathStatements]:
    """Takes the lines' values. The result is empty if there are none."""
    found = []
    signal_lines = [_line(value, read_content_signal) for value in signals]
    # A signal that a line leaves out is neither granted nor refused by it, so a shorter path's still holds.
    for use in USES:
        lines = [UsageLine(path, {use: said[use]}) for path, said in signal_lines if use in said]
        if lines:
            found.append(PathStatements("robots.txt:content-signal", lines))
    if usages:
        found.append(PathStatements("robots.txt:content-usage", [_line(value, read_content_usage) for value in usages]))
    return found


def _line(value: str, read: Callable[[str], Preferences]) -> UsageLine:
    start = _PATH.match(value)
    assert start is not None
    return UsageLine(start[1] or "", read(value[start.end() :]))
