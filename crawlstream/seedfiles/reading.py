"""Opens a seed file and hands its lines to the reader for its layout."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.records import Seed
from crawlstream.schemas.urls import without_password
from crawlstream.seedfiles.archives import Part, read_parts
from crawlstream.seedfiles.checks import OnProblem
from crawlstream.seedfiles.layout import find_layout, holds_url, take_sample
from crawlstream.seedfiles.lines import UnreadableError
from crawlstream.seedfiles.lists import read_list
from crawlstream.seedfiles.opml import is_opml, read_opml
from crawlstream.seedfiles.tables import read_table


def read_seeds(source: Path | BinaryIO, on_problem: OnProblem) -> Iterator[Seed]:
    """Every seed of a file or a stream, with its URL as written. A stream is left open.

    A bad line goes to `on_problem`, with its number and a cause that does not quote it. It is yielded too, as a seed
    that will be answered with `invalid_seed`. InputError, for a file that cannot be read, is raised while iterating.
    """
    try:
        with _open(source) if isinstance(source, Path) else nullcontext(source) as file:
            for part in read_parts(file):
                yield from _read_part(part, on_problem)
    except UnreadableError as error:
        raise InputError(f"Cannot read {_name_of(source)}: {error}.") from error


def _read_part(part: Part, on_problem: OnProblem) -> Iterator[Seed]:
    if not part.name:
        yield from _read_lines(part, on_problem)
        return
    try:
        yield from _read_lines(part, lambda line, cause: on_problem(line, f"{cause} (in {part.name!r})"))
    except UnreadableError as error:
        raise UnreadableError(f"{part.name!r} in it: {error}") from error


def _read_lines(part: Part, on_problem: OnProblem) -> Iterator[Seed]:
    sample = take_sample(part.lines)
    if is_opml(sample):
        return read_opml(chain(sample, part.lines), on_problem)
    layout = find_layout(sample, is_sheet=part.is_sheet)
    if part.name and not holds_url(sample, layout):  # a sheet of notes, or a README
        return iter(())
    body = chain((line for line in sample if line[0] > layout.header_line), part.lines)
    return read_table(body, layout, on_problem) if layout.delimiter else read_list(body, on_problem)


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise UnreadableError(error.strerror) from error


def _name_of(source: Path | BinaryIO) -> str:
    name = source if isinstance(source, Path) else getattr(source, "name", None)
    if name in ("<stdin>", 0):
        return "standard input"
    return without_password(str(name)) if isinstance(name, str | Path) else "the seeds"
