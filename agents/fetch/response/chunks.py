"""The chunked transfer coding."""

import re

MAX_LINE = 16 << 10
MAX_TRAILERS = 256 << 10

_SIZE = re.compile(rb"[ \t]*(?:0[xX])?([0-9a-fA-F]{1,32})[ \t\r]*(?:;|\Z)")


class ChunkedDecoder:
    """Is fed a chunked body by the BodyReader, and returns its content. After a `problem` it takes nothing more."""

    __slots__ = ("_left", "_line", "_trailers", "done", "problem", "surplus", "whole")

    def __init__(self) -> None:
        self._left = 0
        self._line = b""
        self._trailers = 0
        self.whole = False  # the last chunk has come, though trailers may follow
        self.done = False
        self.surplus = False  # bytes came after the end
        self.problem: str | None = None

    def feed(self, data: bytes) -> bytes:
        """The body bytes in `data`."""
        pieces = []
        at = 0
        size = len(data)
        while at < size and not self.done and self.problem is None:
            if self._left:
                piece = data[at : at + self._left]
                pieces.append(piece)
                self._left -= len(piece)
                at += len(piece)
                continue
            end = data.find(b"\n", at)
            line = self._line + data[at : size if end < 0 else end]
            if len(line) > MAX_LINE:
                self.problem = f"a line between chunks is over {MAX_LINE >> 10} KiB"
            elif end < 0:
                self._line = line
                at = size
            else:
                self._line = b""
                at = end + 1
                self._read_line(line)
        if self.done and at < size:
            self.surplus = True
        return b"".join(pieces)

    def _read_line(self, line: bytes) -> None:
        if line in (b"\r", b""):
            self.done = self.whole
        elif self.whole:
            self._trailers += len(line)
            if self._trailers > MAX_TRAILERS:
                self.problem = f"the trailers are over {MAX_TRAILERS >> 10} KiB"
        elif size := _SIZE.match(line):
            self._left = int(size[1], 16)
            self.whole = not self._left
        else:
            self.problem = "a chunk has no valid size"
