"""Splits a server's bytes into frames, within limits.

h2 is given one frame at a time, and not every one. Given several, it loses the events of the good frames before a bad
one. After a GOAWAY it would refuse the rest of the responses that the server has just promised to finish.
"""

import struct
from collections.abc import Iterator

from crawlstream.agents.fetch.response.head import MAX_HEAD

# Frame types (RFC 9113, section 6).
DATA = 0
HEADERS = 1
RST_STREAM = 3
SETTINGS = 4
PUSH_PROMISE = 5
PING = 6
GOAWAY = 7
WINDOW_UPDATE = 8
CONTINUATION = 9

FRAME_HEADER_SIZE = 9
MAX_FRAME = 16 << 10
MAX_JOINED = 128 << 10  # the size up to which DATA frames are joined
MAX_OVERHEAD_FRAMES = 10_000

_FRAME_HEADER = struct.Struct(">LBL")  # length and type in one word, flags, stream
_STREAM_ID = (1 << 31) - 1
_END_STREAM = 0x1
_END_HEADERS = 0x4
_OVERHEAD_PER_REQUEST = 200


class ProtocolViolationError(Exception):
    """The server does not keep to HTTP/2."""


class LongHeadError(Exception):
    """A header block too long to decode. Later ones may refer to it, so the connection is lost."""


class FrameReader:
    """Splits one connection's bytes into frames for its Http2Session, and detects a flood of useless ones."""

    __slots__ = ("_block", "_overhead_left", "_rest", "started")

    def __init__(self) -> None:
        self.started = False
        self._rest = b""
        self._block = bytearray()
        self._overhead_left = MAX_OVERHEAD_FRAMES

    def split(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """The type, stream and bytes of each frame that `data` completes."""
        data = self._rest + data
        at = 0
        while len(data) - at >= FRAME_HEADER_SIZE:
            word, flags, stream_id = _FRAME_HEADER.unpack_from(data, at)
            length = word >> 8
            kind = word & 0xFF
            if not self.started and kind not in (SETTINGS, GOAWAY):
                raise ProtocolViolationError("it does not start with SETTINGS")
            if length > MAX_FRAME:
                raise ProtocolViolationError("a frame is too long")
            end = at + FRAME_HEADER_SIZE + length
            if end > len(data):
                break
            self.started = True
            if kind == DATA and length and not flags:
                frame, at = _join_data_frames(data, at, end)
            else:
                frame = data[at:end]
                at = end
            yield kind, stream_id & _STREAM_ID, frame
        self._rest = data[at:]

    def collect_header_block(self, kind: int, frame: bytes) -> bytes | None:
        """Adds a frame to the current header block. Returns all the block's frames once this is the last."""
        if kind != (CONTINUATION if self._block else HEADERS):
            raise ProtocolViolationError("it pushes" if kind == PUSH_PROMISE else "header frames are out of order")
        self._block += frame
        if len(self._block) > MAX_HEAD:
            raise LongHeadError
        if not frame[4] & _END_HEADERS:
            return None
        block = bytes(self._block)
        self._block = bytearray()
        return block

    def count_overhead(self, count: int = 1) -> None:
        """Counts frames that bring no response nearer. Too many are a protocol violation."""
        self._overhead_left -= count
        if self._overhead_left < 0:
            raise ProtocolViolationError("a flood of frames")

    def allow_overhead(self, count: int = _OVERHEAD_PER_REQUEST) -> None:
        """Allows more such frames, in return for useful work."""
        self._overhead_left = min(self._overhead_left + count, MAX_OVERHEAD_FRAMES)


def _join_data_frames(data: bytes, at: int, end: int) -> tuple[bytes, int]:
    """Joins a DATA frame with those of its stream that follow it, since h2 costs CPU for each frame.

    Returns the joined frame, and where its last part ends in `data`.
    """
    _, flags, stream_id = _FRAME_HEADER.unpack_from(data, at)
    pieces = [data[at + FRAME_HEADER_SIZE : end]]
    while not flags and end + FRAME_HEADER_SIZE <= len(data):
        start = end + FRAME_HEADER_SIZE
        word, next_flags, next_id = _FRAME_HEADER.unpack_from(data, end)
        length = word >> 8
        kind = word & 0xFF
        same_stream = kind == DATA and next_id == stream_id and next_flags in (0, _END_STREAM)
        if not same_stream or not 0 < length <= min(MAX_FRAME, len(data) - start, at + MAX_JOINED - start):
            break
        flags = next_flags
        end = start + length
        pieces.append(data[start:end])
    payload = b"".join(pieces)
    return _FRAME_HEADER.pack(len(payload) << 8 | DATA, flags, stream_id) + payload, end


def read_goaway(frame: bytes) -> tuple[int, int]:
    """The last stream that the server may act on, and the error code."""
    if len(frame) < FRAME_HEADER_SIZE + 8:
        raise ProtocolViolationError("a GOAWAY is too short")
    last, code = struct.unpack_from(">LL", frame, FRAME_HEADER_SIZE)
    return last & _STREAM_ID, code
