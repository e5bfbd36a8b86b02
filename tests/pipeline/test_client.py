"""The Python clients, against real workers."""

import asyncio
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlstream import AsyncClient, Change, Client, CrawlstreamError, InputError, Link, Seed, WaitTimeoutError
from crawlstream.streams.reader import Reader
from tests.support.jobs import new_name
from tests.support.processes import until
from tests.support.sites import Reply, in_turn, page


@pytest.fixture
def where(pipeline):
    return pipeline.settings["brokers"], pipeline.prefix


@pytest.fixture
def client(where):
    with Client(*where) as made:
        yield made


@pytest.fixture
def readers(monkeypatch):
    """The thread of each Kafka consumer that is open."""
    found, start, close = {}, Reader.__init__, Reader.close

    def started(self, cluster):
        assert not asyncio._get_running_loop()
        start(self, cluster)
        found[self] = threading.current_thread()

    def closed(self):
        assert not asyncio._get_running_loop()
        close(self)
        found.pop(self, None)

    monkeypatch.setattr(Reader, "__init__", started)
    monkeypatch.setattr(Reader, "close", closed)
    return found


def by_id(records):
    return sorted(
        (each if isinstance(each, dict) else dataclasses.asdict(each) for each in records), key=lambda r: r["id"]
    )


def test_records_arrive_while_the_job_runs_and_each_once(pipeline, client, apart, readers):
    (first, second), gate = apart, threading.Event()
    leaves = [f"p{number}" for number in range(120)]
    first.routes = {"/": page("slow", *leaves), "/slow": page(second / "", after=gate)}
    second.routes = {"/": page(*leaves)}
    pipeline.start(first / "p0", second / "p0")  # another job, in the same partitions
    seeds = iter([Seed(first / "", meta={"n": 1}), {"url": "not a URL", "meta": {"n": 2}}])
    job = client.submit(seeds, new_name("job"), scope="any", delay=0, traps=False)
    pages = job.pages()
    early = [next(pages) for _ in range(121)]
    assert job.status().state == "running"
    gate.set()  # only now does the job write to the second partition
    seen = [*early, *pages]
    assert not readers
    result = pipeline.result(job.name)
    assert len(seen) == 243 and by_id(seen) == by_id(result.pages) and seen[-1].meta == {"n": 1}

    again = client.job(job.name)
    assert by_id(again.pages()) == by_id(result.pages)
    assert [each.links for each in again.links() if each.url == first / "slow"] == [[Link(second / "", "link", None)]]
    assert [(each.reason, each.meta) for each in again.unfetched()] == [("invalid_seed", {"n": 2})]
    status = again.wait(0)
    assert (status.state, status.pages, status.reasons) == ("finished", 243, {"invalid_seed": 1})
    assert status == again.status() and job.name in [each.name for each in client.jobs()]

    for _ in again.pages(follow=True):
        assert len(readers) == 1
        break
    assert not readers
    held = again.pages(follow=True)
    next(held)
    client.close()
    assert not readers
    with pytest.raises(CrawlstreamError, match="The client is closed"):
        list(held)


def test_later_runs_and_jobs_of_the_same_name(client, site):
    web = site({"/a": in_turn(Reply(status=500), page()), "/b": page()})
    old = client.submit(web / "a", new_name("job"), delay=0, retries=0)
    following = old.pages(follow=True)
    assert old.wait().error_pages == 1 and next(following).status == 500
    assert old.retry(statuses=[404]) == 0 and old.retry(statuses=500) == 1
    client.submit(web / "b", old.name)
    assert [each.status for each in old.pages()] == [500, 200, 200]  # the first run's end does not count
    old.delete()
    assert sorted(each.url for each in following) == [web / "a", web / "b"]

    new = client.submit([], old.name)
    with pytest.raises(InputError, match="Another job has taken the name"):
        old.cancel()
    assert not list(new.pages())
    assert old.wait().state == old.status().state == "deleted"


def test_async_control_and_many_iterators(where, site, readers):
    web, shunned = site(lambda request: page()), site()

    async def seeds():
        yield shunned / ""
        for number in range(600):
            yield web / f"p{number}"

    async def urls(records):
        return sorted([each.url async for each in records])

    async def main():
        # With the loop's own executor taken, nothing below may need it.
        loop, release = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, release.wait, 120)
        try:
            async with AsyncClient(*where) as client, asyncio.timeout(100):
                await control(client)
        finally:
            release.set()

    async def control(client):
        assert await client.block(shunned / "") and shunned.address in await client.blocks()
        job = await client.submit(seeds(), new_name("job"), delay=0.05)
        assert (await anext(job.unfetched())).reason == "blocked"
        assert await client.unblock(shunned.address) and not shunned.log

        idle = [asyncio.create_task(urls(job.links(follow=True))) for _ in range(17)]  # more than may call at once
        pages = asyncio.create_task(urls(job.pages()))
        await anext(job.pages())  # so its seeds are queued
        assert await job.pause() and not await job.pause()
        assert (await job.explain(web / "p599")).reason == "paused"
        with pytest.raises(WaitTimeoutError, match="it is paused"):
            await job.wait(0)
        assert await job.update(delay=60) == [Change("delay", 0.05, 60.0)]
        assert await job.resume() and await (await client.job(job.name)).cancel()
        assert await asyncio.gather(*idle) == [[]] * 17
        answered = await pages + await urls(job.unfetched())
        assert sorted(answered) == sorted([url async for url in seeds()])
        assert (await job.wait()).state == (await job.status()).state == "cancelled"
        with pytest.raises(InputError, match="was cancelled"):
            await job.retry()
        await loop_until(lambda: not readers)  # the two that were dropped after one record, too

    async def loop_until(condition):
        while not condition():
            await asyncio.sleep(0.01)

    asyncio.run(main())
    until(lambda: not any(each.name.startswith("crawlstream-client") for each in threading.enumerate()), "threads")
