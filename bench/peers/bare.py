"""bare.py SEEDS OUTPUT DELAY SCOPE: aiohttp and selectolax in a loop, with no robots.txt, delay or durability."""

import asyncio
import sys
from pathlib import Path

import aiohttp
import can_ada
import orjson
import uvloop
from selectolax.lexbor import LexborHTMLParser

seeds, output, _, _ = sys.argv[1:]


async def crawl(session, seed, file):
    home, seen, queue = seed[: seed.index("/", 8) + 1], {seed}, asyncio.Queue()
    queue.put_nowait(seed)

    async def work():
        while url := await queue.get():
            async with session.get(url) as response:
                body = (await response.read()).decode(errors="replace")
            page, base = LexborHTMLParser(body), can_ada.parse(url)
            title = (title := page.css_first("title")) and title.text()
            file.write(orjson.dumps({"url": url, "status": response.status, "title": title, "body": body}) + b"\n")
            for href in {(link.attrs["href"] or "").partition("#")[0] for link in page.css("a[href]")}:
                try:
                    link = (base + href).href if href else url
                except ValueError:
                    continue
                if link not in seen and link.startswith(home):
                    seen.add(link)
                    queue.put_nowait(link)
            queue.task_done()

    workers = [asyncio.create_task(work()) for _ in range(4)]
    done, _ = await asyncio.wait([asyncio.create_task(queue.join()), *workers], return_when=asyncio.FIRST_COMPLETED)
    done.pop().result()


async def main(file):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(crawl(session, seed, file) for seed in Path(seeds).read_text().split()))


with open(output, "wb") as file:
    uvloop.run(main(file))
