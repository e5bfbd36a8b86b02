"""The unfinished file that a follower is writing."""

import contextlib

from crawlstream.export.folder import OutputFolder
from crawlstream.export.formats import GROUP_BYTES, format_of
from crawlstream.schemas.errors import CrawlstreamError

_BATCH_BYTES = 2**20


class PartFile:
    """One rolling file, until it is committed. `GroupMember` adds records until it is `full`, at `limit` bytes."""

    def __init__(self, folder: OutputFolder, kind: str, limit: int) -> None:
        self.token = folder.new_token()
        self.count = 0
        self.full = False
        self._folder = folder
        self._limit = limit
        self._batch: list[bytes] = []
        self._batch_bytes = 0
        form = format_of(folder.finished(self.token), kind, min(GROUP_BYTES, limit))
        self._file = folder.open_part(self.token, form)

    def add(self, record: bytes) -> None:
        self._batch.append(record)
        self._batch_bytes += len(record)
        self.count += 1
        if self._batch_bytes >= min(_BATCH_BYTES, self._limit // 16):
            self._file.write(self._batch)
            self._batch = []
            self._batch_bytes = 0
            self.full = self._file.size >= self._limit

    def seal(self) -> None:
        """Writes the rest, and syncs the file so that it survives a loss of power."""
        self._file.write(self._batch)
        self._file.close()
        self._folder.sync()

    def discard(self) -> None:
        self._file.discard()
        with contextlib.suppress(CrawlstreamError):  # the next follower to start removes what is left
            self._folder.remove_part(self.token)
