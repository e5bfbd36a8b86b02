"""Reads a seed file that is a table. Each row is a seed, with the columns beside its URL as `meta`."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from crawlstream.schemas.records import Seed
from crawlstream.seedfiles.checks import (
    LINE_TOO_LONG,
    MAX_UNMEASURED_LENGTH,
    OnProblem,
    as_invalid,
    is_comment,
    plain_url,
    size_problem,
    url_problem,
)
from crawlstream.seedfiles.headers import default_key, meta_keys
from crawlstream.seedfiles.layout import Layout
from crawlstream.seedfiles.lines import MAX_LINE, Line
from crawlstream.seedfiles.rows import read_rows


def read_table(lines: Iterable[Line], layout: Layout, on_problem: OnProblem) -> Iterator[Seed]:
    column = layout.column
    header = layout.header
    keys = meta_keys(header)
    del keys[column : column + 1]
    # A row of this width needs no more than its URL checked.
    full_width = len(header) if header and all(keys) else -1
    for number, text, cells in read_rows(lines, layout.delimiter):
        problem: str | None = None
        if cells and len(cells) == full_width and plain_url(cells[column]) and not is_comment(cells[0]):
            seed = Seed(cells.pop(column), None, None, dict(zip(keys, cells)) or None)  # noqa: B905
        elif _is_seed(text.strip(), cells, layout):
            seed, problem = _from_row(text, cells, layout, keys)
        else:
            continue
        if len(text) > MAX_LINE:
            seed = as_invalid(Seed(text))
            problem = LINE_TOO_LONG
        elif not problem and (
            len(text) > MAX_UNMEASURED_LENGTH or ('"' in text and sum(map(len, cells or ())) > MAX_UNMEASURED_LENGTH)
        ):
            problem = size_problem(seed)
        if problem:
            on_problem(number, problem)
        yield seed


def _is_seed(text: str, cells: list[str] | None, layout: Layout) -> bool:
    if cells is None:
        return not is_comment(text)
    if not any(cells) or cells == layout.header:  # joined files repeat their header
        return False
    if not is_comment(cells[0]):
        return True
    # "#1 Plumbing" in a column of names is no comment.
    has_url = 0 < layout.column < len(cells) and not url_problem(cells[layout.column])
    return has_url and not text.startswith(("# ", "// "))


def _from_row(text: str, cells: list[str] | None, layout: Layout, keys: list[str]) -> tuple[Seed, str | None]:
    if cells is None:
        return as_invalid(Seed(text)), "a quote is not closed, or a quoted cell is too long"
    column = layout.column
    width = len(layout.header)
    if width and any(cells[width:]) and layout.delimiter != "\t":
        # The surplus may be the end of the URL.
        problem = f"more cells than the header has; put quotes around a cell with '{layout.delimiter}'"
        return as_invalid(Seed(text)), problem
    url = cells.pop(column) if column < len(cells) else ""
    meta: dict[str, Any] = {}
    for place, (key, cell) in enumerate(zip_longest(keys, cells, fillvalue="")):
        if key or cell:
            position = place if place < column else place + 1  # the URL's cell has been taken out
            meta[key or default_key(position)] = cell
    if not url:
        return as_invalid(Seed(text, meta=meta or None)), f"no URL in column {column + 1}"
    return Seed(url, None, None, meta or None), url_problem(url)
