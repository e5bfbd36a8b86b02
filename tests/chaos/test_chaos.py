import pytest

from tests.chaos.scenarios import SCENARIOS, play

# The others take too long for every change, and are left to `make chaos`.
_PLAYED_HERE = ("kill_at_each_step_of_a_commit", "freeze_past_the_session_timeout", "oversize_and_garbage")


@pytest.mark.parametrize("name", _PLAYED_HERE)
def test_the_promises_hold(name, broker, tmp_path):
    found, world = play(SCENARIOS[name], 1, tmp_path, broker)
    assert not found, world.logs()
    assert len(world.result.pages) > 50 and world.result.unfetched


@pytest.mark.parametrize(("order", "violation"), [("outputs_commit_first", "doubled: "), ("rocksdb_first", "lost: ")])
def test_the_harness_catches_a_wrong_commit_order(order, violation, broker, tmp_path):
    def scenario(world):
        world.begin()
        worker = world.start("a", order, instance_id="a")
        world.crawl_on()
        world.spring(worker)
        world.start("a", instance_id="a").wait_ready()
        world.stall_seconds = 8  # with its counts wrong, the job may never finish

    found, _ = play(scenario, 1, tmp_path, broker)
    assert any(each.startswith(violation) for each in found), found
