"""`-o FOLDER/`: a Markdown file with front matter for each page that is a document."""

import os
import secrets
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from crawlstream.export.document_names import file_names
from crawlstream.export.front_matter import Origin, front_matter, read_origin
from crawlstream.export.rows import InvalidRecordError, PageRow, read_row
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.units import counted


def is_folder(target: str) -> bool:
    """Whether -o asks for a folder of documents: it ends in a slash, or is a folder already."""
    return target.endswith("/") or (target != "-" and os.path.isdir(target))


def check_folder(target: str, kind: str) -> None:
    """Raises InputError if documents cannot be written there. The folder need not exist yet."""
    if kind != "pages":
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
        self._url_hashes: set[int] = set()  # a URL that is written again still has one file

    def add(self, url: str) -> None:
        self._url_hashes.add(hash(url))

    @property
    def written(self) -> int:
        return len(self._url_hashes)

    def remarks(self) -> Iterator[str]:
        if self.left_out:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.most_common())
            yield f"Left out {counted(self.left_out.total(), 'page')}: {reasons}."


class DocumentFolder:
    """Writes page records to a folder. `crawl`, `export` and `extract` use it in place of a `RecordFile`.

    Each file appears whole, at once, and replaces only an earlier file of the same URL. So nothing is ever staged.
    """

    staged = False

    def __init__(self, target: str, counts: DocumentCounts) -> None:
        self.path = target
        self.count = 0  # records taken, those that were left out too
        self._counts = counts

    def write(self, records: list[bytes]) -> None:
        for record in records:
            try:
                page = read_row("pages", record)
            except InvalidRecordError:
                self._counts.left_out["damaged"] += 1
                continue
            assert isinstance(page, PageRow)
            self.count += 1
            if reason := _why_no_document(page) or self._write_page(page):
                self._counts.left_out[reason] += 1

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

    def _write_page(self, page: PageRow) -> str | None:
        """Returns the reason if the page is left out."""
        path, origin = self._choose_path(page.url)
        if path is None:
            return "whose names are taken by other files"
        if origin and origin.fetched_at > page.fetched_at:
            return "older than the file of the same URL"
        try:
            _write_whole(path, f"{front_matter(page)}\n{(page.markdown or '').rstrip()}\n".encode())
        except OSError as error:
            raise CrawlstreamError(f"Cannot write {path}: {error.strerror or error}") from None
        self._counts.add(page.url)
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


def _why_no_document(page: PageRow) -> str | None:
    """The reason in words that can follow a number."""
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
