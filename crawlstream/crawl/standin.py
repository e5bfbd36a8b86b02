"""A worker for a command that needs one after the `crawl` of its state folder has exited."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from crawlstream.crawl.workers import Workers, member_prefix
from crawlstream.local.process import StateLock, is_locked
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster

_NO_JOB = "/"  # no job's name has a slash


def crawl_lock(settings: Settings) -> Path:
    """Its holder runs the folder's workers."""
    return settings.state / "crawl.lock"


def needs_stand_in(settings: Settings, cluster: Cluster, *, woken: bool) -> bool:
    """`woken` says that this command started the broker. A cluster that no `crawl` here has used is left alone."""
    if is_locked(crawl_lock(settings)):
        return False
    if woken:
        return True
    crawled = crawl_lock(settings).exists() and (settings.state / "tables" / settings.prefix).is_dir()
    return crawled and all(member.startswith(member_prefix(settings)) for member in cluster.group_members())


@contextlib.contextmanager
def stand_in(settings: Settings, cluster: Cluster, job: str = _NO_JOB) -> Iterator[Callable[[], None]]:
    """It fetches for that job only, and by default nothing. Call what it yields now and then, to keep it alive."""
    with (
        StateLock(crawl_lock(settings), "another command"),
        Workers(replace(settings, brokers=cluster.brokers, only_job=job), 1) as workers,
    ):
        yield lambda: workers.check(0)
