"""A hook that raises or hangs costs its own URL, and no other."""

import asyncio
import contextlib
import itertools
import re
import sys
import threading
import time

import pytest

from crawlstream.schemas.messages import Task
from tests.agents.fetch.net import until

LATE = "did not end in 0.2 s"
BLOCKED = "blocked the event loop for 0.2 s"


def check_url(plugins, name):
    return plugins.check_url("j", Task(b"12345678", name))


def spin():
    while True:
        pass


def sleep():
    time.sleep(1e9)


def sleep_whatever_comes():
    while True:
        try:  # noqa: SIM105
            time.sleep(1e9)
        except BaseException:
            pass


def backtrack():
    re.fullmatch("(a+)+b", "a" * 99)


def called(function):
    async def hook():
        function()

    return hook


async def wait_whatever_comes():
    while True:
        with contextlib.suppress(BaseException):
            await asyncio.sleep(1e9)


async def answer_when_cancelled():
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.sleep(1e9)


async def yield_for_ever():
    while True:
        await asyncio.sleep(0)


def in_a_task(function):
    return lambda: asyncio.gather(function())


class UnprintableError(Exception):
    def __str__(self):
        raise SystemExit


async def others_gone():
    await until(lambda: len(asyncio.all_tasks()) == 1)


@pytest.fixture(autouse=True)
def _short_grace(monkeypatch):
    monkeypatch.setattr("crawlstream.agents.plugins.async_runner._GRACE_SECONDS", 0.05)


@pytest.mark.parametrize(
    "error",
    [
        *(KeyError("k"), SystemExit(3), KeyboardInterrupt(), asyncio.CancelledError(), GeneratorExit()),
        *(StopAsyncIteration(), TimeoutError(), UnprintableError(), ValueError("\ud800" * 9999)),
    ],
    ids=lambda error: type(error).__name__,
)
async def test_any_exception(plugins, error):
    def plain(_):
        raise error

    async def later(_):
        await asyncio.sleep(0)
        raise error

    for hook in plain, later:
        reason, detail, _ = await check_url(plugins({"filter_url": hook}), "bad")
        assert reason == "plugin_error" and len(detail.encode()) < 700
        assert re.fullmatch(rf"filter_url of a raised {type(error).__name__}.* \(test_faults.py, line \d+\)", detail)


@pytest.mark.parametrize("hang", [spin, sleep, sleep_whatever_comes])
async def test_plain_hooks_that_hang(plugins, hang):
    threads = []

    def hook(candidate):
        if candidate.url == "bad":
            threads.append(threading.current_thread())
            hang()
        return True

    loaded = plugins({"filter_url": hook}, timeout=0.2)
    results = await asyncio.gather(*(check_url(loaded, name) for name in ["good", "bad"] * 2 + ["good"]))
    assert [result.detail for result in results] == [None, f"filter_url of a {LATE}"] * 2 + [None]
    if hang is spin:
        await until(lambda: not any(thread.is_alive() for thread in threads))


@pytest.mark.parametrize(
    ("hang", "detail"),
    [
        (lambda: asyncio.sleep(1e9), LATE),
        (wait_whatever_comes, LATE),
        (answer_when_cancelled, LATE),
        (yield_for_ever, LATE),
        (in_a_task(wait_whatever_comes), LATE),
        (called(spin), BLOCKED),
        (called(sleep), BLOCKED),
        (called(sleep_whatever_comes), BLOCKED),
        (called(backtrack), BLOCKED),
        (in_a_task(called(sleep)), BLOCKED),
        (in_a_task(called(sys.exit)), "raised SystemExit"),
    ],
)
async def test_async_hooks_that_hang(plugins, hang, detail):
    async def hook(candidate):
        await (hang() if candidate.url == "bad" else asyncio.sleep(0.001))
        return True

    loaded = plugins({"filter_url": hook}, timeout=0.2)
    before, bad, after = await asyncio.gather(*(check_url(loaded, name) for name in ("good", "bad", "good")))
    assert (before.detail, after.detail) == (None, None)
    assert bad.reason == "plugin_error" and bad.detail.startswith(f"filter_url of a {detail}")
    await others_gone()


async def test_the_loop_turns_between_hooks_that_block(plugins):
    events = []

    async def hook(candidate):
        events.append("block")
        sleep()

    loaded = plugins({"filter_url": hook}, timeout=0.2)
    checks = asyncio.gather(*(check_url(loaded, "bad") for _ in range(3)))
    while not checks.done():
        events.append("turn")
        await asyncio.sleep(0.001)
    assert events.count("block") == 3 and ("block", "block") not in itertools.pairwise(events)
    await others_gone()


async def test_threads_that_hang_leave_the_worker_its_pool(plugins):
    release = threading.Event()

    async def hook(candidate):
        return await asyncio.to_thread(release.wait if candidate.url == "bad" else lambda: True)

    loaded = plugins({"filter_url": hook}, timeout=0.5)
    results = await asyncio.gather(*(check_url(loaded, "bad") for _ in range(40)))
    assert {result.detail for result in results} == {"filter_url of a did not end in 0.5 s"}
    assert await asyncio.wait_for(asyncio.to_thread(int, "7"), 30) == 7
    assert (await check_url(loaded, "good")).reason is None
    release.set()


async def test_a_plain_hook_is_timed_after_its_caller_has_left(plugins):
    entered = []
    loaded = plugins({"filter_url": lambda each: each.url == "good" or entered.append(each) or sleep()}, timeout=0.2)
    callers = [asyncio.create_task(check_url(loaded, "bad")) for _ in range(2)]
    await until(lambda: entered)
    for caller in callers:
        caller.cancel()
    assert ((await check_url(loaded, "good")).reason, len(entered)) == (None, 1)


async def test_failures_are_logged_sparingly(plugins, caplog):
    loaded = plugins({"filter_url": lambda _: {}["the text"]})
    for _ in range(5):
        await check_url(loaded, "bad")
    [message] = caplog.messages
    assert re.fullmatch(r"For bad, filter_url of a raised KeyError\n  .*test_faults.py, line \d+, in <lambda>", message)


def look_up():
    return {}["the text"]


def raises_from_another(_):
    try:
        look_up()
    except KeyError as error:
        raise ValueError("the text") from error


async def fails_in_a_task_group(_):
    async with asyncio.TaskGroup() as group:
        group.create_task(called(look_up)())


@pytest.mark.parametrize("hook", [raises_from_another, fails_in_a_task_group])
async def test_the_log_shows_where_a_failure_began(plugins, caplog, hook):
    await check_url(plugins({"filter_url": hook}), "bad")
    [message] = caplog.messages
    assert re.search(rf"(?s)in {hook.__name__}\ncaused by KeyError\n.*line \d+, in look_up$", message)
    assert "the text" not in message


async def test_a_failure_outside_the_plugins_code_has_a_traceback_too(plugins, caplog):
    await check_url(plugins({"score_url": lambda _: 10**400}), "bad")
    [message] = caplog.messages
    assert re.fullmatch(r"(?s)For bad, score_url of a raised OverflowError\n.*plugins.py, line \d+, in \w+", message)
