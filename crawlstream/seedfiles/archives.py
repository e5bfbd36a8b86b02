"""Opens a ZIP archive or an Excel workbook, and gives the lines of each file or sheet in it."""

import io
import lzma
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from crawlstream.schemas.textfiles import PrefixedStream
from crawlstream.seedfiles.lines import ZIP_MAGIC, Line, UnreadableError, read_head, read_lines
from crawlstream.seedfiles.workbooks import read_sheets

_MOST_FILES = 10_000
_MOST_GROWTH = 200  # lists of URLs unpack to 5 to 30 times their size
_ALWAYS_UNPACKED = 16 * 2**20
_MOST_WORKBOOK_BYTES = 512 * 2**20  # its texts are held in memory
_ENCRYPTED = 0x1
_OTHER_DOCUMENTS = {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}  # Office, OpenDocument and Numbers


class Part(NamedTuple):
    """A seed file, or one of the files or sheets in it."""

    lines: Iterator[Line]
    name: str = ""  # empty unless there are several
    is_sheet: bool = False


def read_parts(file: Any, *, may_be_archive: bool = True) -> Iterator[Part]:
    """Each part must be read before the next is taken."""
    head = read_head(file)
    stream = PrefixedStream(head, file)
    if not head.startswith(ZIP_MAGIC):
        yield Part(read_lines(stream))
        return
    with ExitStack() as stack:
        copy = stack.enter_context(tempfile.TemporaryFile())  # an archive's index is at its end, and a pipe cannot seek
        try:
            shutil.copyfileobj(stream, copy)
            archive = stack.enter_context(ZipFile(copy))
        except (BadZipFile, NotImplementedError, ValueError) as error:
            raise UnreadableError("it is a workbook or a ZIP archive, but damaged or cut short") from error
        except OSError as error:
            raise UnreadableError(error.strerror or str(error)) from error
        yield from _parts_of(archive, copy, may_be_archive)


def _parts_of(archive: ZipFile, file: IO[bytes], may_be_archive: bool) -> Iterator[Part]:
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)  # zipfile gives no more than a member declares
    if len(members) > _MOST_FILES:
        raise UnreadableError(f"it holds more than {_MOST_FILES:,} files")
    if unpacked > max(_ALWAYS_UNPACKED, _MOST_GROWTH * file.seek(0, io.SEEK_END)):
        raise UnreadableError(f"it would unpack to over {_MOST_GROWTH} times its size; if that is right, unpack it")
    names = set(archive.namelist())
    if "xl/workbook.xml" in names:
        if unpacked > _MOST_WORKBOOK_BYTES:
            raise UnreadableError(f"it unpacks to over {_MOST_WORKBOOK_BYTES >> 20} MiB; save it as CSV")
        yield from (Part(lines, name, is_sheet=True) for name, lines in read_sheets(file))
    elif names & _OTHER_DOCUMENTS:
        raise UnreadableError("it is a document, but no .xlsx workbook; save it as that, as CSV or as plain text")
    elif not may_be_archive:
        raise UnreadableError("it is an archive within an archive; unpack it")
    else:
        files = [member for member in members if not member.is_dir() and not _is_hidden(member)]
        for member in files:
            yield from _parts_of_member(archive, member, member.filename if len(files) > 1 else "")


def _parts_of_member(archive: ZipFile, member: ZipInfo, name: str) -> Iterator[Part]:
    if member.flag_bits & _ENCRYPTED:
        raise UnreadableError("it is protected by a password; unpack it")
    try:
        with _Member(archive, member) as file:
            for part in read_parts(file, may_be_archive=False):
                yield part._replace(name=", ".join(filter(None, (name, part.name))))
    except UnreadableError as error:
        raise UnreadableError(f"{member.filename!r} in it: {error}") from error


class _Member(io.RawIOBase):
    """A file of an archive, whose damage is raised as UnreadableError."""

    def __init__(self, archive: ZipFile, member: ZipInfo) -> None:
        try:
            self._file = archive.open(member)
        except NotImplementedError as error:
            raise UnreadableError("it is packed by a method that is not supported; unpack it") from error
        except (BadZipFile, ValueError, OSError) as error:
            raise UnreadableError("its ZIP data is damaged") from error

    def read(self, size: int = -1) -> bytes:
        try:
            return self._file.read(size)
        except (BadZipFile, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise UnreadableError("its ZIP data is damaged") from error


def _is_hidden(member: ZipInfo) -> bool:
    """What macOS and Windows add to a folder."""
    parts = PurePosixPath(member.filename).parts
    return any(part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini") for part in parts)
