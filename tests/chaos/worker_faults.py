"""Scenarios in which workers die, freeze, come and go. Each is handed a World, which judges the crawl afterwards."""

import resource
import shutil
import signal
import subprocess
import threading
import time

from tests.support.processes import until
from tests.support.sites import page


def kill_at_random(world):
    world.begin()
    workers = {name: world.start(name) for name in "ab"}
    for _ in range(2):
        world.crawl_on()
        time.sleep(world.dice.random() / 4)
        name = world.dice.choice("ab")
        world.kill(workers[name])
        if world.dice.random() < 0.5:
            shutil.rmtree(world.folder / name, ignore_errors=True)
        workers[name] = world.start(name)
    world.crawl_on()


def kill_at_each_step_of_a_commit(world):
    world.begin()
    steps = ["before_commit", "inside_transaction", "before_rocksdb", "between_tables"]
    for step in world.dice.sample(steps, len(steps)):
        worker = world.start("a", step, instance_id="a")
        world.crawl_on()
        assert world.spring(worker) == -signal.SIGKILL
    world.start("a", instance_id="a")


def restart_on_each_kind_of_folder(world):
    def run(expected=None):
        worker = world.start("a", instance_id="a")
        world.crawl_on()
        assert expected in worker.log if expected else "Rebuilding" not in worker.log, worker.log
        return worker

    world.begin()
    world.stop(run())
    shutil.copytree(world.folder / "a", world.folder / "old")
    world.kill(run())  # the same folder
    shutil.rmtree(world.folder / "a")
    world.stop(run())  # an empty one
    shutil.rmtree(world.folder / "a")
    shutil.move(world.folder / "old", world.folder / "a")
    world.stop(run())  # a stale one
    for table in world.tables("a").glob("*-*"):
        victims = list(table.glob(world.dice.choice(["*.sst", "MANIFEST-*", "CURRENT"])))
        for file in victims:
            file.write_bytes(world.dice.randbytes(file.stat().st_size))
    run("is damaged")


def freeze_past_the_session_timeout(world):
    world.begin()
    frozen, other = world.start("a"), world.start("b")
    until(lambda: len(frozen.partitions or ()) == len(other.partitions or ()) == 2, world.logs)
    world.crawl_on()
    with world.fault():
        frozen.signal(signal.SIGSTOP)
    until(lambda: len(other.partitions) == 4, world.logs)
    # The new owner then has the pages that the old one would ask for next, so that a request of its is a repeat.
    world.crawl_on(150)
    frozen.signal(signal.SIGCONT)
    until(lambda: len(other.partitions) == 2, world.logs)
    world.crawl_on()


def scale_up_and_down(world):
    """With no fault, no request may repeat."""
    world.begin(partitions=6)
    workers = [world.start("a")]
    world.crawl_on()
    workers += [world.start("b"), world.start("c")]
    until(lambda: all(len(worker.partitions or ()) == 2 for worker in workers), world.logs)
    for worker in world.dice.sample(workers, 2):
        world.crawl_on()
        world.stop(worker)
    world.crawl_on()


def rebalance_during_recovery(world):
    world.begin()
    first = world.start("a")
    world.crawl_on(150)
    world.stop(first)
    slow = world.start("b", "slow_recovery")
    slow.wait_for("Recovery is held")
    assert slow.probe("/readyz") == 503 and slow.probe("/healthz") == 200
    other = world.start("c")
    other.wait_for("Recovering partitions")
    slow.trigger.touch()
    world.crawl_on()


def spare_takes_over(world):
    world.begin(partitions=2)
    workers = [world.start(name) for name in "abc"]
    until(lambda: sorted(len(w.partitions) for w in workers if w.partitions is not None) == [0, 1, 1], world.logs)
    world.crawl_on()
    [spare] = [worker for worker in workers if not worker.partitions]
    spare.wait_ready()
    world.kill(world.dice.choice([worker for worker in workers if worker.partitions]))
    until(lambda: spare.partitions, world.logs)
    world.crawl_on()


def sigterm_drains(world):
    """Only the request that is still open after 8 s repeats."""
    release, (first, second) = threading.Event(), world.web.sites[1:3]
    world.begin()
    worker = world.start("a")
    world.crawl_on()
    world.web.add(first / "hangs", page(after=release))
    world.web.add(second / "slow", page(after=6))
    until(lambda: "/hangs" in first.targets and "/slow" in second.targets, world.logs)
    worker.signal(signal.SIGTERM)
    successor = world.start("b")  # its joining must not cut the drain short
    assert worker.wait(timeout=10) == 0, worker.log
    release.set()
    [hung] = [request for request in first.log if request.target == "/hangs"]
    world.faults.append((hung.at, hung.at))
    world.crawl_on()
    world.stop(successor)
    assert not world.submitter.cluster.group_members()
    world.start("a")


def watchdog_ends_a_wedged_worker(world):
    world.begin()
    for fault, sign in ("wedged_loop", "most recent call first"), ("wedged_consumer", "no input was read"):
        worker = world.start("a", fault, instance_id="a", watchdog=9 if fault == "wedged_loop" else 5)
        world.crawl_on()
        assert worker.wait_ready().probe("/healthz") == 200
        with world.fault():
            worker.trigger.touch()
            until(lambda: worker.probe("/healthz") == 503, world.logs)  # noqa: B023
            assert worker.wait() == 1 and sign in worker.log, worker.log
    world.start("a", instance_id="a")


def full_disk(world):
    """A real small file system where the kernel lets us mount one, else a limit on the size of files."""
    state = world.folder / "a"
    state.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size=8m none {state} && exec "$@"', "sh"]
    can_mount = shutil.which("unshare") and not subprocess.run([*mount, "true"], capture_output=True).returncode
    world.begin(partitions=1)
    worker = world.start("a", "eager_flush", mount if can_mount else (), instance_id="a")
    world.crawl_on()
    with world.fault():
        if can_mount:
            subprocess.run(["dd", "if=/dev/zero", f"of=/proc/{worker.popen.pid}/root{state}/fill"], capture_output=True)
        else:
            resource.prlimit(worker.popen.pid, resource.RLIMIT_FSIZE, (2048, 2048))
        assert worker.wait() == 1
    assert ("No space left" if can_mount else "too large") in worker.log.splitlines()[-1], worker.log
    world.start("a", instance_id="a")
    world.crawl_on()
