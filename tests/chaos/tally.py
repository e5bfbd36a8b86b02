"""A processor whose every output depends on all the pages before it, so that one lost or doubled page shows."""

import asyncio
import os
import zlib

from crawlstream.processors import processor

FED_JOB = "fed"


@processor("tally", reads="pages", writes=["tally"])
async def tally(page, context):
    checksum = zlib.crc32(page.url.encode())
    count = context.state.get("count", 0) + 1
    context.state["count"] = count
    await asyncio.sleep(0.001 * (checksum % 3))  # so that commits fall in the middle of calls
    context.state["chain"] = zlib.crc32(page.id.encode(), context.state.get("chain", 0))
    context.emit("tally", key=page.url, value=[page.id, count, context.state["chain"]])
    context.state.set(f"recent/{page.id}", True, ttl=2)
    if page.job != FED_JOB and checksum % 5 == 0:
        context.submit(f"{os.environ['CRAWLSTREAM_FED_SITE']}/{page.id}", job=FED_JOB)
    if checksum % 7 == 0:
        raise RuntimeError(page.id)
