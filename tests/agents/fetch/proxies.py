"""Debian's proxies. Each connects from an address of its own, so a site can tell them apart."""

import asyncio
import contextlib
import itertools
import socket
import ssl

import trustme

from crawlstream.schemas.proxies import proxy_address
from tests.agents.fetch.site import response
from tests.infra.tools import find_tool
from tests.support.processes import Process, until

AUTHORITY = trustme.CA()
_numbers = itertools.count(1)


class Proxy:
    """`scheme` is http for tinyproxy, which takes `settings`, or socks5 for microsocks."""

    def __init__(self, folder, scheme, login=None, settings=(), address="127.0.0.1"):
        number = next(_numbers)
        self.source, self.scheme, self.login = f"127.1.{number // 250}.{1 + number % 250}", scheme, login
        with socket.create_server((address, 0)) as spare:
            self.address, self.port = spare.getsockname()
        self._log = folder / f"proxy-{number}.log"
        self.url = f"{scheme}://{f'{login}@' if login else ''}{address}:{self.port}"
        self.at = proxy_address(self.url)
        user, _, password = (login or "").partition(":")
        if scheme == "socks5":
            self._command = [find_tool("microsocks"), "-i", address, "-p", self.port, "-b", self.source]
            self._command += ["-u", user, "-P", password] if login else []
            return
        refused, config = folder / "refused", folder / f"proxy-{number}.conf"
        refused.write_text("invalid$\n^refused\n")  # so that no name server is asked
        lines = [f"Listen {address}", f"Port {self.port}", f"Bind {self.source}", f'Filter "{refused}"', *settings]
        config.write_text("\n".join([*lines, *([f"BasicAuth {user} {password}"] if login else []), "Timeout 60\n"]))
        self._command = [find_tool("tinyproxy"), "-d", "-c", config]

    def __enter__(self):
        self._process = Process(self._command, self._log)
        until(self._listens, lambda: self._process.log)
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._process.kill()

    def _listens(self):
        assert self._process.alive, self._process.log
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection((self.address, self.port)):
            return True


async def tell_source(writer):
    """A site's reply: the address that the request came from."""
    writer.write(response(writer.get_extra_info("peername")[0].encode()))


def tls_for(name="127.0.0.1", authority=AUTHORITY):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    return context


@contextlib.asynccontextmanager
async def serving(handle, tls=None):
    """Gives the port of a server that runs `handle(reader, writer)` for each connection."""
    tasks = []

    async def run(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            await handle(reader, writer)

    def accept(reader, writer):
        tasks.append(asyncio.create_task(run(reader, writer)))

    server = await asyncio.start_server(accept, "127.0.0.1", 0, ssl=tls)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def pass_on(reader, writer, port, first=b"", lag=0):
    """Joins a connection to `port`. What comes back is `lag` seconds late."""

    async def copy(source, sink, lag):
        with contextlib.closing(sink):
            while data := await source.read(65536):
                await asyncio.sleep(lag)
                sink.write(data)
                await sink.drain()

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    far_writer.write(first)
    await asyncio.gather(copy(reader, far_writer, 0), copy(far_reader, writer, lag), return_exceptions=True)
