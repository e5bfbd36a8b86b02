"""Spark Structured Streaming counts each page once, although a worker was killed inside a transaction."""

import contextlib
import json
import sys

from click.testing import CliRunner
from confluent_kafka import Consumer, KafkaError, TopicPartition

from crawlstream import Client
from crawlstream.cli import cli
from crawlstream.local.runtime import find_runtime
from tests.integrations import tools
from tests.support.jobs import Submitter, new_name
from tests.support.processes import ROOT, Process, Worker, until
from tests.support.sites import page

PAGES = 300


def uncommitted_count(broker, topic):
    """What a Java client would count by default."""
    settings = {"bootstrap.servers": broker.address, "group.id": "count", "enable.partition.eof": True}
    with contextlib.closing(Consumer(settings | {"isolation.level": "read_uncommitted"})) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        count = 0
        while not (error := consumer.poll(30).error()):
            count += 1
    assert error.code() == KafkaError._PARTITION_EOF
    return count


def start_spark(folder, settings):
    (folder / "pages.ddl").write_text(CliRunner().invoke(cli, ["schema", "pages", "--format", "spark"]).stdout)
    jars = ",".join(map(str, tools.spark_connector()))
    variables = {
        "JAVA_HOME": str(find_runtime().java.resolve().parents[1]),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": f"--master local[2] --conf spark.ui.enabled=false --jars {jars} pyspark-shell",
    }
    command = [tools.spark_python(), ROOT / "examples/spark_pages.py", "pages.ddl", "checkpoints"]
    return Process(command, folder / "spark.log", variables=variables, **settings)


def last_counts(spark):
    assert spark.alive, spark.log
    lines = [line for line in spark.log.splitlines() if line.startswith("[{")]
    return json.loads(lines[-1]) if lines else []


def test_spark_counts_right_after_a_worker_was_killed(broker, site, tmp_path):
    routes = {f"/{number}": page() for number in range(PAGES - 2)}
    routes["/"] = page(*routes, "/missing")
    web = site(routes)
    settings = {"brokers": broker.address, "prefix": new_name("spark"), "state": tmp_path / "state"}
    submitter = Submitter(broker.address, settings["prefix"], partitions=1)
    trigger = tmp_path / "trigger"
    faulty = sys.executable, "-P", ROOT / "tests/chaos/faulty_worker.py", "inside_transaction", trigger

    with start_spark(tmp_path, settings) as spark:
        with Worker(tmp_path / "a.log", faulty, **settings) as victim:
            submitter.submit("site", [web / "1"], delay=0)
            until(lambda: last_counts(spark), lambda: spark.log, 300)
            trigger.write_text("pages")
            submitter.submit("site", [web / ""])
            assert victim.wait() == -9
        with Worker(tmp_path / "b.log", **settings), Client(broker.address, settings["prefix"]) as client:
            pages = list(client.job("site").pages())
            assert len(pages) == PAGES
            # Spark has read everything once it has counted a page that is written after all the others.
            submitter.submit("tail", [web / "0"])
            until(lambda: any(row["job"] == "tail" for row in last_counts(spark)), lambda: spark.log)
        found, missing, _ = last_counts(spark)

    uncommitted = uncommitted_count(broker, submitter.cluster.names.pages) - 1
    print(f"Spark counted {found['pages'] + missing['pages']} pages, of {uncommitted} records in the log")
    assert (found["status"], found["pages"], missing["status"], missing["pages"]) == (200, PAGES - 1, 404, 1)
    assert found["bytes"] == sum(each.body_bytes for each in pages) and found["latest"]
    assert uncommitted > PAGES
