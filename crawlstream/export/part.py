"""The file that a follower is writing."""

from crawlstream.export.folder import Folder
from crawlstream.export.formats import GROUP_BYTES, format_of
from crawlstream.jobs.files import RecordFile

_BATCH_BYTES = 2**20


class Part:
    def __init__(self, folder: Folder, kind: str, limit: int) -> None:
        self.token = folder.new_token()
        self.count = 0
        self.full = False
        self._folder = folder
        self._limit = limit
        self._batch: list[bytes] = []
        self._waiting = 0
        form = format_of(str(folder.finished(self.token)), kind, min(GROUP_BYTES, limit))
        self._file = RecordFile(str(folder.part(self.token)), staged=False, form=form)

    def add(self, record: bytes) -> None:
        self._batch.append(record)
        self._waiting += len(record)
        self.count += 1
        if self._waiting >= min(_BATCH_BYTES, self._limit // 16):
            self._file.write(self._batch)
            self._batch, self._waiting, self.full = [], 0, self._file.size >= self._limit

    def seal(self) -> None:
        """It is then whole, and survives a loss of power."""
        self._file.write(self._batch)
        self._file.close()
        self._folder.sync()

    def discard(self) -> None:
        self._file.discard()
