"""The plugins of test_crawled.py. A URL's last segment says what they do with it."""

import asyncio
import sys
import time
from pathlib import Path

import httpx


def misbehave(url, stage):
    if url.endswith(f"/{stage}-exit"):
        sys.exit(3)
    if url.endswith(f"/{stage}-sleep"):
        time.sleep(1e9)
    while url.endswith(f"/{stage}-spin"):
        pass


class Plain:
    def filter_url(self, candidate):
        with Path("judged").open("a") as file:
            print(candidate.job, candidate.url, file=file)
        misbehave(candidate.url, "filter")
        return not candidate.url.endswith("/no") or Path(f"{candidate.job}.lenient").exists()

    def process_page(self, page):
        misbehave(page.url, "page")
        if page.url.endswith("/once") and not (mark := Path(f"{page.job}.failed")).exists():
            mark.touch()
            raise KeyError("once")
        if page.url.endswith("/huge"):
            page.errors = ["x" * 2_000_000]


class Async:
    async def score_url(self, candidate):
        while candidate.url.endswith("/held") and not Path(f"{candidate.job}.go").exists():
            await asyncio.sleep(0.02)

    async def fetch(self, request, send):
        misbehave(str(request.url), "fetch")
        return httpx.Response(200, html="<title>Kept</title>") if request.url.path == "/kept" else await send(request)
