"""Bounds the pages that are on their way to the browser, which takes far fewer a second than can be fetched."""

import random

_OPEN_PER_TAB = 64  # generous, since slow hosts hold these, and under `auto` most pages need no browser
_FETCHED_PER_TAB = 8
_LINES_PER_SECOND = 500  # of one partition, that ask again


class Crowd:
    def __init__(self, tabs: int) -> None:
        self.open = 0  # from the start of their fetch
        self.fetched = 0  # waiting for a tab, or in one
        self._tabs = tabs

    def pause(self, lines: int) -> float:
        """How long a further page is to stay in its queue. The jitter gives every line its chance."""
        if self.open < _OPEN_PER_TAB * self._tabs and self.fetched < _FETCHED_PER_TAB * self._tabs:
            return 0.0
        return random.uniform(0.5, 1.5) * max(0.25, lines / _LINES_PER_SECOND)
