"""The limits of several workers, without the workers."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter

import pytest

from crawlstream.agents.fetch.gate import PostponedError
from crawlstream.agents.shared.limits import Reservations, SharedLimiter
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.agents.shared.redis_limits import RedisLimiter
from tests.support.jobs import new_name


def with_links(redis, count, use):
    async def run():
        prefix = new_name("test")
        async with contextlib.AsyncExitStack() as stack:
            links = [RedisLink(redis.url, prefix) for _ in range(count)]
            for link in links:
                stack.push_async_callback(link.aclose)
                await link.check()
            await use(*links)
            assert all(link.up for link in links)

    asyncio.run(run())


def always():
    return True


def test_none_of_five_workers_starves(redis):
    turns = []

    async def work(limits):
        while len(turns) < 30:
            await limits.wait_for_address("a", 0.02, "d", 0, always)
            turns.append((time.monotonic(), limits))

    with_links(redis, 5, lambda *links: asyncio.gather(*(work(SharedLimiter(link)) for link in links)))
    assert min(b[0] - a[0] for a, b in itertools.pairwise(turns)) >= 0.02
    assert sorted(Counter(limits for _, limits in turns).values())[-5] >= 4


def test_an_address_stays_held_until_its_request_is_written(redis):
    async def use(link):
        shared = RedisLimiter(link)
        assert await shared.acquire("a", 0.01, "first", "", 0) == 0
        await asyncio.sleep(0.05)
        shared.release("a", 0.01, "a stranger", "d")
        assert await shared.acquire("a", 0.01, "second", "d", 0) > 0
        shared.release("a", 0.01, "first", "d")
        await asyncio.sleep(0.05)
        assert await shared.acquire("a", 0.01, "second", "", 0) == 0

    with_links(redis, 1, use)


def test_a_turn_that_is_far_off_is_postponed_and_one_that_is_not_wanted_is_not_spent(redis):
    async def use(*links):
        first, second = map(SharedLimiter, links)
        assert not await first.wait_for_address("a", 60, "d", 0, lambda: False)
        assert await first.wait_for_address("a", 60, "d", 0, always)
        await first.wait_for_job("job", 60)
        for key, turn in (
            ("a", second.wait_for_address("a", 60, "e", 0, always)),
            ("job", second.wait_for_job("job", 60)),
        ):
            with pytest.raises(PostponedError):
                await turn
            assert second.reserve(Reservations(), key, 60, time.time()) > time.time() + 50

    with_links(redis, 2, use)


def test_requests_that_come_together_share_their_calls_and_every_key_expires(redis):
    async def use(link):
        limits = SharedLimiter(link)
        await asyncio.gather(*(limits.wait_for_address(str(n), 0.1, "d", 1, always) for n in range(2000)))

    with redis.client() as client:
        client.flushall()
        client.config_resetstat()
        with_links(redis, 1, use)
        space = client.info("keyspace")["db0"]
        assert client.info("commandstats")["cmdstat_eval"]["calls"] < 20 and space["expires"] == space["keys"] >= 2000


def test_reservations_are_a_gap_apart_and_outlast_the_pruning_of_idle_addresses():
    limits, queues = SharedLimiter(RedisLink(None, "")), [Reservations() for _ in range(3)]
    assert [limits.reserve(queue, "a", 100, 1000) for queue in queues] == [None, 1099.95, 1199.95]
    for number in range(3000):
        limits.reserve(Reservations(), str(number), 0.1, 1000 + number / 100)
    assert (
        limits.reserve(queues[1], "a", 100, 1100) is None and limits.reserve(Reservations(), "a", 100, 1100) == 1299.95
    )
    limits.cancel_reservations()
    assert limits.reserve(queues[2], "a", 100, 1100) is None
