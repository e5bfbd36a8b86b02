"""Two real workers that all of these tests share. Each test has its own job and its own addresses."""

import contextlib

import pytest

from tests.agents.telemetry.collector import Collector
from tests.support.jobs import Submitter, new_name
from tests.support.names import serve_names
from tests.support.processes import CRAWLSTREAM, FAUST_WORKER, Worker, until
from tests.support.redis import RedisServer
from tests.support.topics import Tail


class Pipeline:
    """The two workers, with their Redis, name server and trace collector, and a reader of their outputs."""

    def __init__(self, broker, folder, stack):
        self.prefix, self.config = new_name("pipeline"), {"bootstrap.servers": broker.address}
        self.dns = serve_names()
        self.submitter = Submitter(broker.address, self.prefix)
        self.settings = {"brokers": broker.address, "prefix": self.prefix, "state": folder / "state"}
        self.redis = stack.enter_context(RedisServer(folder))
        own = self.settings | {"nameservers": self.dns.address, "redis_url": self.redis.url}
        self.collector, self.request_log = stack.enter_context(Collector()), folder / "requests.jsonl"
        own |= {"request_log": self.request_log, "trace_sample": 1e-15}  # so only a seed that asks for it is traced
        self.secrets = folder / "secrets"
        self.secrets.mkdir()
        (self.secrets / "login").write_text("shopper:correct horse\n")
        own |= {"secrets": self.secrets, "secret_token": "tok-4f9a1c7e2b"}
        self.workers = [
            stack.enter_context(Worker(folder / "a.log", (*self.collector.env(), *CRAWLSTREAM, "worker"), **own)),
            stack.enter_context(Worker(folder / "b.log", (*self.collector.env(), *FAUST_WORKER), **own)),
        ]
        self.tail = stack.enter_context(Tail(self.config, self.prefix))
        until(lambda: all(len(worker.partitions or ()) == 2 for worker in self.workers), self.logs)

    def logs(self):
        return "\n".join(worker.log[-3000:] for worker in self.workers)

    def start(self, *seeds, job=None, **options):
        job = job or new_name("job")
        self.submitter.submit(job, seeds, **{"delay": 0} | options)
        return job

    def result(self, job, run=1):
        assert self.tail.wait_for(job, run), self.logs()
        result = self.tail.of(job)
        result.check_schemas()
        event = result.finished[run - 1]
        assert (event["pages"], event["unfetched"]) == (len(result.pages), len(result.unfetched))
        return result

    def crawl(self, *seeds, **options):
        return self.result(self.start(*seeds, **options))

    def wait_until(self, condition):
        return until(lambda: self.tail.poll() or condition(), self.logs)

    def partition_of(self, site):
        return self.submitter.partitioner.partition_of(site.origin)


@pytest.fixture(scope="package")
def _running(broker, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Pipeline(broker, tmp_path_factory.mktemp("pipeline"), stack)


@pytest.fixture
def pipeline(_running):
    yield _running
    assert all(worker.alive and "Traceback" not in worker.log for worker in _running.workers), _running.logs()


@pytest.fixture
def named(pipeline, site):
    """Makes a site with a host name. Names that end alike share a domain."""

    def make(host, routes=None):
        made = site(routes, host=host)
        pipeline.dns.add(host, made.address)
        return made

    return make


@pytest.fixture
def apart(pipeline, site):
    """Two sites that belong to different partitions."""
    first = site()
    while pipeline.partition_of(second := site()) == pipeline.partition_of(first):
        pass
    return first, second
