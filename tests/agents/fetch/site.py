"""A server that sends exactly the bytes that it is told to."""

import asyncio
import socket
import struct
from contextlib import suppress


def response(body=b"page", *fields, status=200):
    return head(*fields, b"Content-Length: %d" % len(body), status=status) + body


def head(*fields, status=200):
    return b"\r\n".join([b"HTTP/1.1 %d X" % status, *fields, b"", b""])


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def closing(data):
    async def reply(writer):
        writer.write(data)
        writer.close()

    return reply


def endless(start, block):
    async def reply(writer):
        writer.write(start)
        while not writer.is_closing():
            writer.write(block)
            await writer.drain()
            await asyncio.sleep(0)

    return reply


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


class Site:
    """Answers requests with `replies` in turn, repeating the last. Each is bytes, or a coroutine given the writer."""

    def __init__(self, replies, tls):
        self.requests = []
        self.connections = 0
        self.writers = []  # of the open connections
        self._replies = replies or (response(),)
        self._tls = tls
        self.tasks = set()

    async def start(self, address, port):
        self._server = await asyncio.start_server(self._accept, address, port, ssl=self._tls, backlog=1024)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = self.url_for(f"[{address}]" if ":" in address else address)

    def url_for(self, host):
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}/"

    async def stop(self):
        self._server.close()
        for writer in self.writers:
            writer.transport.abort()
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        self.connections += 1
        self.writers.append(writer)
        self.tasks.add(asyncio.create_task(self._answer(reader, writer)))

    async def _answer(self, reader, writer):
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                while not writer.is_closing():
                    self.requests.append(await reader.readuntil(b"\r\n\r\n"))
                    reply = self._replies[min(len(self.requests), len(self._replies)) - 1]
                    if isinstance(reply, bytes):
                        writer.write(reply)
                    else:
                        await reply(writer)
        finally:
            writer.close()
            with suppress(OSError):
                await writer.wait_closed()
            self.writers.remove(writer)
