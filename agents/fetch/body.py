"""Reading a response's body, within its limits and the budget."""

import asyncio
from typing import Protocol

from crawlstream.agents.fetch.budget import Claim
from crawlstream.agents.fetch.chunks import Dechunker
from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.codings import decoder_for
from crawlstream.agents.fetch.connection import READ
from crawlstream.agents.fetch.decompressors import STEP
from crawlstream.agents.fetch.heads import Head
from crawlstream.schemas.http import FetchError, Response

# Compressed bytes are decoded this many at a time. So nearly every page has wholly arrived before it needs a decoder,
# whose window (up to 16 MiB) a slow server would otherwise make us keep.
_BATCH = 1 << 20


class Source(Protocol):
    """A connection, or one stream of an HTTP/2 connection."""

    error: Exception | None

    async def read(self, size: int, clock: Clock) -> bytes: ...

    def pause(self) -> None: ...


class Body:
    """`receive` takes it off the connection; `finish` then decodes what is left and says how it ended."""

    __slots__ = (
        "_batch",
        "_broken",
        "_chunks",
        "_claim",
        "_clock",
        "_coded",
        "_decoder",
        "_left",
        "_length",
        "_limit",
        "_overflowed",
        "_pieces",
        "_received",
        "_size",
        "_timed_out",
    )

    def __init__(self, head: Head, limit: int, claim: Claim, clock: Clock) -> None:
        self._limit = limit
        self._claim = claim
        self._clock = clock
        self._length = self._left = head.length
        self._chunks = Dechunker() if head.chunked else None
        coding = head.headers.get("content-encoding")
        self._decoder = decoder_for(coding, _coded_limit(limit)) if coding else None
        self._batch: list[bytes] = []  # not yet decoded
        self._coded = 0
        self._pieces: list[bytes] = []
        self._size = 0
        self._received = 0
        self._overflowed = False
        self._timed_out = False
        self._broken: str | None = None

    async def receive(self, connection: Source, data: bytes) -> bool:
        """Read on from `data`. True if the response ended just where it should, so that the connection can be kept."""
        chunks = self._chunks
        loose = b""  # not yet in the budget; reads are gathered so that a drip does not cost an object a byte
        while True:
            self._received += len(data)
            if chunks is not None:
                loose += chunks.feed(data)
                if chunks.done or chunks.fault:
                    self._broken = None if chunks.whole else chunks.fault
                    clean = chunks.done and not chunks.surplus
                    break
            elif self._left is None:
                loose += data
            else:
                loose += data[: self._left]
                self._left -= len(data)
                if self._left <= 0:
                    clean = self._left == 0
                    break
            clean = False
            if len(loose) >= READ:
                self._add(loose)
                loose = b""
                await self._make_room(connection)
            if self._is_enough(len(loose)):
                break
            data = await self._read(connection, READ - len(loose))
            if not data:
                break
        self._add(loose)
        return clean

    async def finish(self, fetched: Response) -> None:
        """Put the body in `fetched`. Raises FetchError if another try might bring more of it."""
        decoder = self._decoder
        if decoder is not None:
            await self._decode(None)
        self._size = size = min(self._size, self._limit + 1)
        if (wait := self._claim.grow(size, size, arrived=True)) is not None:
            await self._clock.excluding(wait)
        fetched.body = b"".join(self._pieces)[: self._limit]
        fetched.elapsed = self._clock.elapsed()
        self._pieces.clear()
        self._claim.settle(len(fetched.body))
        if decoder is not None or self._broken or self._timed_out or self._overflowed or size > self._limit:
            try:
                self._judge(fetched)
            finally:
                self._decoder = None  # an error's traceback would keep its window

    def _judge(self, fetched: Response) -> None:
        decoder = self._decoder
        ended = None if decoder is None else decoder.ended
        if decoder is not None and (label := decoder.mislabelled):
            fetched.add_note(f"the body is not {label} as labelled")
        if self._size > self._limit:
            problem = f"the body is over {self._limit} bytes"
        elif decoder is not None and decoder.fault:
            problem = decoder.fault
        elif self._overflowed:
            problem = f"the body is over {_coded_limit(self._limit)} bytes as sent"
        elif ended:
            return  # whatever the framing said: some servers declare the length before compression
        elif self._timed_out:
            problem = f"the body did not end in {self._clock.timeout:g} s"
        elif self._broken:
            problem = self._broken
        elif ended is False:
            problem = "the compressed body ends early"
        else:
            return
        fetched.cut = True
        fetched.add_note(problem)
        if self._size > self._limit or self._overflowed or fetched.location:
            return  # a browser follows a redirect without its body
        if self._broken:
            raise FetchError("bad_response", problem, True, fetched)
        if not fetched.body:
            raise FetchError("timeout" if self._timed_out else "bad_response", problem, self._timed_out, fetched)

    def _add(self, data: bytes) -> None:
        if self._decoder is None:
            self._pieces.append(data)
            self._size += len(data)
        else:
            self._batch.append(data)
            self._coded += len(data)

    def _is_enough(self, loose: int) -> bool:
        decoder = self._decoder
        if decoder is None:
            if self._size + loose > self._limit:
                return True
        elif self._size > self._limit or decoder.fault:
            return True
        self._overflowed = self._received > _coded_limit(self._limit)
        return self._overflowed

    async def _read(self, connection: Source, size: int) -> bytes:
        whole = self._chunks is not None and self._chunks.whole
        try:
            data = await connection.read(size, self._clock)
        except TimeoutError:
            self._timed_out = not whole
            return b""
        if not data and not whole and (self._chunks is not None or self._left is not None or connection.error):
            self._broken = "the connection broke in the body"
        return data

    async def _make_room(self, connection: Source) -> None:
        if self._coded >= min(_BATCH, max(self._limit, READ)):
            connection.pause()
            await self._decode(connection)
        elif (wait := self._grow(self._size + self._coded, arrived=False)) is not None:
            connection.pause()
            await self._clock.excluding(wait)

    def _grow(self, size: int, arrived: bool) -> asyncio.Future[None] | None:
        length = self._length or 0
        if self._decoder is None:
            most = min(length or self._limit, self._limit) + 2 * READ
        else:
            most = self._limit + self._decoder.memory + STEP + (self._coded if arrived else _BATCH + 2 * READ)
        return self._claim.grow(size, max(most, size), declared=min(length, self._limit), arrived=arrived)

    async def _decode(self, connection: Source | None) -> None:
        decoder, last = self._decoder, connection is None
        assert decoder is not None
        decoder.feed(b"".join(self._batch), last)
        self._batch.clear()
        work = 0
        while not decoder.hungry and self._size <= self._limit:
            if (wait := self._grow(self._size + self._coded + decoder.memory, arrived=last)) is not None:
                await self._clock.excluding(wait)
            elif work >= 2 * STEP:
                work = 0
                await asyncio.sleep(0)
            piece = decoder.step()
            self._pieces.append(piece)
            self._size += len(piece)
            work += max(len(piece), STEP // 2)
        self._coded = 0


def _coded_limit(limit: int) -> int:
    """The most that may be sent for a body of `limit` bytes: framing and codings can grow for ever and hold nothing."""
    return 2 * limit + (1 << 20)
