"""with_trafilatura.py SEEDS OUTPUT DELAY SCOPE: Scrapy fetches just the seeds, and Trafilatura makes the Markdown."""

import sys
from contextlib import suppress
from pathlib import Path

import scrapy
import trafilatura
from scrapy.crawler import CrawlerProcess

seeds, output, _, _ = sys.argv[1:]


class Spider(scrapy.Spider):
    name = "bench"

    async def start(self):
        for url in Path(seeds).read_text().split():
            yield scrapy.Request(url)

    def parse(self, response):
        links = []
        for href in dict.fromkeys(response.xpath("//a/@href").getall()):
            with suppress(ValueError):
                links.append(response.urljoin(href))
        yield {
            "url": response.url,
            "status": response.status,
            "title": response.xpath("//title/text()").get(),
            "markdown": trafilatura.extract(response.text, url=response.url, output_format="markdown"),
            "links": links,
        }


crawler = CrawlerProcess(
    {
        "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
        "CONCURRENT_REQUESTS": 100,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
        "COOKIES_ENABLED": False,
        "DOWNLOAD_DELAY": 0,
        "FEEDS": {output: {"format": "jsonlines", "encoding": "utf-8"}},
        "LOG_LEVEL": "INFO",
        "METAREFRESH_ENABLED": False,  # a page's refresh could lead to a real host
        "REDIRECT_ENABLED": False,
        "RETRY_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
    }
)
crawler.crawl(Spider)
crawler.start()
