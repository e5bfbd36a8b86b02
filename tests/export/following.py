"""Followers in threads of this process."""

import threading
from concurrent.futures import ThreadPoolExecutor

from crawlstream.export.follow import Follower
from crawlstream.export.request import ExportRequest, FollowOptions
from tests.export.samples import ids_in
from tests.support.commands import session_of
from tests.support.processes import until


class Following:
    def __init__(self, submitter, target, job=None, **rolling):
        self.said, self.shown, self._stop = [], "", threading.Event()
        rolling = FollowOptions(**{"seconds": 0.1, "session_seconds": 3} | rolling)
        show = lambda text: setattr(self, "shown", text)  # noqa: E731
        self.follower = Follower(
            session_of(submitter), ExportRequest(str(target), job=job), rolling, self.said.append, show
        )

    def __enter__(self):
        self._running = ThreadPoolExecutor(1).submit(self.follower.run, self._stop.is_set)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._running.result(60)

    def wait_until(self, condition):
        until(lambda: self._running.done() or condition(), lambda: (self.said, self.shown), 60)

    def wait_for(self, words):
        self.wait_until(lambda: any(words in line for line in (*self.said, self.shown)))


def ids_under(folder):
    """As a user's job would find them."""
    return sorted(found for path in folder.glob("**/pages-*") for found in ids_in(path))
