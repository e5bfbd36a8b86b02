import gzip
import re
import resource
from pathlib import Path

import pytest

from tests.support.jobs import Submitter, new_name
from tests.support.processes import Worker
from tests.support.sites import Reply, page, text
from tests.support.topics import Tail


def endless(request):
    def pieces():
        yield b"HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n\r\n"
        while True:
            yield bytes(2**20)

    return Reply(raw=pieces())


@pytest.mark.slow
def test_a_capped_worker_cuts_whatever_is_too_large_and_serves_other_hosts(broker, site, tmp_path):
    """Together these sites would send several times the cap."""
    bomb = Reply(gzip.compress(bytes(2**24)) * 64, headers={"Content-Encoding": "gzip"})
    floods = [site({"/0": endless, "/1": endless, "/2": bomb, "/3": bomb}) for _ in range(40)]
    odd = site({"/links": page(*(f"//b.test/{n}" for n in range(120_000))), "/nested": Reply("<div>" * 500_000)})
    odd.routes["/robots.txt"] = text("Sitemap: /map\n" + "# padding\n" * 200_000)
    odd.routes["/map"] = text(gzip.compress(b"<urlset>" + b" " * 2**24) * 16, "application/gzip")
    calm = site({f"/{n}": page(f"/{n + 1}") for n in range(20)})
    seeds = [calm / "0", odd / "links", odd / "nested", *(each / str(n) for each in floods for n in range(4))]

    prefix = new_name("capped")
    submitter = Submitter(broker.address, prefix, partitions=2)
    with Worker(tmp_path / "worker.log", brokers=broker.address, prefix=prefix) as worker:
        resource.prlimit(worker.wait_ready().popen.pid, resource.RLIMIT_DATA, (1536 * 2**20,) * 2)
        submitter.submit("job", seeds, delay=0, keep="text,links", sitemaps=True)
        with Tail({"bootstrap.servers": broker.address}, prefix) as tail:
            assert tail.wait_for("job", timeout=200), worker.log
        peak = int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{worker.popen.pid}/status").read_text())[1])
    result = tail.of("job")
    assert peak < 2**20 and "WARNING" not in worker.log and "ERROR" not in worker.log, worker.log
    assert len(result.pages) == 21 + 2 + 160 and result.reasons == [(odd / "map", "bad_sitemap")]
    cut = [found for found in result.pages if found["body_bytes"] == 10 * 2**20]
    assert len(cut) == 160 and all("body" in found["truncated"] for found in cut)
    assert "links" in result.page(odd / "links")["truncated"] and result.page(odd / "nested")["status"] == 200
