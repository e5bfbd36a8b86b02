"""Kafka Connect sinks `documents` with its deletions, by the files in examples/kafka_connect."""

import json
import os
import subprocess

from crawlstream.local.node import free_ports
from crawlstream.local.runtime import find_runtime
from tests.integrations import tools
from tests.integrations.aborted import write_aborted
from tests.support.processes import ROOT, Process, until

EXAMPLE = ROOT / "examples" / "kafka_connect"


def start_connect(nightly):
    folder = nightly.folder
    [port] = free_ports(1)
    worker = (EXAMPLE / "worker.properties").read_text()
    worker = worker.replace("127.0.0.1:9092", nightly.settings["brokers"]).replace(":8083", f":{port}")
    (folder / "worker.properties").write_text(worker)
    sink = (EXAMPLE / "documents-sink.properties").read_text()
    (folder / "sink.properties").write_text(sink.replace("crawl.", f"{nightly.settings['prefix']}."))
    classpath = os.pathsep.join(map(str, [folder, *tools.kafka_connect()]))
    compiler = tools.opensearch() / "bin" / "javac"  # the Java that runs Kafka may have none
    subprocess.run([compiler, "--release=17", "-cp", classpath, "-d", folder, EXAMPLE / "KeyedLine.java"], check=True)
    main = "org.apache.kafka.connect.cli.ConnectStandalone"
    command = [find_runtime().java, "-cp", classpath, main, "worker.properties", "sink.properties"]
    return Process(command, folder / "connect.log")


def test_a_sink_gets_documents_and_their_deletions(nightly):
    def sunk():
        assert connect.alive, connect.log[-3000:]
        path = nightly.folder / "documents.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return {line["key"]: line["document"] for line in map(json.loads, lines)}

    def documents():
        return {f"docs/{each['url']}": each for each in nightly.export("documents")}

    nightly.crawl()
    write_aborted(nightly, "documents", "docs/http://aborted.test/", {"url": "http://aborted.test/"})
    with start_connect(nightly) as connect:
        expected = documents()
        until(lambda: sunk() == expected, lambda: (sunk(), connect.log[-3000:]))
        nightly.web.articles["tides"][0] = "High at midnight."
        del nightly.web.articles["knots"]
        nightly.crawl()
        expected = documents() | {f"docs/{nightly.web / 'knots'}": None}
        until(lambda: sunk() == expected, lambda: (sunk(), connect.log[-3000:]))
    assert len(expected) == 4 and "midnight" in expected[f"docs/{nightly.web / 'tides'}"]["markdown"]
