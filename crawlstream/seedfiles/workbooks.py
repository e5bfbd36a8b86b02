"""Reads the sheets of an Excel workbook as lines, with tabs between the cells, so that they are judged as any table."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import count
from typing import IO, Any

from crawlstream.seedfiles.lines import Line, UnreadableError

_MOST_ROWS = 2**20  # Excel's own limit


def read_sheets(file: IO[bytes]) -> Iterator[tuple[str, Iterator[Line]]]:
    """Each visible sheet's name, if there are several, and its rows by their numbers."""
    import openpyxl  # slow to import

    with _as_unreadable():
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(workbook):
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            yield f"sheet {sheet.title}" if len(sheets) > 1 else "", _lines(sheet)


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs declare too few rows
    rows = sheet.iter_rows(values_only=True)
    width = 0
    for number in count(1):
        with _as_unreadable():
            row = next(rows, None)
        if row is None:
            return
        if number > _MOST_ROWS:
            raise UnreadableError(f"a sheet has more than {_MOST_ROWS:,} rows")
        cells = list(map(_text_of, row))
        while cells and not cells[-1]:
            cells.pop()
        width = max(width, len(cells))
        if cells:  # a workbook leaves out the empty cells at a row's end
            yield number, "\t".join(cells + [""] * (width - len(cells)))


def _text_of(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    text = " ".join(str(value).split())
    return '"{}"'.format(text.replace('"', '""')) if '"' in text else text


@contextmanager
def _as_unreadable() -> Iterator[None]:
    """openpyxl raises errors of any type for a damaged file, and warns of styles, which do not matter here."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        raise UnreadableError(f"it is a damaged workbook ({type(error).__name__}); save it again, or as CSV") from error
