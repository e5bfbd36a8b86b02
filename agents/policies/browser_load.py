"""Bounds the pages that are on their way to the browser, which takes far fewer a second than can be fetched."""

import random

_STARTED_PER_TAB = 64  # generous, since slow hosts hold these, and under `auto` most pages need no browser
_FETCHED_PER_TAB = 8
_QUEUES_PER_SECOND = 500  # of one partition, that ask again


class BrowserLoad:
    """A worker's count of pages to render. The scheduler leaves further ones in their queues while it is high."""

    def __init__(self, tabs: int) -> None:
        self.started = 0  # from the start of their fetch
        self.fetched = 0  # waiting for a tab, or in one
        self._tabs = tabs

    def pause(self, queues: int) -> float:
        """How long a further page stays in its queue, which is one of `queues`. The jitter gives each its chance."""
        if self.started < _STARTED_PER_TAB * self._tabs and self.fetched < _FETCHED_PER_TAB * self._tabs:
            return 0.0
        return random.uniform(0.5, 1.5) * max(0.25, queues / _QUEUES_PER_SECOND)
