"""Fetches the URLs in its arguments all at once, with little memory or few files to spare. Prints how each ended."""

import argparse
import asyncio
import json
import resource
from ipaddress import ip_network

import psutil
import uvloop

from crawlstream.agents.fetch.fetcher import Fetcher, FetchOptions
from crawlstream.agents.fetch.gate import OpenGate
from crawlstream.schemas.http import FetchError, Request


async def main(args):
    fetcher = Fetcher([ip_network("127.0.0.0/8")], nameservers=[args.nameserver], budget=args.budget)
    options = FetchOptions("tester/1", timeout=120, max_body=args.max_body)
    process = psutil.Process()
    if args.spare_memory:
        resource.setrlimit(resource.RLIMIT_DATA, (process.memory_info().data + args.spare_memory,) * 2)
    if args.spare_files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (process.num_fds() + args.spare_files,) * 2)

    async def fetch(url):
        try:
            response = await fetcher.fetch(Request(url), options, OpenGate())
        except FetchError as error:
            return str(error)
        await asyncio.sleep(0.001)  # as a parser's queue would keep it
        response.release()
        return f"{len(response.body)} {'cut' if response.cut else 'whole'}"

    print(json.dumps(await asyncio.gather(*map(fetch, args.urls))))
    await fetcher.aclose()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("urls", nargs="+")
    parser.add_argument("--nameserver", required=True)
    for name in ("--budget", "--max-body", "--spare-memory", "--spare-files"):
        parser.add_argument(name, type=int)
    uvloop.run(main(parser.parse_args()))
