"""The renderer's speed and memory, without Kafka: python -m bench.render"""

import contextlib
import time
import timeit

import psutil

from crawlstream.agents.fetch.browser.app_shell import classify_page
from tests.agents.fetch.browser.harness import RenderHarness, said, script, scripted
from tests.support.sites import Site, text

PAGES = 100
ASSETS = {"/app.js": script("fetch('/data').then(r => r.text()).then(say)"), "/data": text("data")}
SHELL = scripted("", "<script defer src=/app.js></script>")
ARTICLE = b"<script src=/a.js></script>" + b"<div><p>Some words, and <a href=/a>a link</a> among them.</p></div>" * 750


def mebibytes():
    """Of the browser and the driver. Shared memory counts once."""
    total = 0
    for child in psutil.Process().children(True):
        with contextlib.suppress(psutil.Error):
            total += child.memory_full_info().pss
    return total >> 20


def main():
    with RenderHarness() as harness, Site(lambda request: ASSETS.get(request.target, SHELL)) as web:
        for name in ("first page", "one page"):
            started = time.monotonic()
            harness.render(web / "", job=b"job")
            print(f"{name}: {time.monotonic() - started:.2f} s")
        print(f"no tab open: {mebibytes()} MiB")
        started, most = time.monotonic(), 0
        for number, page in enumerate([harness.begin(web / str(n), job=b"job") for n in range(PAGES)]):
            assert said(page.result()) == ["data"]
            most = most if number % 10 else max(most, mebibytes())
        print(f"4 tabs: {PAGES / (time.monotonic() - started):.1f} pages a second, {most} MiB")
    seconds = min(timeit.repeat(lambda: classify_page(ARTICLE, thorough=False), number=20, repeat=20)) / 20
    print(f"auto's look at a full page of {len(ARTICLE) // 1000} kB: {seconds * 1000:.2f} ms")


if __name__ == "__main__":
    main()
