"""The Faust agents: one for each input topic. Each hands its batches to the partition that they belong to."""

from collections.abc import Awaitable, Callable
from typing import Any

from crawlstream.agents.shard import Shard
from crawlstream.streams.faust_hooks import App, batch_of
from crawlstream.streams.ownership import InputRecord

Handler = Callable[[Shard, InputRecord], Awaitable[None]]


def add_agents(app: App) -> None:
    def add(name: str, topic: str, handle: Handler) -> None:
        async def agent(stream: Any) -> None:
            async for event in stream.events():
                await app.host.owner.feed(batch_of(event), handle)

        app.agent(app.raw_topic(topic), name=name)(agent)

    add("route", app.names.seeds, lambda shard, record: shard.inbox.seed(record))
    add("admit", app.names.urls, lambda shard, record: shard.inbox.urls(record))
    add("count", app.names.progress, lambda shard, record: shard.inbox.progress(record))
