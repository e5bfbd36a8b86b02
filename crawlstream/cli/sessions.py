"""How a command reaches its cluster, and prints."""

import contextlib
from collections.abc import Iterable, Iterator

import click

from crawlstream.connection import connected, local_broker_is_stopped
from crawlstream.crawl.workers import needs_temporary_worker
from crawlstream.failures import printable
from crawlstream.jobs.session import Session
from crawlstream.schemas.settings import Settings
from crawlstream.streams.setup import open_crawl


class CommandSession(Session):
    woken = False  # the command has started the state folder's broker

    def lacks_workers(self, settings: Settings) -> bool:
        return needs_temporary_worker(settings, self.cluster, woken=self.woken)


@contextlib.contextmanager
def open_session(settings: Settings, *, create: bool = False) -> Iterator[CommandSession]:
    woken = local_broker_is_stopped(settings)
    with connected(settings, create=create) as cluster:
        session = CommandSession(cluster, open_crawl(cluster, settings, create=create))
        session.woken = woken
        yield session


def show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))
