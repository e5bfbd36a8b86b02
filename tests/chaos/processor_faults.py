"""Scenarios in which a user's processor is harmed, while a worker crawls on. The crawl must not notice."""

import contextlib
import shutil
import signal
import time

from tests.chaos.tally import FED_JOB
from tests.chaos.tally_checks import TALLY, committed, differences
from tests.chaos.world import JOB
from tests.support.processes import until
from tests.support.sites import Site
from tests.support.topics import Tail

_PARTITIONS = 4


class _Processors:
    """Starts processes of tally.py beside a crawl, and judges what they wrote."""

    def __init__(self, world):
        self._world = world
        self._fed_site = Site()
        world.stack.callback(self._fed_site.stop)
        world.begin(_PARTITIONS)
        world.submitter.define(FED_JOB, delay=0)
        world.start("worker")
        self._cluster = world.submitter.cluster

    def start(self, name, fault=None, **settings):
        return self._world.start(name, fault, arguments=TALLY, fed_site=self._fed_site.origin, **settings)

    def go_on(self):
        """Until the crawl has gone on, and the processor has committed more."""
        before = self._count("tally")
        self._world.crawl_on()
        until(lambda: self._count("tally") > before, self._world.logs)

    def judge(self):
        """The fed job's pages come back to the processor, so all is quiet only once each seed has its page."""
        world = self._world
        world.web.growing = False
        with Tail({"bootstrap.servers": world.brokers}, world.prefix) as tail:
            assert tail.wait_for(JOB, timeout=300), world.logs()

            def is_settled():
                tail.catch_up()
                finished = tail.of(FED_JOB).finished
                return finished and finished[-1]["pages"] == self._count("seeds") and not self._differences()

            with contextlib.suppress(AssertionError):  # the checks below say what is wrong
                until(is_settled, "the processor to catch up", 60)
            found = self._differences()
            assert not found, found[:10]
            fed = tail.of(FED_JOB)
            assert not fed.unfetched and len(fed.pages) == fed.finished[-1]["pages"] == self._count("seeds")

    def _differences(self):
        return differences(self._cluster, _PARTITIONS, self._fed_site.origin)

    def _count(self, topic):
        return len(committed(self._cluster, topic, _PARTITIONS))


def processor_killed_at_each_step_of_a_commit(world):
    processors = _Processors(world)
    steps = ["before_commit", "inside_transaction", "before_rocksdb", "between_tables"]
    for step in world.dice.sample(steps, len(steps)):
        process = processors.start("p", step, instance_id="p").wait_ready()
        processors.go_on()
        world.arm(process, world.dice.choice(["tally", "seeds", "failed"]))
        assert process.wait() == -signal.SIGKILL
    processors.start("p", instance_id="p")
    processors.judge()


def processors_killed_frozen_and_rebalanced(world):
    processors = _Processors(world)
    running = {name: processors.start(name) for name in "pq"}
    for fault in world.dice.sample(["kill", "kill and wipe", "freeze", "stop"], 4):
        until(lambda: all(len(process.partitions or ()) == 2 for process in running.values()), world.logs)
        processors.go_on()
        time.sleep(world.dice.random() / 4)
        name, other = world.dice.sample("pq", 2)
        if fault == "freeze":
            running[name].signal(signal.SIGSTOP)
        elif fault == "stop":
            world.stop(running[name])
        else:
            running[name].kill()
        until(lambda other=other: len(running[other].partitions) == _PARTITIONS, world.logs)
        processors.go_on()
        if fault == "kill and wipe":
            shutil.rmtree(world.folder / name)
        if fault == "freeze":
            running[name].signal(signal.SIGCONT)
        else:
            running[name] = processors.start(name)
    processors.judge()
