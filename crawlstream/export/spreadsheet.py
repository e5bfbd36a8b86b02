"""Writes CSV that is safe to open in a spreadsheet: no cell starts a formula, or is longer than Excel allows."""

import base64
import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, BinaryIO

import msgspec

from crawlstream.export.rows import ContentRow, LinksRow, Row, json_text, read_row, time_text
from crawlstream.schemas.columns import columns_of
from crawlstream.schemas.records import EXPORTED, Link

CELL_LIMIT = 32_767  # Excel's, in UTF-16 units
CUT_MARK = "…[cut]"
_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20\ufe66\ufe62\ufe63\ufe6b\u207c\u208c\u207a\u208a\u2212"
# What a spreadsheet may trim. The apostrophe is among them so that the one which we add can be told from the page's.
_INVISIBLE = r"\s\x00-\x1f\x7f-\x9f\xad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff'"
_FORMULA = re.compile(rf"'*+[\t\r\n]|[{_INVISIBLE}]*+[{_SIGNS}]")

Cell = str | int | float


class CsvWriter:
    """Writes the records of one topic to an open file: a column for each field, and for `links` a row for each link."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._kind = kind
        self._names = [column.name for column in columns_of(EXPORTED[kind]) if column.name != "links"]
        self._link_names = [column.name for column in columns_of(Link)] if kind == "links" else []
        self._writer = _start_file(file)
        self._writer.writerow(self._names + [f"link_{name}" for name in self._link_names])

    def write(self, records: list[bytes]) -> None:
        for record in records:
            row = read_row(self._kind, record)
            cells = self._cells(row)
            if isinstance(row, LinksRow):
                for link in row.links:
                    self._writer.writerow(cells + [_cell(getattr(link, name))[0] for name in self._link_names])
            else:
                self._writer.writerow(cells)

    def close(self) -> None:
        """Nothing is held back."""

    def _cells(self, row: Row) -> list[Cell]:
        cells: dict[str, Cell] = {}
        cut_fields = []
        for name in self._names:
            cells[name], was_cut = _cell(getattr(row, name))
            if was_cut:
                cut_fields.append(name.removesuffix("_base64"))
        if cut_fields and isinstance(row, ContentRow):
            truncated = dict.fromkeys([*(row.truncated or ()), *cut_fields])
            cells["truncated"], _ = _cell(list(truncated))
        return list(cells.values())


def write_table(file: BinaryIO, names: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
    """Writes a table of items, and returns how many cells were cut."""
    writer = _start_file(file)
    cut = 0
    writer.writerow([safe_text(name)[0] for name in names])
    for row in rows:
        cells = [_cell(value) for value in row]
        cut += sum(was_cut for _, was_cut in cells)
        writer.writerow([cell for cell, _ in cells])
    return cut


def safe_text(text: str) -> tuple[str, bool]:
    """The text of a cell, and whether it was cut."""
    text = text[: CELL_LIMIT + 1]
    if _FORMULA.match(text):
        text = "'" + text
    text = text.replace("\0", "\ufffd")
    if len(text) <= CELL_LIMIT // 2:  # no character takes more than two units
        return text, False
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_LIMIT:
        return text, False
    return units[: 2 * (CELL_LIMIT - len(CUT_MARK))].decode("utf-16-le", "ignore") + CUT_MARK, True


def unescaped(cell: str) -> str:
    """The text of a cell without the apostrophe that `safe_text` has added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _start_file(file: BinaryIO) -> Any:
    file.write(codecs.BOM_UTF8)  # without it Excel assumes the system's code page
    # Quotes keep a cell whole in a program that also splits at semicolons and tabs.
    return csv.writer(codecs.getwriter("utf-8")(file), quoting=csv.QUOTE_NONNUMERIC)


def _cell(value: object) -> tuple[Cell, bool]:
    """The cell for any value of a row, and whether it was cut."""
    match value:
        case None:
            return "", False
        case str():
            return safe_text(value)
        case bool():
            return str(value).lower(), False
        case int() | float():
            return value, False
        case datetime():
            return time_text(value), False
        case bytes():
            return safe_text(base64.b64encode(value[:CELL_LIMIT]).decode())
        case msgspec.Raw():
            return safe_text(json_text(value) or "")
        case _:
            return safe_text(msgspec.json.encode(value).decode())
