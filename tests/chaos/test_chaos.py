import pytest

from tests.chaos.scenarios import SCENARIOS, play

# Left to `make chaos`. `spare_takes_over` also kills at any moment, and `learning_...` wipes folders. Partitions are
# handed over cleanly at the end of `freeze_...`, and in `sigterm_drains`. A browser for every page takes too long.
_COVERED_BY_OTHERS = ("kill_at_random", "scale_up_and_down", "rendering_outlives_workers")
# tests/processors/test_on_kafka.py kills a processor inside a transaction, and makes the same checks.
_COVERED_BY_OTHERS += ("processor_killed_at_each_step_of_a_commit", "processors_killed_frozen_and_rebalanced")


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in _COVERED_BY_OTHERS])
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
