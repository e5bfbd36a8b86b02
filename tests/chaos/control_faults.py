"""Scenarios in which workers die and lose their disks around the operator's orders, revisits, and a loss of Redis."""

import shutil
import signal
import time

from crawlstream.jobs import control
from tests.chaos.learning_jobs import Crowded, Ranked, Revisited, Strained, Trapped
from tests.chaos.ordered_jobs import Cancelled, Deleted, Retried, Updated
from tests.chaos.side_jobs import ORDER_SECONDS
from tests.chaos.world import JOB
from tests.support.names import serve_names
from tests.support.processes import until
from tests.support.redis import RedisServer
from tests.support.topics import Tail

_STEPS = "before_commit", "inside_transaction", "before_rocksdb"


def orders_outlive_workers(world):
    """The worker dies in the commit that first carries out the orders, and its successor in one after the retry."""
    world.begin(partitions=2)
    wait = _Waiter(world)
    jobs = _, _, retried, updated = Cancelled(world), Deleted(world), Retried(world), Updated(world)
    first, second = world.dice.sample(_STEPS, 2)
    worker = world.start("a", first, instance_id="a")
    world.crawl_on()
    wait.for_all("under_way", jobs)

    control.pause(world.session, JOB)
    paused, world.orders = time.time() + ORDER_SECONDS, ["paused", "resumed"]
    with world.fault():
        world.arm(worker, "unfetched")
        for job in world.dice.sample(jobs, len(jobs)):
            job.strike()
        assert worker.wait() == -signal.SIGKILL
    shutil.rmtree(world.folder / "a")
    asked, worker = len(updated.site.log), world.start("a", second, instance_id="a")
    wait.for_all("done", jobs[:3])
    wait.until(lambda: len(updated.site.log) >= asked + 3, "the updated job")
    assert world.web.log[-1].at < paused, "a paused job made a request"

    retried.retry()
    control.resume(world.session, JOB)
    updated.hurry()
    assert world.spring(worker) == -signal.SIGKILL
    world.start("a", instance_id="a")
    world.crawl_on()
    wait.for_all("done", jobs)


def learning_outlives_workers_and_redis(world):
    """Both workers die, one while Redis is away, and are rebuilt from Kafka."""
    redis, dns = world.stack.enter_context(RedisServer(world.folder)), serve_names()
    world.begin(weights={"/leaf/": 5, "/moved/": -5})
    wait, revisited, crowded = _Waiter(world), Revisited(world), Crowded(world, dns)
    jobs = [revisited, crowded, Strained(world), Ranked(world), Trapped(world)]

    def start(name, fault=None):
        return world.start(name, fault, instance_id=name, redis_url=redis.url, nameservers=dns.address)

    workers = {name: start(name, world.dice.choice(_STEPS)) for name in "ab"}
    until(lambda: all(len(worker.partitions or ()) == 2 for worker in workers.values()), world.logs)
    wait.for_all("under_way", jobs)
    for number, name in enumerate(world.dice.sample("ab", 2)):
        if number:
            lost = time.time()
            world.dice.choice([redis.kill, redis.freeze])()
            workers[name].wait_for("Redis does not answer")
        assert world.spring(workers[name]) == -signal.SIGKILL
        shutil.rmtree(world.folder / name)
        workers[name] = start(name)
    for worker in workers.values():
        worker.wait_for("Redis does not answer")
    redis.start()
    redis.thaw()
    for worker in workers.values():
        worker.wait_for("Redis answers again")
    crowded.unshared.append((lost, back := time.time() + 0.3))
    world.crawl_on()
    wait.until(lambda: revisited.all_revisited(wait.tail.of(revisited.name), back), "a revisit of every page")
    wait.until(lambda: all(sum(each.at > back for each in job.site.log) >= 3 for job in jobs[:3]), "more requests")
    for job in jobs:
        job.end()
    wait.for_all("done", jobs)


class _Waiter:
    def __init__(self, world):
        self._world = world
        self.tail = world.stack.enter_context(Tail({"bootstrap.servers": world.brokers}, world.prefix))

    def until(self, condition, what):
        until(lambda: self.tail.poll() or condition(), lambda: f"{what}\n{self._world.logs()}")

    def for_all(self, state, jobs):
        for job in jobs:
            self.until(lambda job=job: getattr(job, state)(self.tail.of(job.name)), f"{job.name} to be {state}")
