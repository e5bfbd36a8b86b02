"""An OpenSearch index stays right by `chunks_added` and `chunks_removed` alone, across a kill of the example."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from crawlstream.local.node import free_ports
from tests.integrations import tools
from tests.integrations.aborted import write_aborted
from tests.support.processes import ROOT, Process, until


@pytest.fixture
def opensearch():
    """Its URL. It must not run as root, so root runs it as `nobody`, from a copy that this user can read."""
    port, transport_port = free_ports(2)
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": transport_port,
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(tools.opensearch(), folder, symlinks=True, dirs_exist_ok=True)
        if user:
            subprocess.run(["chown", "-hR", user, folder], check=True)
        command = [folder / "libexec/opensearch/bin/opensearch", *(f"-E{k}={v}" for k, v in settings.items())]
        variables = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(folder / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m",
            "OPENSEARCH_TMPDIR": name,
        }
        log = folder / "output.log"
        url = f"http://127.0.0.1:{port}"

        def is_ready():
            assert server.poll() is None, log.read_text()
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(f"{url}/_cluster/health").is_success

        with log.open("wb") as output:
            server = subprocess.Popen(command, env=variables, cwd=folder, user=user, stdout=output, stderr=output)
        try:
            until(is_ready, log.read_text, 240)
            yield url
        finally:
            server.kill()
            server.wait()


def test_the_index_follows_the_changes(nightly, opensearch):
    index = f"{opensearch}/docs"

    def found(word):
        answer = httpx.get(f"{index}/_search", params={"q": f"text:{word}", "size": 100}, timeout=30).json()
        hits = answer.get("hits", {}).get("hits", [])
        return sorted((hit["_source"]["url"], hit["_source"]["text"]) for hit in hits)

    def follow_until_right():
        expected = nightly.chunks()
        command = [sys.executable, ROOT / "examples/opensearch_index.py", "docs", index]
        with Process(command, nightly.folder / "example.log", **nightly.settings) as example:
            until(lambda: found("harbour") == expected, lambda: example.log)

    nightly.crawl()
    chunk = {"id": "aborted", "headings": [], "text": "harbour"}
    write_aborted(nightly, "changes", None, {"job": "docs", "url": "", "chunks_added": [chunk], "chunks_removed": []})
    follow_until_right()
    assert found("noon") and found("bowline")

    nightly.web.articles["tides"][0] = "High at midnight."
    del nightly.web.articles["knots"]
    nightly.crawl()
    follow_until_right()
    assert found("midnight") and not found("noon") and not found("bowline")
