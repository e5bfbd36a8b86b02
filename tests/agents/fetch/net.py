"""The servers and fetchers of one test, and the checks that it left nothing behind."""

import asyncio
import socket
import time
from contextlib import AsyncExitStack
from ipaddress import ip_network

import pytest
import uvloop

from crawlstream.agents.fetch.fetcher import Fetcher, FetchOptions
from crawlstream.schemas.http import FetchError, Request
from tests.agents.fetch.nameserver import NameServer
from tests.agents.fetch.site import Site


class Gate:
    """Logs its calls. `waiting` is awaited at each wait."""

    def __init__(self, waiting=None):
        self.calls = []
        self._waiting = waiting

    async def wait(self):
        self.calls.append("wait")
        if self._waiting is not None:
            await self._waiting()

    def answered(self):
        self.calls.append("answered")


def options(**changes):
    return FetchOptions(**{"user_agent": "tester/1", "timeout": 60, "max_body": 10 << 20} | changes)


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.001)


async def turns(count=10):
    for _ in range(count):
        await asyncio.sleep(0)


class Net:
    """Fetchers may reach 127.0.0.1 alone, and ask no name server but `dns`."""

    new_loop = staticmethod(uvloop.new_event_loop)

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        self._fetchers = []
        self._errors = []
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, context: self._errors.append(context))
        transport, self.dns = await loop.create_datagram_endpoint(NameServer, local_addr=("127.0.0.1", 0))
        self._stack.callback(transport.close)
        self.configure()
        return self

    async def __aexit__(self, kind, error, traceback):
        await self._stack.aclose()
        await turns()
        if kind is None:
            assert self._errors == []
            assert [fetcher.bytes_in_flight for fetcher in self._fetchers if fetcher.bytes_in_flight] == []
            assert asyncio.all_tasks() == {asyncio.current_task()}

    def configure(self, allow=("127.0.0.1/32",), **keywords):
        """Use a new fetcher from here on."""
        self.fetcher = Fetcher([ip_network(text) for text in allow], nameservers=[self.dns.address], **keywords)
        self._fetchers.append(self.fetcher)
        self._stack.push_async_callback(self.fetcher.aclose)

    async def serve(self, *replies, address="127.0.0.1", port=0, tls=None):
        site = Site(replies, tls)
        await site.start(address, port)
        self._stack.push_async_callback(site.stop)
        return site

    def reserve(self, address="127.0.0.1", port=0):
        """A socket that refuses connections, and keeps anyone else from its port."""
        sock = self._stack.enter_context(socket.socket())
        sock.bind((address, port))
        return sock

    def black_hole(self, address="127.0.0.1", port=0):
        """A socket to which no connection is ever made or refused: its backlog is full."""
        sock = self.reserve(address, port)
        sock.listen(0)
        self._stack.enter_context(socket.create_connection(sock.getsockname()))
        return sock

    async def fetch(self, url, gate=None, cookie=None, **changes):
        request = Request(url, headers=(("Cookie", cookie),) if cookie else ())
        response = await self.fetcher.fetch(request, options(**changes), gate or Gate())
        response.release()
        return response

    async def failure(self, url, gate=None, **changes):
        with pytest.raises(FetchError) as caught:
            await self.fetch(url, gate, **changes)
        return caught.value
