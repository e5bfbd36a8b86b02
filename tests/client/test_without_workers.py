"""On topics of their own, which can be damaged, and where no job ever moves unless a test writes for it."""

import asyncio
import dataclasses
import json
import signal
import sys
import threading
import warnings

import pytest
from confluent_kafka import KafkaError, KafkaException

from crawlstream import AsyncClient, Client, CrawlstreamError, InputError, Page, RetentionWarning, WaitTimeoutError
from crawlstream.client.polling import RetentionCheck
from crawlstream.jobs import submission
from crawlstream.schemas.jobs import JOB_HEADER, TOTALS, Totals
from crawlstream.schemas.records import OffsetRange
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader
from crawlstream.streams.writer import append
from tests.support.jobs import Submitter, new_name
from tests.support.processes import Process, until

URL = "http://127.64.0.1/"  # nothing here fetches it
PAGE = dict.fromkeys(field.name for field in dataclasses.fields(Page))
PAGE |= {"schema": 1, "id": "1", "job": "j", "url": URL, "seed": URL, "depth": 0}
PAGE |= {"status": 200, "fetched_at": "2026-03-01T12:00:00.000Z", "elapsed_ms": 1, "body_bytes": 0}


@pytest.fixture(scope="module")
def topics(broker):
    return Submitter(broker.address, new_name("client"), partitions=1)


@pytest.fixture
def client_arguments(broker, topics):
    return broker.address, topics.cluster.names.prefix


@pytest.fixture
def client(client_arguments):
    with Client(*client_arguments) as made:
        yield made


def finished_job(topics, pages):
    """Writes what a worker would. Returns the job's name, and the place and offset of its first page."""
    spec = topics.define(new_name("job"))
    cluster = topics.cluster
    tp = cluster.names.pages, 0
    start = cluster.end_offsets([tp])[tp]
    producer = cluster.producer({"enable.idempotence": False})
    for page in pages:
        producer.produce(tp[0], json.dumps(page), partition=0, headers={JOB_HEADER: spec.id.hex()})
    assert not producer.flush(60)
    ranges = [OffsetRange(*tp, start, start + len(pages))]
    totals = Totals(spec.id, run=1, pages=len(pages), starts={tp[0]: {0: start}}, ranges=ranges)
    append(cluster, [((cluster.names.status, 0), spec.id, TOTALS.to_record(totals))])
    return spec.name, tp, start


def test_later_fields_are_ignored_and_a_later_schema_is_refused(topics, client):
    name, *_ = finished_job(topics, [PAGE | {"later": {"code": "en"}, "meta": {"big": 2**70}}])
    assert list(client.job(name).pages()) == [Page(**PAGE | {"meta": {"big": 2**70}})]
    name, _, start = finished_job(topics, [PAGE | {"schema": 2}])
    with pytest.raises(CrawlstreamError, match=f"Cannot read offset {start} .*schema.* upgrade crawlstream"):
        list(client.job(name).pages())


def test_retention_is_told_of(topics, client):
    name, tp, start = finished_job(topics, [PAGE | {"id": str(number)} for number in range(450)])
    job = client.job(name)
    topics.cluster.trim({tp: start})
    with warnings.catch_warnings(action="error"):
        assert [int(page.id) for page in job.pages()] == list(range(450))
    topics.cluster.trim({tp: start + 448})
    with pytest.warns(RetentionWarning, match=f"{name}: Retention has removed records") as caught:
        assert [page.id for page in job.pages()] == ["448", "449"]
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"), pytest.raises(RetentionWarning):
        next(job.pages())


def test_retention_that_overtakes_a_reader_is_told_of(topics):
    (_, tp, start) = finished_job(topics, [PAGE] * 3)
    losses = []
    with Reader(topics.cluster) as reader:
        retention = RetentionCheck(topics.cluster, reader, losses.append)
        retention.start({tp: start})
        topics.cluster.trim({tp: start + 2})
        assert not losses
        list(reader.read_to({tp: start + 3}))
        retention.check()
    assert len(losses) == 1


def test_a_failing_iterable_submits_nothing(client):
    def seeds():
        yield from [URL] * 600
        raise FileNotFoundError("the user's own")

    with pytest.raises(FileNotFoundError, match="the user's own"):
        client.submit(seeds(), "never")
    with pytest.raises(InputError, match="There is no job named never"):
        client.job("never")
    with pytest.raises(InputError, match="Give a URL"):
        client.submit([])
    assert client.submit([], "defined").wait(0).run == 0


def test_a_submission_that_was_cut_off_goes_on_or_is_given_up(client, monkeypatch, caplog):
    def cut_off(urls):
        def write(self, seeds):
            yield next(whole(self, seeds))
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(submission.Submission, "write", write)
            client.submit(urls, name)

    def counts():
        status = client.job(name).status()
        return status.pending, status.open_submissions

    name = new_name("job")
    urls = [f"{URL}{number}" for number in range(250)]
    whole = submission.Submission.write
    monkeypatch.setattr(submission, "_SEEDS_PER_TRANSACTION", 100)
    cut_off(urls)
    assert counts() == (100, 1)
    cut_off(["not a URL", *urls])
    assert "end_input()" in caplog.text and "1 seed is not valid" in caplog.text
    job = client.submit(iter(urls), name)
    assert counts() == (350, 1)
    job.end_input()
    assert counts() == (350, 0)
    with pytest.raises(WaitTimeoutError, match=r"has not finished in 0\.1 s: it waits for a worker"):
        client.job(name).wait(0.1)


def test_failures_are_our_own_errors(broker, client_arguments, monkeypatch):
    client = Client(kafka_config={"bootstrap.servers": broker.address}, prefix="absent")
    with client, pytest.raises(InputError, match="There is no crawl with the prefix absent"):
        client.jobs()
    with pytest.raises(CrawlstreamError, match="The client is closed"):
        client.jobs()

    def fail(*_, **__):
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    with Client(*client_arguments) as client:
        job = client.submit([], new_name("job"))
        monkeypatch.setattr(Cluster, "end_offsets", fail)
        for call in job.status, job.wait, job.pause:
            with pytest.raises(CrawlstreamError, match="Kafka failed: Local: Timed out"):
                call()


def client_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("crawlstream-client")]


def test_cancelled_calls_stop_their_threads(client_arguments):
    reading = threading.Event()

    def endless():
        while True:
            reading.set()
            yield URL

    async def main():
        async with AsyncClient(*client_arguments) as client:
            job = await client.submit(URL, new_name("job"))
            calls = job.wait(), anext(job.pages()), job.explain(URL), client.submit(endless(), "endless")
            tasks = list(map(asyncio.ensure_future, calls))
            await asyncio.to_thread(reading.wait, 60)
            with pytest.raises(TimeoutError):
                await job.wait(0.1)
            assert all(task.cancel() for task in tasks)
            await asyncio.wait(tasks)
            assert all(task.cancelled() for task in tasks)
            await asyncio.to_thread(
                until, lambda: not client_threads(), client_threads, 10
            )  # `explain` would last 15 s
            assert "endless" not in [each.name for each in await client.jobs()]

    asyncio.run(main())


INTERRUPTED = """
import asyncio, crawlstream

async def main():
    async with crawlstream.AsyncClient() as client:
        job = await client.job("stuck")
        asyncio.get_running_loop().call_later(0.2, lambda: print("second", flush=True))
        await asyncio.gather(job.wait(), anext(job.pages()))

try:
    job = crawlstream.Client().submit("http://127.64.0.1/", "stuck")
    print("first", flush=True)
    next(job.pages())
except KeyboardInterrupt:
    asyncio.run(main())
"""


def test_ctrl_c_ends_both_clients(client_arguments, tmp_path):
    with Process(
        [sys.executable, "-c", INTERRUPTED], tmp_path / "log", brokers=client_arguments[0], prefix=client_arguments[1]
    ) as process:
        for word in ("first\n", "second\n"):
            process.wait_for(word)
            process.signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT and process.log.endswith("KeyboardInterrupt\n"), process.log
