"""pywb replays a page that answered 304 with the content that it had."""

import contextlib
import os
import re
import time

import httpx

from crawlstream.local.node import free_ports
from tests.export.samples import warc_records
from tests.integrations import tools
from tests.support.processes import ROOT, Process, until


def test_revisits_are_replayed_from_the_same_file_or_an_earlier_one(nightly):
    web = nightly.web
    folder = nightly.folder
    nightly.crawl("-o", "first.warc.gz")
    time.sleep(1)  # pywb tells captures apart by the second
    web.articles["tides"][0] = "High at midnight."
    nightly.crawl("-o", "second.warc.gz")
    time.sleep(1)
    nightly.crawl("-o", "third.warc.gz")
    nightly.command("export", "-o", folder / "all.warc.gz")

    for names in ["all.warc.gz"], ["first.warc.gz", "second.warc.gz", "third.warc.gz"]:
        paths = [folder / name for name in names]
        records = [fields for path in paths for fields, _, _ in warc_records(path)]
        revisits = [fields for fields in records if fields["WARC-Type"] == "revisit"]
        assert len(revisits) == 7
        with replaying(paths, folder / f"replay-{len(names)}") as collection:
            for revisit in revisits:
                url = revisit["WARC-Target-URI"]
                moment = re.sub(r"\D", "", revisit["WARC-Date"])[:14]
                answer = httpx.get(f"{collection}/{moment}id_/{url}", timeout=30)
                assert (answer.status_code, answer.headers["content-type"]) == (200, "text/html"), answer.text
                assert answer.text == httpx.get(url).text


@contextlib.contextmanager
def replaying(paths, folder):
    [port] = free_ports(1)
    variables = {"PATH": f"{tools.pywb()}{os.pathsep}{os.environ['PATH']}", "PORT": str(port)}
    collection = f"http://127.0.0.1:{port}/site"

    def is_ready():
        assert server.alive, server.log
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{collection}/").is_success

    with Process([ROOT / "examples/replay.sh", *paths], folder / "log", variables=variables) as server:
        until(is_ready, lambda: server.log)
        yield collection
