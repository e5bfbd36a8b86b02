"""What a call writes, and what becomes of one that fails."""

import asyncio
import json
import sys
import time
from datetime import UTC, datetime

import pytest
from aiokafka.partitioner import DefaultPartitioner

from crawlstream.processors import Page
from crawlstream.processors.names import STATE
from crawlstream.streams.store import DamagedStoreError
from tests.processors.running import PARTITIONS, RECORD_LIMIT, page


def test_records_are_placed_by_key_and_keep_the_event_time(start):
    def copy(record, context):
        assert isinstance(record, Page) and context.domain_of("http://a.b.co.uk/") == "b.co.uk"
        assert context.time == datetime(2026, 1, 1, 0, 0, 0, 1000, UTC)
        for key in ("a", "b", "ç", "dddd", None):
            context.emit("out", key=key, value=record)
        context.submit("b.test/x", meta={"n": 1})
        context.submit("b.test/y", method="POST", json={"n": 1})

    running = start(copy, reads="pages")
    running.feed(page(), seconds=1767225600.001)
    assert len(running.records("out")) == 5
    for number, record in running.records("out"):
        assert number == (DefaultPartitioner()(record.key, list(range(PARTITIONS)), []) if record.key else 0)
        assert record.timestamp == 1767225600001 and json.loads(record.value) == json.loads(page())
    assert running.values("seeds") == [
        {"url": "b.test/x", "job": "j", "meta": {"n": 1}},
        {"url": "b.test/y", "job": "j", "method": "POST", "json": {"n": 1}},
    ]


def _swallow_everything_for_ever(context):
    while True:
        try:  # noqa: SIM105
            time.sleep(1)
        except Exception:
            pass


def _await_a_cancelled_task(context):
    task = asyncio.ensure_future(asyncio.sleep(1))
    task.cancel()
    return task


def _raise(error):
    raise error


FAULTS = {
    "ZeroDivisionError": lambda context: 1 / 0,
    "SystemExit: 3": lambda context: sys.exit(3),
    "CancelledError": _await_a_cancelled_task,
    "ValueError: xxx": lambda context: _raise(ValueError("xxx\ud800" * RECORD_LIMIT)),
    "CallTimeout: The call took longer": _swallow_everything_for_ever,
    "timeout of 0.5 s": lambda context: asyncio.sleep(60),
    "TimeoutError": lambda context: asyncio.wait_for(asyncio.sleep(60), 0.1),
    "'other' is not declared": lambda context: context.emit("other", value=1),
    "'pages' is not declared": lambda context: context.emit("pages", value=1),
    "key must be a str or None, not int": lambda context: context.emit("out", key=1, value=1),
    "cannot be written as JSON": lambda context: context.emit("out", value={1}),
    "crawl.out takes at most": lambda context: context.emit("out", value="x" * RECORD_LIMIT),
    "at most 64 MiB": lambda context: [context.emit("out", value="x" * 900_000) for _ in range(80)],
    "state-changelog takes at most": lambda context: context.state.update(big="x" * RECORD_LIMIT),
    "that of 'day' is none": lambda context: context.state.update(day=datetime.now()),
    "that of 'list' is none": lambda context: context.state.setdefault("list", []).append(object()),
    "must be a str, not tuple": lambda context: context.state[1, 2],
    "ttl must be": lambda context: context.state.set("a", 1, ttl=-1),
    "The seed 'ftp://a.test/' is not valid": lambda context: context.submit("ftp://a.test/"),
    "without slashes": lambda context: context.submit("http://a.test/", job="a/b"),
    "over 64 KiB": lambda context: context.submit("http://a.test/", meta={"a": "x" * 70_000}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_call_that_fails_is_set_aside_with_nothing_written_and_the_rest_go_on(start, message):
    def function(word, context):
        context.state["words"] = context.state.get("words", "") + word
        context.emit("out", value=context.state["words"])
        context.submit(f"http://a.test/{word}")
        return FAULTS[message](context) if word == "b" else None

    running = start(function, timeout=0.5 if "timeout" in message.lower() else 30)
    for word in "abc":
        running.feed(word)
    assert running.values("out") == ["a", "ac"]
    assert running.values("seeds") == [{"url": "http://a.test/a"}, {"url": "http://a.test/c"}]
    [failed] = running.values("p.failed")
    assert message in failed["error"] and "Traceback" in failed["traceback"]
    assert (failed["topic"], failed["offset"], failed["key"], failed["record"]) == ("crawl.in", 1, "key", '"b"')
    assert len(running.records("p.failed")[0][1].value) < RECORD_LIMIT


@pytest.mark.parametrize("value", [b"\xff\xfe", b"", None, b"{}", b'{"url": 1}', b"[" * 100_000])
def test_an_unreadable_record_is_set_aside(start, value):
    running = start(lambda record, context: context.emit("out", value=record.url), reads="pages")
    running.feed(value, key=b"\xff")
    running.feed(page())
    assert running.values("out") == ["http://a.test/0"]
    assert "not a record of pages" in running.values("p.failed")[0]["error"]


def test_an_input_that_is_too_large_for_the_failed_topic_is_left_out(start):
    running = start(lambda record, context: 1 / 0)
    running.feed("x" * RECORD_LIMIT)
    [failed] = running.values("p.failed")
    assert failed["record"] is None and failed["truncated"]


@pytest.mark.parametrize("topic", ["documents", "in"])
def test_a_tombstone_is_none_and_can_be_passed_on(start, topic):
    running = start(lambda record, context: context.emit("out", key=context.key, value=record), reads=topic)
    running.feed(None, key=b"job/http://a.test/")
    assert [(each.key, each.value) for _, each in running.records("out")] == [(b"job/http://a.test/", None)]


async def _slow_count(record, context):
    context.state["count"] = context.state.get("count", 0) + 1
    context.emit("out", value="first half")
    await asyncio.sleep(5)
    context.emit("out", value=context.state["count"])


def test_a_commit_during_a_call_holds_none_of_it(start):
    running = start(_slow_count)

    async def interrupt():
        call = asyncio.create_task(running.consume(b"0"))
        await asyncio.sleep(1)
        await running.partition.wait_for_commit()
        running.close()
        await call

    running.run(interrupt())
    running.restart()
    assert running.partition.positions == {"crawl.in": 0} and running.values("out") == []
    running.feed(0)
    assert running.values("out") == ["first half", 1] and running.values("p.failed") == []


def test_a_handover_waits_for_the_call_and_begins_no_other(start):
    running = start(_slow_count)

    async def hand_over():
        async def two_records():
            await running.consume(b"0")
            await running.consume(b"0")

        calls = asyncio.create_task(two_records())
        await asyncio.sleep(1)
        await running.partition.suspend(8)
        assert running.partition.committed_positions == {"crawl.in": 1} and not running.task.is_busy()
        running.partition.resume()
        await calls

    running.run(hand_over())
    assert running.values("out") == ["first half", 1, "first half", 2]


def test_a_context_that_is_kept_refuses_to_write(start):
    kept = []
    running = start(lambda record, context: kept.append(context))
    running.feed(0)
    with pytest.raises(RuntimeError, match="only until"):
        kept[0].emit("out", value=1)


def test_a_damaged_table_is_not_blamed_on_the_record_even_if_the_function_hides_it(start, monkeypatch):
    def function(record, context):
        try:
            context.state.get("a")
        except Exception:
            context.emit("out", value="never seen")

    running = start(function)
    monkeypatch.setattr(running.partition.tables[STATE].store, "get", lambda key: _raise(DamagedStoreError()))
    with pytest.raises(DamagedStoreError):
        running.feed(0)
    assert running.values("out") == running.values("p.failed") == []
