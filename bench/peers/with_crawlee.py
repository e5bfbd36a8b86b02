"""with_crawlee.py SEEDS OUTPUT DELAY SCOPE, with its queue in memory and a fixed concurrency. It has no delay."""

import json
import sys
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient

seeds, output, _, _ = sys.argv[1:]


async def crawl(file):
    async def handle(context):
        url, page = context.request.url, context.selector
        body = (await context.http_response.read()).decode(errors="replace")
        print(
            json.dumps({"url": url, "status": 200, "title": page.xpath("//title/text()").get(), "body": body}),
            file=file,
        )
        home = "{}://{}/".format(*urlsplit(url))
        links = {urljoin(url, href) for href in {href.partition("#")[0] for href in page.xpath("//a/@href").getall()}}
        await context.add_requests([link for link in links if link.startswith(home)])

    crawler = ParselCrawler(
        request_handler=handle,
        concurrency_settings=ConcurrencySettings(min_concurrency=100, desired_concurrency=100, max_concurrency=100),
        http_client=ImpitHttpClient(verify=False),
        max_request_retries=0,
        respect_robots_txt_file=True,
        storage_client=MemoryStorageClient(),
        use_session_pool=False,
    )
    await crawler.run(Path(seeds).read_text().split())


with open(output, "w") as file:
    uvloop.run(crawl(file))
