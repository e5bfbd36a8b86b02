"""How a command reaches its cluster, and prints."""

import contextlib
from collections.abc import Iterable, Iterator

import click

from crawlstream.connection import connected, is_dormant
from crawlstream.crawl.standin import needs_stand_in
from crawlstream.failures import printable
from crawlstream.jobs.session import Session
from crawlstream.schemas.settings import Settings
from crawlstream.streams.setup import open_crawl


class CommandSession(Session):
    woken = False  # the command has started the state folder's broker

    def lacks_workers(self, settings: Settings) -> bool:
        return needs_stand_in(settings, self.cluster, woken=self.woken)


@contextlib.contextmanager
def open_session(settings: Settings, *, create: bool = False) -> Iterator[CommandSession]:
    woken = is_dormant(settings)
    with connected(settings, found=create) as cluster:
        session = CommandSession(cluster, open_crawl(cluster, settings, create=create))
        session.woken = woken
        yield session


def show(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))
