"""`-o FOLDER/`: a Markdown file with front matter for each page that is a document, or each tracked document."""

import contextlib
import os
import secrets
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from crawlstream.export.document_names import file_names
from crawlstream.export.front_matter import Origin, front_matter, origin_of, read_origin
from crawlstream.export.rows import CONTENT_KINDS, ChangeRow, ContentRow, InvalidRecordError, PageRow, read_row
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.units import counted


def is_folder(target: str) -> bool:
    """Whether -o asks for a folder of documents: it ends in a slash, or is a folder already."""
    return target.endswith("/") or (target != "-" and os.path.isdir(target))


def check_folder(target: str, kind: str) -> None:
    """Raises InputError if documents cannot be written there. The folder need not exist yet."""
    if kind not in CONTENT_KINDS:
        raise InputError(f"A folder holds only documents. Write --topic {kind} to a .jsonl, .csv or .parquet file")
    path = Path(target)
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(f"Cannot write {target}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {target}: permission denied")


class DocumentCounts:
    """What became of the pages that a `DocumentFolder` was given, for the closing message."""

    def __init__(self) -> None:
        self.left_out = Counter[str]()  # by reason
        self.removed = 0  # files of deleted documents
        self._url_hashes: set[int] = set()  # a URL that is written again still has one file

    def add(self, url: str) -> None:
        self._url_hashes.add(hash(url))

    def discard(self, url: str) -> None:
        self._url_hashes.discard(hash(url))

    @property
    def written(self) -> int:
        return len(self._url_hashes)

    def remarks(self) -> Iterator[str]:
        if self.left_out:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.most_common())
            yield f"Left out {counted(self.left_out.total(), 'page')}: {reasons}."
        if self.removed:
            yield f"Removed {counted(self.removed, 'deleted document')} from the folder."


class DocumentFolder:
    """Writes pages, changes or documents to a folder. Commands use it in place of a `RecordFile`.

    Each file appears whole, at once, and replaces only an earlier file of the same URL. So nothing is ever staged.
    """

    staged = False

    def __init__(self, target: str, counts: DocumentCounts, kind: str = "pages") -> None:
        self._kind = kind
        self.path = target
        self.count = 0  # records taken, those that were left out too
        self._counts = counts

    def write(self, records: list[bytes]) -> None:
        for record in records:
            try:
                row = read_row(self._kind, record)
            except InvalidRecordError:
                self._counts.left_out["damaged"] += 1
                continue
            assert isinstance(row, ContentRow)
            self.count += 1
            if isinstance(row, ChangeRow) and row.change == "deleted":
                self.remove(row.url, row.at)
            elif reason := _why_no_document(row) or self._write_file(row):
                self._counts.left_out[reason] += 1

    def remove(self, url: str, deleted_at: datetime | None = None) -> None:
        """Removes a URL's file, unless that is newer than the deletion, and the folders that this leaves empty."""
        path, origin = self._choose_path(url)
        if path is None or origin is None or (deleted_at and origin.fetched_at > deleted_at):
            return
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise CrawlstreamError(f"Cannot remove {path}: {error.strerror or error}") from None
        self._counts.removed += 1
        self._counts.discard(url)
        with contextlib.suppress(OSError):  # the first that is not empty
            for folder in path.relative_to(self.path).parents[:-1]:
                Path(self.path, folder).rmdir()

    def close(self) -> None:
        """No file is open between records."""

    def keep(self) -> None:
        """Makes sure that the folder is there, even with no document in it."""
        try:
            os.makedirs(self.path, exist_ok=True)
        except OSError as error:
            raise CrawlstreamError(f"Cannot write {self.path}: {error.strerror or error}") from None

    def discard(self) -> None:
        """Each file is good without the others, so all stay."""

    def _write_file(self, row: ContentRow) -> str | None:
        """Returns the reason if the record is left out."""
        path, origin = self._choose_path(row.url)
        if path is None:
            return "whose names are taken by other files"
        if origin and origin.fetched_at > origin_of(row).fetched_at:
            return "older than the file of the same URL"
        content = f"{front_matter(row)}\n{(row.markdown or '').rstrip()}\n".encode()
        try:
            # A file that is right keeps its time, for tools that go by that.
            if origin is None or path.read_bytes() != content:
                _write_whole(path, content)
        except OSError as error:
            raise CrawlstreamError(f"Cannot write {path}: {error.strerror or error}") from None
        self._counts.add(row.url)
        return None

    def _choose_path(self, url: str) -> tuple[Path | None, Origin | None]:
        """The file that this URL already has, or else the first of its names that is free."""
        free = None
        for name in file_names(url):
            path = Path(self.path, name)
            origin = read_origin(path)
            if origin and origin.url == url:
                return path, origin
            if free is None and _is_free(path):
                free = path
        return free, None


def _why_no_document(page: ContentRow) -> str | None:
    """The reason in words that can follow a number."""
    if not isinstance(page, PageRow):
        return None
    if page.obstacle:
        return f"labelled {page.obstacle}" if page.obstacle.isidentifier() else "labelled as an obstacle"
    if page.status == 304:
        return "not modified"
    if 300 <= page.status < 400:
        return "redirected"
    if not 200 <= page.status < 300:
        return "with an error status"
    if page.duplicate_of and page.duplicate_of != page.url:
        return "duplicating another"
    if not page.markdown or page.markdown.isspace():
        return "with no Markdown"
    return None


def _is_free(path: Path) -> bool:
    """Whether nothing has this name, and no file stands where one of its folders would be."""
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    return nearest != path and nearest.is_dir()


def _write_whole(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        part.write_bytes(data)
        part.replace(path)
    except BaseException:
        part.unlink(missing_ok=True)
        raise
