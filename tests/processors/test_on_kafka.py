"""A processor and a stock Faust app on real Kafka, over pages that the test writes. tests/chaos has more faults."""

import contextlib
import json
import re
import signal
import sys
import time
import urllib.request

import pytest
from confluent_kafka import Producer

from crawlstream.processors import processor
from crawlstream.processors.names import ProcessorNames
from crawlstream.processors.topics import ensure_processor_topics
from crawlstream.schemas.errors import InputError
from crawlstream.streams.topics import describe_topics
from tests.chaos.tally_checks import TALLY, committed, differences
from tests.processors.running import page
from tests.support.commands import Commands
from tests.support.jobs import Submitter, new_name
from tests.support.processes import CRAWLSTREAM, ROOT, Process, Worker, until

FED_SITE = "http://127.0.0.1:1"  # no worker runs, so nothing is fetched


class PageWriter:
    """Writes pages in transactions, as a worker does."""

    def __init__(self, cluster):
        self._topic = cluster.names.pages
        settings = {"bootstrap.servers": cluster.brokers, "transactional.id": new_name("pages"), "retry.backoff.ms": 20}
        self._producer = Producer(settings)
        self._producer.init_transactions(60)
        self._producer.list_topics(self._topic, 60)
        self._start = int(time.time() * 1000) - 600_000

    def write(self, numbers, price=10, abort=False):
        self._producer.begin_transaction()
        for number in numbers:
            value = page(number, fields={"price": price})
            url = json.loads(value)["url"]
            self._producer.produce(self._topic, value, url, number % 2, timestamp=self._start + 100 * number)
        assert not self._producer.flush(60)
        (self._producer.abort_transaction if abort else self._producer.commit_transaction)(60)


def metric(process, name):
    with urllib.request.urlopen(f"http://127.0.0.1:{process.port}/metrics") as response:
        text = response.read().decode()
    return float(re.search(rf'^crawlstream_processor_{name}{{processor="tally"}} (.*)', text, re.MULTILINE)[1])


def test_a_killed_processor_is_exact_and_a_faust_app_reads_committed_records(broker, tmp_path):
    cluster = Submitter(broker.address, new_name("processors"), partitions=2).cluster
    settings = {"brokers": broker.address, "prefix": cluster.names.prefix, "state": tmp_path / "state"}
    pages = PageWriter(cluster)
    pages.write(range(10))
    cluster.trim({(cluster.names.pages, 0): 3})  # as retention would
    pages.write(range(10, 40))
    pages.write(range(10, 40), price=1, abort=True)

    with contextlib.ExitStack() as stack:

        def start(name, *command):
            worker = Worker(tmp_path / name, [*command, *TALLY], instance_id="p", fed_site=FED_SITE, **settings)
            return stack.enter_context(worker)

        example = [sys.executable, ROOT / "examples" / "faust_alerts.py", "worker"]
        faust = stack.enter_context(Process(example, tmp_path / "faust.log", **settings))
        trigger = tmp_path / "trigger"
        first = start(
            "first", sys.executable, "-P", ROOT / "tests/chaos/faulty_worker.py", "inside_transaction", trigger
        )
        first.wait_ready()
        until(lambda: not differences(cluster, 2, FED_SITE), lambda: first.log)
        assert metric(first, "records_total") == 37 and metric(first, "failures_total") > 0

        trigger.write_text("tally")
        pages.write(range(40, 80))
        pages.write([11, 12], price=8)
        assert first.wait() == -signal.SIGKILL
        second = start("second", *CRAWLSTREAM).wait_ready()
        until(lambda: not differences(cluster, 2, FED_SITE), lambda: f"{differences(cluster, 2, FED_SITE)}{second.log}")
        until(lambda: metric(second, "lag_records") == 0, "the lag to be 0")
        assert second.probe("/healthz") == 200
        assert second.terminate() == 0 and "Traceback" not in second.log, second.log
        assert not differences(cluster, 2, FED_SITE)

        faust.wait_for("Created the topic .*faust-alerts")
        until(lambda: len(committed(cluster, "faust-alerts", 2)) >= 2, lambda: faust.log)
        alerts = [json.loads(record.value()) for record in committed(cluster, "faust-alerts", 2)]
        assert sorted(alerts, key=str) == [{"url": f"http://a.test/{n}", "before": 10, "price": 8} for n in (11, 12)]
        assert "Traceback" not in faust.log, faust.log


def test_topics_are_listed_and_created_but_a_misspelt_input_is_not(broker, tmp_path):
    prefix = new_name("processors")
    cluster = Submitter(broker.address, prefix, partitions=1).cluster
    command = Commands(brokers=broker.address, prefix=prefix, state=tmp_path)
    listed = command.json("topics", "--create", "--processor", ROOT / "examples" / "price_alerts.py")
    own = [f"{prefix}.{name}" for name in ("alerts", "price-drops.failed", "price-drops.state-changelog")]
    assert [(topic["name"], topic["partitions"]) for topic in listed["topics"][-3:]] == [(name, 1) for name in own]
    assert set(own) <= {acl["name"] for acl in listed["acls"]}
    assert list(describe_topics(cluster, own)) == own

    def reading(topic):
        return ProcessorNames(cluster.names, processor("next", reads=topic)(lambda record, context: None))

    with pytest.raises(InputError, match=f"There is no topic {prefix}.alert. "):
        ensure_processor_topics(cluster, reading("alert"))
    assert not describe_topics(cluster, [reading("alert").failed])
    ensure_processor_topics(cluster, reading("alerts"))
    assert describe_topics(cluster, [reading("alerts").failed])
