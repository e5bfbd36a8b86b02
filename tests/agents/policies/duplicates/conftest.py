"""A stand-in for a crawl, which shows pages to the duplicates stage."""

from hashlib import sha256

import pytest

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.agents.stages.duplicates import Duplicates, fingerprint_of
from crawlstream.schemas.http import Response
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import JobOptions
from crawlstream.streams.staged import StagedTable
from crawlstream.streams.store import Store, store_options


class Crawl:
    """Pages go through the real reader into real RocksDB. They are named as `a.test/path`, or `path` on a.test."""

    def __init__(self, table):
        self.table = table
        self.duplicates = Duplicates(table, RedisLink(None, "test"))
        self.use()

    def use(self, name="job", **options):
        self.job = Job(JobSpec(name, JobOptions(**options)))

    def fingerprint(self, url, body, content_type="text/html", status=200, **more):
        body = body.encode() if isinstance(body, str) else body
        response = Response(status, {"content-type": content_type}, body=body, **more)
        document = self.job.reader.read(self.job.reader.request(url, 200, response.headers, body))
        return fingerprint_of(self.job, response, document, sha256(body).digest())

    def __call__(self, path, body, **more):
        url = f"http://{path}" if ".test/" in path else f"http://a.test/{path}"
        fingerprint = self.fingerprint(url, body, **more)
        found = fingerprint and self.duplicates.find_in_domain(
            self.job, ".".join(url.split("/")[2].split(".")[-2:]), url, fingerprint
        )
        return found and found.removeprefix("http://").removeprefix("a.test/")

    def rows(self):
        self.table.freeze()
        self.table.apply(0)
        return dict(self.table.scan(self.job.id))


@pytest.fixture
def crawl(tmp_path):
    store = Store(tmp_path / "seen", store_options(1), "topic", 10**9, 10**9)
    yield Crawl(StagedTable(store, lambda: None))
    store.close()
