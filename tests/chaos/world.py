"""One run of the fault harness: a job on real Kafka, the workers that a scenario starts and harms, and the verdict."""

import contextlib
import random
import sys
import time
from pathlib import Path

from crawlstream.jobs.session import Session
from crawlstream.local.broker import LocalBroker
from crawlstream.streams.lease import LEASE_SECONDS
from tests.chaos.checks import violations
from tests.chaos.web import DELAY, Web
from tests.support.jobs import Submitter, new_name
from tests.support.processes import CRAWLSTREAM, Worker, until
from tests.support.topics import Tail

JOB = "chaos"
# No request is made more than a lease after the start of the last commit. The rest is for slow replies and machines.
_UNCOMMITTED_SECONDS = LEASE_SECONDS + 3


class World:
    def __init__(self, folder: Path, seed, shared_broker):
        self.folder = folder
        self.dice = random.Random(seed)
        self.prefix = new_name("chaos")
        self.brokers = shared_broker.address
        self.web = Web(seed)
        self.workers = []
        self.faults = []
        self.stack = contextlib.ExitStack()
        self.stack.callback(self.web.close)
        self.stall_seconds = 90
        self.uncommitted_seconds = _UNCOMMITTED_SECONDS
        self.orders = []  # the events that the scenario's orders must give the main job
        self.side_jobs = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stack.close()

    def own_broker(self, **overrides):
        broker = self.stack.enter_context(LocalBroker(self.folder / "broker", overrides=overrides))
        self.brokers = broker.address
        return broker

    def begin(self, partitions=4, **options):
        self.submitter = Submitter(self.brokers, self.prefix, partitions)
        self.session = Session(self.submitter.cluster, self.submitter.manifest, self.submitter.catalog)
        self.submitter.submit(JOB, self.web.seeds, delay=DELAY, scope="any", **options)

    def start(self, name, fault=None, wrapper=(), arguments=("worker",), **settings):
        """Workers of the same name have the same state folder."""
        command = [*CRAWLSTREAM, *arguments]
        trigger = self.folder / f"trigger-{len(self.workers)}"
        if fault:
            command = [sys.executable, "-P", Path(__file__).with_name("faulty_worker.py"), fault, trigger, *arguments]
        usual = {"brokers": self.brokers, "prefix": self.prefix, "state": self.folder / name, "session_timeout": 6}
        worker = Worker(self.folder / f"{len(self.workers)}-{name}.log", [*wrapper, *command], **usual | settings)
        worker.trigger = trigger
        self.workers.append(self.stack.enter_context(worker))
        return worker

    def tables(self, name):
        return self.folder / name / "tables" / self.prefix / "0"

    def crawl_on(self, requests=None):
        """Until every site has been asked again, and about so many requests were made."""
        goal = self.web.count() + (requests or self.dice.randint(20, 120))
        before = [len(site.log) for site in self.web.sites]

        def gone_on():
            return self.web.count() >= goal and all(len(s.log) > n for s, n in zip(self.web.sites, before, strict=True))

        until(gone_on, lambda: f"the crawl to go on\n{self.logs()}", self.stall_seconds)

    @contextlib.contextmanager
    def fault(self):
        """What is in flight around this may be requested again."""
        start = time.time()
        yield
        self.faults.append((start - self.uncommitted_seconds, time.time() + LEASE_SECONDS))

    def kill(self, worker):
        with self.fault():
            worker.kill()

    def arm(self, worker, topic):
        """A fault in a commit then strikes the next one that writes to this topic."""
        (draft := worker.trigger.with_suffix(".new")).write_text(topic)
        draft.rename(worker.trigger)

    def spring(self, worker):
        """Sets off the fault that it was started with, and returns its exit status."""
        with self.fault():
            self.arm(worker, "pages")
            return worker.wait()

    def stop(self, worker):
        assert worker.terminate() == 0, worker.log

    def logs(self):
        return "\n".join(f"--- {worker.log_file.name}\n{worker.log[-3000:]}" for worker in self.workers)

    def verdict(self):
        """Lets the crawl finish, and returns what is wrong with it."""
        self.web.growing = False
        with Tail({"bootstrap.servers": self.brokers}, self.prefix) as tail:
            count = -1
            while count < (count := self.web.count()) and not tail.wait_for(JOB, timeout=self.stall_seconds):
                pass
            # Whatever a worker still has to write, it writes before it ends.
            failed = [worker for worker in self.workers if worker.alive and worker.terminate()]
            tail.catch_up()
            self.result = tail.of(JOB)
        self.result.check_schemas(most=5)
        found = violations(self.web, self.result, self.faults, self.orders)
        found += [f"{job.name}: {each}" for job in self.side_jobs for each in job.violations(tail.of(job.name))]
        found += [f"{worker.log_file.name} did not stop cleanly" for worker in failed]
        return found + [
            f"a traceback in {worker.log_file.name}" for worker in self.workers if "Traceback" in worker.log
        ]
