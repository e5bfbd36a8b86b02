"""The file operations that a follower needs, and those of a local disk. `s3.py` has those of S3."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Protocol

from crawlstream.jobs.files import Format, RecordFile

S3_SCHEME = "s3://"


def is_s3(target: str) -> bool:
    return target.lower().startswith(S3_SCHEME)


class Storage(Protocol):
    """Where an `OutputFolder` keeps its files. A path is as the user would write it."""

    def exists(self, path: str) -> bool: ...

    def read(self, path: str) -> bytes:
        """Raises FileNotFoundError if there is no such file."""

    def names_in(self, folder: str) -> list[str]: ...

    def create_folder(self, folder: str, name: str, content: bytes) -> None:
        """Makes a folder with one file in it, unless another process is first."""

    def touch(self, path: str) -> None: ...

    def open(self, path: str, form: Format) -> RecordFile: ...

    def rename(self, path: str, new_path: str) -> None:
        """Raises FileNotFoundError if there is no such file."""

    def remove(self, path: str) -> None:
        """A file that is not there is no error."""

    def sync(self, folder: str) -> None:
        """Makes the names in a folder survive a loss of power."""


class LocalStorage:
    """The `Storage` of a file system that renames atomically."""

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def create_folder(self, folder: str, name: str, content: bytes) -> None:
        """Of two processes, one wins: a rename does not replace a folder that holds anything."""
        draft = Path(folder).with_name(f".{secrets.token_hex(6)}.draft")
        draft.mkdir()
        try:
            (draft / name).write_bytes(content)
            _sync(draft / name)
            _sync(draft)
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft)
            if not os.path.isdir(folder):
                raise

    def touch(self, path: str) -> None:
        Path(path).touch()

    def open(self, path: str, form: Format) -> RecordFile:
        return RecordFile(path, staged=False, form=form)

    def rename(self, path: str, new_path: str) -> None:
        os.rename(path, new_path)

    def remove(self, path: str) -> None:
        Path(path).unlink(missing_ok=True)

    def sync(self, folder: str) -> None:
        _sync(Path(folder))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
