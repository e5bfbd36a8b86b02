"""The frontier on real RocksDB, against a sorted list."""

import asyncio
import random

import pytest

from crawlstream.agents.policies.aging import Aging
from crawlstream.agents.tables.frontier import Frontier
from crawlstream.schemas.messages import Task
from crawlstream.streams.staged import StagedTable
from crawlstream.streams.store import Store, store_options

JOB, ORIGINS = b"12345678", ["http://a.test", "http://a.test:81"]


@pytest.fixture
def table(tmp_path):
    store = Store(tmp_path / "frontier", store_options(1), "topic", 10**9, 10**9)
    yield StagedTable(store, lambda: None)
    store.close()


def opened(table, queues):
    frontier = Frontier(table)
    frontier.on_waiting = lambda queue: queues.update({queue.origin: queue})
    frontier.on_gone = lambda queue: queues.pop(queue.origin)
    asyncio.run(frontier.start())
    return frontier


@pytest.mark.parametrize("seed", range(20))
def test_tasks_leave_in_order_whatever_is_committed_trimmed_or_restarted(table, seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr("crawlstream.agents.tables.frontier._MOST_AHEAD", dice.choice([1, 3, 10]))
    queues, waiting, taken, committing = {}, {origin: [] for origin in ORIGINS}, [], False
    frontier = opened(table, queues)
    for number in range(1500):
        origin, roll = dice.choice(ORIGINS), dice.random()
        if roll < (0.45 if number // 250 % 2 == 0 else 0.15):
            task = Task(JOB, f"{origin}/{number}", depth=dice.randrange(3), priority=dice.randrange(-1, 2))
            waiting[origin].append((-task.priority, task.depth, number, task, frontier.push(origin, task)))
        elif roll < 0.68 and waiting[origin]:
            key, task = frontier.peek(queues[origin])
            waiting[origin].remove(first := min(waiting[origin]))
            assert task == first[3]
            queues[origin].take(key)
            taken.append((origin, key, first))
        elif roll < 0.88 and taken:
            origin, key, row = taken.pop(dice.randrange(len(taken)))
            assert frontier.withdraw(origin, row[3], row[4]) is None
            if dice.random() < 0.2:
                frontier.put_back(queues[origin], key, row[3])
                waiting[origin].append(row)
            else:
                frontier.remove(queues[origin], key)
        elif roll < 0.91 and waiting[origin]:
            row = waiting[origin].pop(dice.randrange(len(waiting[origin])))
            assert frontier.withdraw(origin, row[3], row[4]) == row[3]
        elif committing:
            table.apply(number)
            frontier.committed()
            committing = False
        else:
            frontier.flush()
            table.freeze()
            committing = True
            if roll > 0.99:  # a new owner finds waiting what was being fetched
                table.apply(number)
                queues.clear()
                frontier, committing = opened(table, queues), False
                while taken:
                    origin, _, row = taken.pop()
                    waiting[origin].append(row)
        assert all(len(rows) == (queues[name].waiting if name in queues else 0) for name, rows in waiting.items())


def test_a_long_queue_is_on_disk_after_its_commit(table):
    queues = {}
    frontier = opened(table, queues)
    for number in range(5000):
        frontier.push(ORIGINS[0], Task(JOB, f"{ORIGINS[0]}/{number}"))
    frontier.flush()
    table.freeze()
    table.apply(1)
    frontier.committed()
    assert (queues[ORIGINS[0]].waiting, queues[ORIGINS[0]].loaded) == (5000, 256)


def test_a_push_while_it_starts_joins_the_stored_queue(table):
    frontier = opened(table, {})
    for origin in ORIGINS:
        frontier.push(origin, Task(JOB, origin + "/stored"))
    frontier.flush()
    table.freeze()
    table.apply(1)

    frontier, queues = Frontier(table), []

    def on_waiting(queue):
        queues.append(queue)
        if queue.origin == ORIGINS[0]:
            frontier.push(ORIGINS[1], Task(JOB, ORIGINS[1] + "/new"))

    frontier.on_waiting = on_waiting
    asyncio.run(frontier.start())
    assert [queue.waiting for queue in queues] == [1, 2]


def test_absent_sees_the_store_and_both_layers_above_it(table):
    table.put_all({b"stored": b"1", b"deleted": b"1", b"back": b"1"})
    table.freeze()
    table.apply(1)
    table.delete(b"back")
    table.put_all({b"committing": b"1", b"dropped": b"1"})
    table.freeze()
    table.put_all({b"staged": b"1", b"back": b"2"})
    table.delete(b"deleted")
    table.delete(b"dropped")
    keys = [b"stored", b"deleted", b"back", b"committing", b"dropped", b"staged", b"never"]
    assert table.absent(keys) == {b"deleted", b"dropped", b"never"} == {key for key in keys if not table.get(key)}


@pytest.mark.parametrize("keep_depth", [False, True])
def test_an_endless_supply_of_better_urls_starves_no_rank(table, keep_depth):
    queues, served = {}, []
    frontier, aging = opened(table, queues), Aging(0)
    for name, priority, depth in ("deep", 1, 5), ("low", 0, 0), ("low", 0, 0), ("lowest", -1, 0):
        frontier.push(ORIGINS[0], Task(JOB, name, priority=priority, depth=depth))
    for now in range(100):
        frontier.push(ORIGINS[0], Task(JOB, "best", priority=1))
        frontier.flush()
        table.freeze()
        table.apply(now)
        frontier.committed()
        best = frontier.peek(queue := queues[ORIGINS[0]])
        key, task = (aged := aging.choose(queue, best[0], now, keep_depth=keep_depth)) or best
        aging.served(key, now, chosen=aged is not None)
        queue.take(key)
        frontier.remove(queue, key)
        served.append(task.url)
    others = ["low", "lowest", "low"] if keep_depth else ["deep", "low", "lowest", "low"]
    assert (
        served[:60] == ["best"] * 60
        and [name for name in served if name != "best"] == served[60::8][: len(others)] == others
    )
