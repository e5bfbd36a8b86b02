"""with_scrapy.py SEEDS OUTPUT DELAY SCOPE, with the settings that Scrapy's guide to broad crawls advises.

With SCRAPY_FIFO set it has the ordinary priority queue in breadth-first order and 1,000 requests at once, since the
queue that the guide advises looks at every host for each request.
"""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import CrawlerProcess

seeds, output, delay, scope = sys.argv[1:]
FIFO = {
    "CONCURRENT_REQUESTS": 1000,
    "DEPTH_PRIORITY": 1,
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
}


class Spider(scrapy.Spider):
    name = "bench"
    start_urls = Path(seeds).read_text().split()

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        yield {
            "url": response.url,
            "status": 200,
            "title": response.xpath("//title/text()").get(),
            "body": response.text,
        }
        home = "http" if scope == "any" else "{}://{}/".format(*urlsplit(response.url))
        for href in dict.fromkeys(href.partition("#")[0] for href in response.xpath("//a/@href").getall()):
            if href and (url := response.urljoin(href)).startswith(home):
                yield scrapy.Request(url)

    async def start(self):
        for url in self.start_urls:
            yield scrapy.Request(url)


crawler = CrawlerProcess(
    {
        "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
        "CONCURRENT_REQUESTS": 100,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
        "COOKIES_ENABLED": False,
        "DOWNLOAD_DELAY": float(delay),
        "FEEDS": {output: {"format": "jsonlines", "encoding": "utf-8"}},
        "LOG_LEVEL": "INFO",
        "RANDOMIZE_DOWNLOAD_DELAY": False,
        "REACTOR_THREADPOOL_MAXSIZE": 20,
        "RETRY_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
        "TELNETCONSOLE_ENABLED": False,
    }
    | (FIFO if os.environ.get("SCRAPY_FIFO") else {})
)
crawler.crawl(Spider)
crawler.start()
