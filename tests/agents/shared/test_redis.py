"""When a worker takes Redis for lost, and what it says then."""

import asyncio
import contextlib
import time

import pytest

from crawlstream.agents.shared.redis import RedisLink, wait_while_listening
from crawlstream.schemas.errors import InputError
from tests.support.redis import RedisServer


def with_link(url, use):
    async def run():
        async with contextlib.aclosing(RedisLink(url, "test")) as link:
            return await use(link), link.up

    return asyncio.run(run())


def test_a_busy_loop_is_not_taken_for_a_dead_redis(redis):
    async def use(link):
        call = asyncio.create_task(link.call(lambda client: client.ping()))
        for stall in 0, 1.1, 0.2, 0.2:  # it has yet to connect
            time.sleep(stall)
            await asyncio.sleep(0)
        return await call

    assert with_link(redis.url, use) == (True, True)


def test_nor_is_a_long_wait_for_a_connection(redis):
    async def slow(client):
        await asyncio.sleep(0.3)
        return await client.ping()

    assert with_link(redis.url, lambda link: asyncio.gather(*(link.call(slow) for _ in range(130)))) == (
        [True] * 130,
        True,
    )


def test_a_loop_that_is_always_behind_still_gives_up():
    async def run():
        waiting = asyncio.create_task(wait_while_listening(asyncio.Event().wait(), 0.05))
        while not waiting.done():
            time.sleep(0.16)
            await asyncio.sleep(0)
        await waiting

    with pytest.raises(TimeoutError):
        asyncio.run(run())


@pytest.mark.parametrize(
    ("options", "query", "cause"),
    [
        (["--maxmemory", "1"], "", "maxmemory"),
        (["--rename-command", "EVAL", ""], "", "unknown command"),
        (["--rename-command", "HELLO", ""], "?protocol=3", "unknown command"),
    ],
    ids=["full", "no scripts", "quotes the login"],
)
def test_a_server_that_cannot_be_used_is_named_without_the_password(tmp_path, caplog, options, query, cause):
    with RedisServer(tmp_path, *options, password="s3cret/@") as server:
        assert with_link(server.url + query, RedisLink.check) == (None, False)
    assert cause in caplog.text and "s3cret" not in caplog.text


@pytest.mark.parametrize(("query", "named"), [("db=x", "db"), ("colour=red", "colour")])
def test_a_bad_option_in_the_url_is_refused(query, named):
    with pytest.raises(InputError, match=f"--redis-url .*{named}") as caught:
        RedisLink(f"redis://:s3cret@127.0.0.1:1?{query}", "test")
    assert "s3cret" not in str(caught.value)
