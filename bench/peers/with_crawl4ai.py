"""with_crawl4ai.py SEEDS OUTPUT DELAY SCOPE: just the seeds, with no browser, and with the pruning content filter."""

import asyncio
import json
import os
import sys
from pathlib import Path

# Both are read on import. Without the first, LiteLLM downloads a price list.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["CRAWL4_AI_BASE_DIRECTORY"] = str(Path.cwd())

from crawl4ai import AsyncWebCrawler, CacheMode, CrawlerRunConfig, DefaultMarkdownGenerator, PruningContentFilter
from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy

seeds, output, _, _ = sys.argv[1:]
CONFIG = CrawlerRunConfig(
    cache_mode=CacheMode.BYPASS,
    markdown_generator=DefaultMarkdownGenerator(content_filter=PruningContentFilter()),
    verbose=False,
)


async def fetch_each(crawler, urls, file):
    for url in urls:
        result = await crawler.arun(url, CONFIG)
        record = {
            "url": url,
            "status": result.status_code or 0,
            "title": (result.metadata or {}).get("title"),
            "markdown": result.markdown and result.markdown.fit_markdown,
            "links": [link["href"] for links in result.links.values() for link in links],
        }
        print(json.dumps(record), file=file)


async def main(file):
    urls = iter(Path(seeds).read_text().split())
    # Not `arun_many`, which sleeps between requests and polls meanwhile.
    async with AsyncWebCrawler(crawler_strategy=AsyncHTTPCrawlerStrategy()) as crawler:
        await asyncio.gather(*(fetch_each(crawler, urls, file) for _ in range(4)))


with open(output, "w") as file:
    asyncio.run(main(file))
