"""Reads a seed file that is held in memory."""

import io

from crawlstream.seedfiles import read_seeds


class Pipe(io.RawIOBase):
    """Cannot seek, and gives at most one of its pieces to a read."""

    def __init__(self, pieces):
        self._pieces = filter(None, pieces)
        self._rest = b""

    def read(self, size):
        data = self._rest or next(self._pieces, b"")
        self._rest = data[size:]
        return data[:size]


def read(content):
    """The seeds, and the problems as (line, cause)."""
    content = content.encode() if isinstance(content, str) else content
    problems = []
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    return list(read_seeds(source, lambda *problem: problems.append(problem))), problems
