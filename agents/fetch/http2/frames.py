"""Cutting a server's bytes into frames, within limits.

h2 is given one frame at a time, and not every one. Given more, it loses the events of the good frames before a bad one,
and after a GOAWAY it refuses the rest of the responses that the server has just promised to finish.
"""

import struct
from collections.abc import Iterator

from crawlstream.agents.fetch.heads import MAX_HEAD

DATA, HEADERS, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, *range(3, 10)
MAX_FRAME = 16 << 10
MAX_JOINED = 128 << 10
MAX_WASTE = 10_000

_START = struct.Struct(">LBL")
_STREAM_ID = (1 << 31) - 1
_END_STREAM, _END_HEADERS = 0x1, 0x4
_PER_REQUEST = 200


class ViolationError(Exception):
    """The server does not keep to HTTP/2."""


class LongHeadError(Exception):
    """A header block too long to decode. Later ones may refer to it, so the connection is lost."""


class Frames:
    """Those of one connection."""

    __slots__ = ("_block", "_credit", "_rest", "started")

    def __init__(self) -> None:
        self.started = False
        self._rest = b""
        self._block = bytearray()
        self._credit = MAX_WASTE

    def split(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """The type, stream and bytes of each frame that `data` completes."""
        data, at = self._rest + data, 0
        while len(data) - at >= _START.size:
            word, flags, stream_id = _START.unpack_from(data, at)
            length, kind = word >> 8, word & 0xFF
            if not self.started and kind not in (SETTINGS, GOAWAY):
                raise ViolationError("it does not start with SETTINGS")
            if length > MAX_FRAME:
                raise ViolationError("a frame is too long")
            end = at + _START.size + length
            if end > len(data):
                break
            self.started = True
            frame, at = _joined(data, at, end) if kind == DATA and length and not flags else (data[at:end], end)
            yield kind, stream_id & _STREAM_ID, frame
        self._rest = data[at:]

    def gather(self, kind: int, frame: bytes) -> bytes | None:
        """All the frames of a header block, once this is its last."""
        if kind != (CONTINUATION if self._block else HEADERS):
            raise ViolationError("it pushes" if kind == PUSH_PROMISE else "header frames are out of order")
        self._block += frame
        if len(self._block) > MAX_HEAD:
            raise LongHeadError
        if not frame[4] & _END_HEADERS:
            return None
        block, self._block = bytes(self._block), bytearray()
        return block

    def waste(self, count: int = 1) -> None:
        """Count frames that bring no response nearer."""
        self._credit -= count
        if self._credit < 0:
            raise ViolationError("a flood of frames")

    def earn(self, count: int = _PER_REQUEST) -> None:
        """A connection that does its work may waste a little more."""
        self._credit = min(self._credit + count, MAX_WASTE)


def _joined(data: bytes, at: int, end: int) -> tuple[bytes, int]:
    """One DATA frame for this and those of its stream that follow, and where they end. h2's cost is by the frame."""
    _, flags, stream_id = _START.unpack_from(data, at)
    pieces = [data[at + _START.size : end]]
    while not flags and (start := end + _START.size) <= len(data):
        word, next_flags, next_id = _START.unpack_from(data, end)
        length, kind = word >> 8, word & 0xFF
        alike = kind == DATA and next_id == stream_id and next_flags in (0, _END_STREAM)
        if not alike or not 0 < length <= min(MAX_FRAME, len(data) - start, at + MAX_JOINED - start):
            break
        flags, end = next_flags, start + length
        pieces.append(data[start:end])
    payload = b"".join(pieces)
    return _START.pack(len(payload) << 8 | DATA, flags, stream_id) + payload, end


def read_goaway(frame: bytes) -> tuple[int, int]:
    """The last stream that the server may act on, and the error code."""
    if len(frame) < _START.size + 8:
        raise ViolationError("a GOAWAY is too short")
    last, code = struct.unpack_from(">LL", frame, _START.size)
    return last & _STREAM_ID, code


def window_update(size: int) -> bytes:
    """The frame that gives `size` bytes back to the connection's window."""
    return _START.pack(4 << 8 | WINDOW_UPDATE, 0, 0) + size.to_bytes(4)
