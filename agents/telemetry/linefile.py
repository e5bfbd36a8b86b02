"""A file of lines that several processes append to, and that may be moved away or emptied meanwhile."""

import contextlib
import os
from pathlib import Path


class LineFile:
    """What RequestLog writes to. Nothing is buffered, so a line outlives its process. Raises OSError."""

    def __init__(self, path: Path) -> None:
        self.path = os.path.abspath(path)
        self._file = self._open()

    def append(self, line: bytes) -> None:
        if self._moved():
            os.close(self._file)  # first, since there may be no descriptor to spare
            self._file = self._open()
        written = 0
        try:
            while written < len(line):  # only a disk that fills takes less than the whole
                written += os.write(self._file, line[written:])
        except OSError:
            self._take_back(written)
            raise

    def close(self) -> None:
        os.close(self._file)

    def _open(self) -> int:
        # A pipe that nobody reads is then an error, rather than a wait with no end.
        file = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o666)
        os.set_blocking(file, True)
        self._opened = os.fstat(file)
        return file

    def _moved(self) -> bool:
        try:
            return not os.path.samestat(os.stat(self.path), self._opened)
        except FileNotFoundError:
            return True

    def _take_back(self, count: int) -> None:
        """Half a line would spoil the next one too."""
        with contextlib.suppress(OSError):
            end = os.lseek(self._file, 0, os.SEEK_CUR)
            if count and end == os.fstat(self._file).st_size:
                os.ftruncate(self._file, end - count)
