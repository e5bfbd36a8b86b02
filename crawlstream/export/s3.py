"""Exports to `s3://`, through pyarrow's file system. Importing this module is slow, so only such an export does."""

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO, cast

from pyarrow import fs

from crawlstream.export.storage import S3_SCHEME
from crawlstream.jobs.files import Format, RecordFile
from crawlstream.schemas.errors import CrawlstreamError, InputError


class S3Storage:
    """The `Storage` of the bucket that `target` is in. Making one checks that the bucket is there.

    Credentials, region and endpoint come from where AWS's own tools find them.
    """

    def __init__(self, target: str) -> None:
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        self._files = fs.S3FileSystem(endpoint_override=endpoint or None)
        bucket = S3_SCHEME + _key(target).partition("/")[0]
        if not self.exists(bucket):
            raise InputError(f"Cannot write {target}: there is no bucket {bucket}")

    def upload(self, local_path: str, path: str) -> None:
        """The object appears whole or not at all."""
        with _reporting_errors(path):
            fs.copy_files(
                local_path, _key(path), source_filesystem=fs.LocalFileSystem(), destination_filesystem=self._files
            )

    def exists(self, path: str) -> bool:
        with _reporting_errors(path):
            return bool(self._files.get_file_info(_key(path)).type != fs.FileType.NotFound)

    def read(self, path: str) -> bytes:
        with _reporting_errors(path), self._files.open_input_file(_key(path)) as file:
            return bytes(file.read())

    def names_in(self, folder: str) -> list[str]:
        with _reporting_errors(folder):
            return [info.base_name for info in self._files.get_file_info(fs.FileSelector(_key(folder)))]

    def create_folder(self, folder: str, name: str, content: bytes) -> None:
        """Of two processes the last wins, so the first must check the file again before it relies on it."""
        self._write(f"{folder}/{name}", content)

    def touch(self, path: str) -> None:
        self._write(path, b"")

    def open(self, path: str, form: Format) -> RecordFile:
        with _reporting_errors(path):
            return RecordFile(path, staged=False, form=form, file=self._output_stream(path))

    def rename(self, path: str, new_path: str) -> None:
        """A copy, and then a removal. Doing it again after a kill between the two writes the same object."""
        try:
            with _reporting_errors(new_path):
                self._files.move(_key(path), _key(new_path))
        except CrawlstreamError:
            if self.exists(path):
                raise
            raise FileNotFoundError(path) from None

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), _reporting_errors(path):
            self._files.delete_file(_key(path))

    def sync(self, folder: str) -> None:
        """What S3 has acknowledged is durable."""

    def _write(self, path: str, content: bytes) -> None:
        with _reporting_errors(path), self._output_stream(path) as file:
            file.write(content)

    def _output_stream(self, path: str) -> BinaryIO:
        return cast(BinaryIO, self._files.open_output_stream(_key(path), compression=None))


def _key(path: str) -> str:
    """The bucket and the key, as pyarrow wants them."""
    return path[len(S3_SCHEME) :]


@contextlib.contextmanager
def _reporting_errors(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        raise CrawlstreamError(
            f"Cannot use {path}: {str(error).rstrip('.')}. "
            "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL"
        ) from None
