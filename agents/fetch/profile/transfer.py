"""One request in libcurl, with its callbacks turned into something that can be awaited."""

import asyncio
from collections.abc import Callable

from curl_cffi import AsyncCurl, Curl, CurlOpt
from curl_cffi.curl import CURL_WRITEFUNC_ERROR, CURLINFO_HEADER_OUT

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE
from crawlstream.agents.fetch.profile.relay import Relay
from crawlstream.agents.fetch.response.head import Head, HeadParser
from crawlstream.schemas.http import FetchError


class Transfer:
    """One libcurl handle on a Relay. The BodyReader reads from it as from a connection.

    Call `start` once `curl` is configured, and `close` in any case.
    """

    def __init__(self, multi: AsyncCurl, relay: Relay) -> None:
        self.curl = Curl()
        self.request_written = False  # libcurl has written the request, to the relay
        self.response_started = False
        self.done = False
        self.head: Head | None = None
        self.error: Exception | None = None
        self._multi = multi
        self._relay = relay
        self._parser = HeadParser()
        self._ends_at_close = False
        self._unread = bytearray()
        self._changed = asyncio.Event()
        self._result: asyncio.Future[None] | None = None

    def start(self, size: int) -> None:
        curl = self.curl
        curl.setopt(CurlOpt.HEADERFUNCTION, self._on_header)
        curl.setopt(CurlOpt.WRITEFUNCTION, self._on_body)
        curl.setopt(CurlOpt.DEBUGFUNCTION, self._on_trace)
        curl.setopt(CurlOpt.VERBOSE, 1)
        self._relay.begin(size, self._changed.set)
        self._result = self._multi.add_handle(curl)
        self._result.add_done_callback(self._on_done)

    def release(self) -> None:
        """Let the request go to the server, now."""
        self._relay.release()
        self.curl.setopt(CurlOpt.VERBOSE, 0)

    def close(self) -> None:
        if self._result is not None:
            self._multi.remove_handle(self.curl)
        self.curl.close()

    async def until(self, condition: Callable[[], object], deadline: Deadline) -> None:
        """Waits until `condition` holds or the transfer is done. Raises TimeoutError."""
        if not (condition() or self.done):
            async with asyncio.timeout(deadline.remaining()):
                while not (condition() or self.done):
                    self._changed.clear()
                    await self._changed.wait()

    async def read(self, size: int, deadline: Deadline) -> bytes:
        """The next bytes of the body, or none at its end. Raises TimeoutError."""
        if not self.done and deadline.remaining() <= 0:
            raise TimeoutError
        if not self._unread:
            self._relay.reader_ready.set()
            await self.until(lambda: self._unread, deadline)
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def pause(self) -> None:
        self._relay.reader_ready.clear()

    def _on_trace(self, kind: int, _: bytes) -> None:
        # The relay reads on a later turn of the loop, so it has not yet seen these bytes.
        if kind == CURLINFO_HEADER_OUT and not self.request_written:
            self.request_written = True
            self._relay.hold()

    def _on_header(self, line: bytes) -> int:
        if self.head is None:  # else it is a trailer
            self.response_started = True
            self._changed.set()
            if line.startswith(b"HTTP/"):
                self._ends_at_close = line.startswith(b"HTTP/1")
            try:
                self.head = self._parser.feed(line)
            except FetchError as error:
                self.error = error
                return CURL_WRITEFUNC_ERROR
        return len(line)

    def _on_body(self, data: bytes) -> int:
        self._unread += data
        if len(self._unread) >= READ_SIZE:
            self.pause()
        self._changed.set()
        return len(data)

    def _on_done(self, result: asyncio.Future[None]) -> None:
        error = None if result.cancelled() else result.exception()
        head = self.head
        relay = self._relay
        if head and self._ends_at_close and head.length is None and not head.chunked and relay.upstream_ended:
            error = relay.upstream.error  # libcurl cannot see a reset, and minds a missing close_notify
        if self.error is None and isinstance(error, Exception):
            self.error = error
        self.done = True
        self._changed.set()
