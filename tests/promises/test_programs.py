"""A release's examples, and the code, job files, routes and metrics in its manual, on one of today's workers.

Nothing in them is changed but the addresses of the broker and of the sites.
"""

import asyncio
import contextlib
import json
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from crawlstream.agents.fetch.fetcher import Fetcher
from tests.promises.releases import TODAY
from tests.support.commands import Commands
from tests.support.jobs import new_name
from tests.support.processes import Process, Worker
from tests.support.redis import RedisServer
from tests.support.sites import ALLOWED, page, text
from tests.support.topics import OUTPUTS, Tail

# What each block of Python in a release's manual prints.
PRINTED = {
    "docs/plugins.md#1": "",
    "docs/python.md#1": "200 /\n200 /about\nfinished\n",
    "docs/python.md#2": "3 pages, 1 with an error\n[0, 2]\n",
    "docs/python.md#3": "['A page', 'A page']\n2 0\n",
    "docs/python.md#4": "[1, 2]\n",
    "docs/seeds.md#1": "http://shop.test/ {'sku': '7'}\n",
}


@pytest.fixture(scope="module")
def cluster(broker, release, tmp_path_factory):
    """A worker with a prefix of its own for each release, since the manuals name their jobs."""
    folder = tmp_path_factory.mktemp("programs")
    settings = {"brokers": broker.address, "prefix": new_name("programs")}
    with (
        RedisServer(folder) as redis,
        Worker(folder / "worker.log", state=folder, partitions=2, redis_url=redis.url, **settings) as worker,
    ):
        worker.wait_ready()
        yield SimpleNamespace(settings=settings, command=Commands(**settings), url=f"http://127.0.0.1:{worker.port}")
        assert worker.alive and "Traceback" not in worker.log, worker.log


def test_the_examples(release, cluster, site, tmp_path):
    examples = release.folder / "examples"
    web = site({"/": page("a", "gone", "secret"), "/a": page("/"), "/robots.txt": text("User-agent: *\nDisallow: /s")})
    pages = [f"200 {web / ''}", f"200 {web / 'a'}", f"404 {web / 'gone'}"]
    used = set()

    def start(example, *arguments):
        used.add(example)
        command = [sys.executable, examples / example, *arguments]
        log_file = tmp_path / f"{new_name('example')}.log"
        return stack.enter_context(Process(command, log_file, None, TODAY.variables, partitions=2, **cluster.settings))

    def query(name):
        process = start("query.py", examples / name)
        assert process.wait() == 0, process.log
        return [json.loads(line) for line in process.log.replace(web.origin, "").splitlines()]

    with contextlib.ExitStack() as stack:
        faust = start("pages_per_domain.py", "worker", "--without-web")
        plain = start("plain_consumer.py")
        client = start("with_client.py", web / "")
        assert client.wait() == 0, client.log
        *printed, missed, summary = client.log.splitlines()
        job = summary.partition(":")[0]
        assert sorted(" ".join(line.split()[:2]) for line in printed) == pages
        assert missed == f"robots_disallowed {web / 'secret'!r}"
        assert summary == f"{job}: finished, 3 pages, 1 unfetched"

        for line in pages:
            plain.wait_for(re.escape(f"{job} {line}\n"))
        plain.signal(signal.SIGINT)
        assert plain.wait() == 0, plain.log
        faust.wait_for(re.escape(f"{web.address}: 3"))

        for topic in ("pages", "links", "unfetched"):
            cluster.command("export", "--job", job, "--topic", topic, "-o", tmp_path / f"{topic}.parquet")
        assert query("broken_links.sql") == [{"url": "/gone", "problem": "HTTP 404", "linked_from": ["/"]}]
        assert query("link_graph.sql") == [
            {"url": "/", "depth": 0, "links_in": 1, "links_to": ["/a"]},
            {"url": "/a", "depth": 1, "links_in": 1, "links_to": ["/"]},
        ]

        shop = start("shop/serve.py", 0).wait_for(r"The shop is at (\S+)\n")[1]
        fields = TODAY.run("try", f"{shop}product/1", "--config", examples / "shop/job.toml", "--fields", cwd=tmp_path)
        assert json.loads(fields) == json.loads(release.code_blocks("json")["docs/tutorial.md#1"])
    assert used == {str(path.relative_to(examples)) for path in examples.rglob("*.py")}

    # A consumer that checks each record against the release's JSON Schema accepts today's records.
    with Tail({"bootstrap.servers": cluster.settings["brokers"]}, cluster.settings["prefix"]) as tail:
        assert tail.wait_for(job)
    for topic in OUTPUTS:
        records = getattr(tail.of(job), topic)
        assert records
        for record in records:
            jsonschema.validate(record, json.loads(release.read(f"schemas/json/{topic}.schema.json")))


def test_the_python_in_the_manual(release, cluster, site, tmp_path):
    routes = {"/": page("about"), "/about": page("/", "/about"), "/item/0": page(), "/item/2": page()}
    (tmp_path / "seeds.csv").write_text("url,sku\nhttp://shop.test/,7\n")
    blocks = release.code_blocks("python")

    def run(code, web):
        code = code.replace("127.0.0.1:9092", cluster.settings["brokers"]).replace("https://example.com", web.origin)
        return TODAY.python("-c", code, cwd=tmp_path, **cluster.settings).replace(web.origin, "")

    with ThreadPoolExecutor(len(blocks)) as pool:
        printed = list(pool.map(run, blocks.values(), [site(routes) for _ in blocks]))
    assert dict(zip(blocks, printed, strict=True)) == {name: PRINTED[name] for name in blocks}
    assert "docs/python.md#1" in blocks


def test_the_plugin_in_the_manual(release, site, tmp_path):
    (tmp_path / "shop.py").write_text(release.code_blocks("python")["docs/plugins.md#1"])
    web = site({"/product/1": page("/cart", "/product/2")})
    arguments = ["try", web / "product/1", "--plugins", "shop:Shop", "--allow-networks", ALLOWED]
    record = json.loads(TODAY.run(*arguments, cwd=tmp_path))
    assert record["fields"] == {"words": len(record["text"].split())}
    assert web.log[-1].headers["x-currency"] == "EUR"


def test_the_httpx_transport_in_the_manual(release, site):
    web = site({"/": page()})
    expression = re.search(r"`(httpx\.AsyncClient\(.*?\))`", release.read("docs/http.md"))[1]

    async def get():
        async with eval(expression, {"httpx": httpx, "Fetcher": Fetcher}) as client:
            await client.get(web / "")

    with pytest.raises(httpx.TransportError, match="not a public address"):
        asyncio.run(get())
    assert not web.log


def test_the_job_files_in_the_manual(release, cluster, tmp_path):
    """With no seeds `submit` only defines the job, so nothing is fetched."""
    job_files = [code for code in release.code_blocks("toml").values() if not code.startswith("[project")]
    assert job_files
    for code in job_files:
        (tmp_path / "job.toml").write_text(code)
        job = new_name("job")
        cluster.command("submit", "--config", tmp_path / "job.toml", "--job", job)
        assert cluster.command.json("status", job)["job"] == job


def test_the_routes_in_the_manual(release, cluster):
    manual = "\n".join(release.manual().values())
    paths = set(re.findall(r"[` ](/api/\w+|/healthz|/readyz|/metrics)`", manual))
    posted = set(re.findall(r"/api/\w+", " ".join(re.findall(r"(?m)^\| `POST [^|]*", manual))))
    assert paths > posted >= {"/api/pause", "/api/unblock"}

    # An empty order is refused as a bad request. A route that has gone would give 404 or 405.
    with httpx.Client(base_url=cluster.url, timeout=60, trust_env=False) as client:
        statuses = {path: client.get(path).status_code for path in paths - posted}
        statuses |= {path: client.post(path, json={}).status_code for path in posted}
    assert statuses == {path: 400 if path in posted else 200 for path in paths}


def documented_metrics(release):
    """The rows of the metrics' tables, as a metric's kind, its name, its label and the label's values."""
    section = release.read("docs/telemetry.md").partition("## Metrics")[2].partition("\n## ")[0]
    for kind, has_labels, table in re.findall(r"\| (Counter|Gauge|Histogram) \|( Labels)?.*\n((?:\|.*\n)+)", section):
        for row in table.splitlines()[1:]:
            names, labels = row.split("|")[1:3]
            label, *values = re.findall(r"`(\w+)`", labels if has_labels else "") or [None]
            for name in re.findall(r"`(\w+)`", names):
                yield kind.lower(), f"crawlstream_{name}", label, values


def test_the_metrics_in_the_manual(release, cluster):
    exposition = httpx.get(f"{cluster.url}/metrics", timeout=60, trust_env=False).text
    families = {family.name: family for family in text_string_to_metric_families(exposition)}
    documented = list(documented_metrics(release))
    assert {kind for kind, *_ in documented} == {"counter", "gauge", "histogram"}
    for kind, name, label, values in documented:
        family = families[name.removesuffix("_total")]
        assert family.type == kind, name
        if label:
            assert {sample.labels[label] for sample in family.samples} >= set(values), name
