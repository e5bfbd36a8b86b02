"""Reads a response's body, within the job's size limit and the worker's memory budget."""

import asyncio
from typing import Protocol

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE
from crawlstream.agents.fetch.response.budget import BudgetReservation
from crawlstream.agents.fetch.response.chunks import ChunkedDecoder
from crawlstream.agents.fetch.response.codings import decoder_for
from crawlstream.agents.fetch.response.decompressors import STEP
from crawlstream.agents.fetch.response.head import Head
from crawlstream.schemas.http import FetchError, Response

# Compressed bytes are decoded this many at a time. So nearly every page has wholly arrived before it needs a decoder,
# whose window (up to 16 MiB) a slow server would otherwise make us keep.
_BATCH = 1 << 20


class ByteSource(Protocol):
    """Where a body comes from: a Connection, an HTTP/2 Stream, or a libcurl Transfer."""

    error: Exception | None

    async def read(self, size: int, deadline: Deadline) -> bytes: ...

    def pause(self) -> None: ...


class BodyReader:
    """Reads one body for a protocol's client, removes its framing and content codings, and cuts it at `limit`.

    It works in two steps, so that the connection can be reused between them. `receive` takes the bytes off the
    connection. `finish` decodes what is left, and puts the body in the response.
    """

    __slots__ = (
        "_batch",
        "_bytes_left",
        "_chunks",
        "_deadline",
        "_decoder",
        "_encoded_size",
        "_framing_error",
        "_length",
        "_limit",
        "_overflowed",
        "_pieces",
        "_received",
        "_reservation",
        "_size",
        "_timed_out",
    )

    def __init__(self, head: Head, limit: int, reservation: BudgetReservation, deadline: Deadline) -> None:
        self._limit = limit
        self._reservation = reservation
        self._deadline = deadline
        self._length = head.length
        self._bytes_left = head.length
        self._chunks = ChunkedDecoder() if head.chunked else None
        coding = head.headers.get("content-encoding")
        self._decoder = decoder_for(coding, _encoded_limit(limit)) if coding else None
        self._batch: list[bytes] = []  # not yet decoded
        self._encoded_size = 0
        self._pieces: list[bytes] = []
        self._size = 0  # of the decoded pieces
        self._received = 0  # bytes as sent, with their framing
        self._overflowed = False  # too many bytes were sent
        self._timed_out = False
        self._framing_error: str | None = None

    async def receive(self, connection: ByteSource, data: bytes) -> bool:
        """Reads the body, of which `data` is the start. Returns whether the connection can be reused."""
        chunks = self._chunks
        # Reads are gathered here before they enter the budget, or a trickle would cost an object for each byte.
        unreserved = b""
        while True:
            self._received += len(data)
            if chunks is not None:
                unreserved += chunks.feed(data)
                if chunks.done or chunks.problem:
                    self._framing_error = None if chunks.whole else chunks.problem
                    reusable = chunks.done and not chunks.surplus
                    break
            elif self._bytes_left is None:
                unreserved += data
            else:
                unreserved += data[: self._bytes_left]
                self._bytes_left -= len(data)
                if self._bytes_left <= 0:
                    reusable = self._bytes_left == 0
                    break
            reusable = False
            if len(unreserved) >= READ_SIZE:
                self._add(unreserved)
                unreserved = b""
                await self._reserve_or_decode(connection)
            if self._limit_reached(len(unreserved)):
                break
            data = await self._read(connection, READ_SIZE - len(unreserved))
            if not data:
                break
        self._add(unreserved)
        return reusable

    async def finish(self, response: Response) -> None:
        """Puts the body in `response`. Raises FetchError if a retry might bring more of it."""
        decoder = self._decoder
        if decoder is not None:
            await self._decode(None)
        size = min(self._size, self._limit + 1)
        self._size = size
        wait = self._reservation.grow(size, size, arrived=True)
        if wait is not None:
            await self._deadline.excluding(wait)
        response.body = b"".join(self._pieces)[: self._limit]
        response.elapsed = self._deadline.elapsed()
        self._pieces.clear()
        self._reservation.shrink(len(response.body))
        if decoder is not None or self._framing_error or self._timed_out or self._overflowed or size > self._limit:
            try:
                self._report_problems(response)
            finally:
                self._decoder = None  # or an error's traceback would keep the decoder's window alive

    def _report_problems(self, response: Response) -> None:
        """Notes on `response` why its body is cut, or raises FetchError if the fetch counts as failed."""
        decoder = self._decoder
        ended = None if decoder is None else decoder.ended
        if decoder is not None and decoder.mislabelled:
            response.add_note(f"the body is not {decoder.mislabelled} as labelled")
        if self._size > self._limit:
            problem = f"the body is over {self._limit} bytes"
        elif decoder is not None and decoder.problem:
            problem = decoder.problem
        elif self._overflowed:
            problem = f"the body is over {_encoded_limit(self._limit)} bytes as sent"
        elif ended:
            return  # whatever the framing said: some servers declare the length before compression
        elif self._timed_out:
            problem = f"the body did not end in {self._deadline.timeout:g} s"
        elif self._framing_error:
            problem = self._framing_error
        elif ended is False:
            problem = "the compressed body ends early"
        else:
            return
        response.cut = True
        response.add_note(problem)
        if self._size > self._limit or self._overflowed or response.location:
            return  # a browser follows a redirect without its body
        if self._framing_error:
            raise FetchError("bad_response", problem, True, response)
        if not response.body:
            raise FetchError("timeout" if self._timed_out else "bad_response", problem, self._timed_out, response)

    def _add(self, data: bytes) -> None:
        if self._decoder is None:
            self._pieces.append(data)
            self._size += len(data)
        else:
            self._batch.append(data)
            self._encoded_size += len(data)

    def _limit_reached(self, unreserved: int) -> bool:
        decoder = self._decoder
        if decoder is None:
            if self._size + unreserved > self._limit:
                return True
        elif self._size > self._limit or decoder.problem:
            return True
        self._overflowed = self._received > _encoded_limit(self._limit)
        return self._overflowed

    async def _read(self, connection: ByteSource, size: int) -> bytes:
        whole = self._chunks is not None and self._chunks.whole
        try:
            data = await connection.read(size, self._deadline)
        except TimeoutError:
            self._timed_out = not whole
            return b""
        if not data and not whole and (self._chunks is not None or self._bytes_left is not None or connection.error):
            self._framing_error = "the connection broke in the body"
        return data

    async def _reserve_or_decode(self, connection: ByteSource) -> None:
        """Decodes a full batch, or else reserves memory for what has come. The source is paused during a wait."""
        if self._encoded_size >= min(_BATCH, max(self._limit, READ_SIZE)):
            connection.pause()
            await self._decode(connection)
            return
        wait = self._grow(self._size + self._encoded_size, arrived=False)
        if wait is not None:
            connection.pause()
            await self._deadline.excluding(wait)

    def _grow(self, size: int, arrived: bool) -> asyncio.Future[None] | None:
        length = self._length or 0
        if self._decoder is None:
            max_size = min(length or self._limit, self._limit) + 2 * READ_SIZE
        else:
            max_size = (
                self._limit + self._decoder.memory + STEP + (self._encoded_size if arrived else _BATCH + 2 * READ_SIZE)
            )
        return self._reservation.grow(size, max(max_size, size), declared=min(length, self._limit), arrived=arrived)

    async def _decode(self, connection: ByteSource | None) -> None:
        """Decodes the batch in small steps. `connection` is None for the last batch."""
        decoder = self._decoder
        last = connection is None
        assert decoder is not None
        decoder.feed(b"".join(self._batch), last)
        self._batch.clear()
        work = 0
        while not decoder.needs_input and self._size <= self._limit:
            wait = self._grow(self._size + self._encoded_size + decoder.memory, arrived=last)
            if wait is not None:
                await self._deadline.excluding(wait)
            elif work >= 2 * STEP:
                work = 0
                await asyncio.sleep(0)
            piece = decoder.step()
            self._pieces.append(piece)
            self._size += len(piece)
            work += max(len(piece), STEP // 2)
        self._encoded_size = 0


def _encoded_limit(limit: int) -> int:
    """The most that may be sent for a body of `limit` bytes. Framing and codings can be endless and hold nothing."""
    return 2 * limit + (1 << 20)
