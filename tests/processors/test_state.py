"""`context.state` against a plain dict, through commits, restarts, failures and expiry."""

import copy
import random

import pytest


@pytest.mark.parametrize("seed", range(4))
def test_it_behaves_as_a_dict_whose_keys_expire_and_are_freed(start, seed):
    dice = random.Random(seed)
    seen = []

    def apply(steps, context):
        state = context.state
        for step, key, ttl in steps:
            if step == "set":
                state.set(key, [ttl], ttl=ttl)
            elif step == "append" and key in state:
                state[key].append(0)
            elif step == "delete":
                state.pop(key, None)
            elif step == "raise":
                raise RuntimeError
        seen.append((copy.deepcopy(list(state.items())), [key for key, _ in state.scan("a")], len(state)))

    running = start(apply)
    model = {}  # each key's value and expiry
    clock = 0
    for number in range(150):
        seconds = max(1, number - dice.choice([0, 0, 9]))  # some records are late
        clock = max(clock, seconds)
        model = {key: entry for key, entry in model.items() if entry[1] > clock}
        kinds = dice.choices(["set", "append", "delete", "raise"], [8, 4, 2, 1], k=3)
        steps = [(kind, dice.choice("ab") + dice.choice("012é"), dice.choice([None, 1, 4, 20])) for kind in kinds]
        running.feed(steps, seconds)
        if "raise" not in kinds:
            for step, key, ttl in steps:
                if step == "set":
                    model[key] = [ttl], clock + (ttl or 10**9)
                elif step == "append" and key in model:
                    value = model[key][0]
                    model[key] = [*value, 0], clock + (value[0] or 10**9)
                elif step == "delete":
                    model.pop(key, None)
            items = sorted((key, value) for key, (value, _) in model.items())
            assert seen.pop() == (items, [key for key, _ in items if key[0] == "a"], len(items))
        if dice.random() < 0.3:
            running.commit()
        if dice.random() < 0.1:
            expiring = [key for key, (value, _) in model.items() if value[0]]
            assert len(running.stored_keys()) == len(model) + len(expiring)
            running.restart()


def test_the_processors_ttl_counts_from_the_last_write(start):
    def count(key, context):
        context.state[key] = context.state.get(key, 0) + 1
        context.emit("out", value=context.state[key])

    running = start(count, ttl="1m")
    for seconds in (1, 60, 119, 179):
        running.feed("a", seconds)
    assert running.values("out") == [1, 2, 3, 1]


def test_more_expired_keys_than_one_commit_frees_are_all_freed(start, monkeypatch):
    monkeypatch.setattr("crawlstream.processors.table._MOST_FREED_AT_ONCE", 40)
    running = start(lambda count, context: context.state.update({str(n): n for n in range(count)}), ttl=5)
    running.feed(100, 1)
    assert len(running.stored_keys()) == 200
    running.feed(0, 6)
    running.commit()
    running.commit()
    assert running.stored_keys() == []


def test_a_default_can_be_changed_in_place_and_the_state_cleared(start):
    def collect(word, context):
        context.state.setdefault("words", []).append(word)
        context.emit("out", value=context.state["words"])
        if word == "b":
            context.state.clear()

    running = start(collect)
    for word in "abc":
        running.feed(word)
    assert running.values("out") == [["a"], ["a", "b"], ["c"]]
