"""Page records from the lines of JSON and CSV files. Each comes with its place, for messages."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from crawlstream.export.spreadsheet import CUT_MARK, unescaped
from crawlstream.extraction.problems import ReadProblems
from crawlstream.schemas.columns import Column, ColumnType, columns_of
from crawlstream.schemas.records import Page

COLUMNS = {column.name: column for column in columns_of(Page)}
_INTEGERS = (ColumnType.VERSION, ColumnType.COUNT, ColumnType.BYTE_COUNT, ColumnType.STATUS)
_WRITTEN_AS_JSON = (
    ColumnType.JSON,
    ColumnType.TEXT_LIST,
    ColumnType.TEXT_MAP,
    ColumnType.RECORD,
    ColumnType.RECORD_LIST,
)
_MAX_RECORD_LINES = 100_000


def json_records(lines: Iterable[str], problems: ReadProblems) -> Iterator[tuple[str, bytes]]:
    """Records may be one to a line, or indented as `try` and jq print them, and in an array or not."""
    held: list[str] = []  # the lines of an indented record, until its closing brace
    start = 0
    margin = ""
    for number, line in enumerate(lines, 1):
        text = line.strip(" \t\r\n\x1a\0")
        if held:
            if line.startswith((margin + " ", margin + "\t")) or not text:
                held.append(text)
                if len(held) < _MAX_RECORD_LINES:
                    continue
            whole = text in ("}", "},")
            if whole:
                held.append("}")
            yield f"line {start}", "".join(held).encode()
            held = []
            if whole:
                continue
        if text == "{":
            held = [text]
            start = number
            margin = line[: line.index("{")]
        elif text.startswith("[{") and (records := _array(text)):
            yield from ((f"record {n} in line {number}", bytes(each)) for n, each in enumerate(records, 1))
        elif text not in ("", "[", "]", "[]"):
            yield f"line {number}", text.removesuffix(",").encode()
    if held:
        problems.skip(f"line {start}", "the record has no end")


def _array(text: str) -> list[msgspec.Raw]:
    try:
        return msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        return []


def csv_records(header: str, lines: Iterable[str], problems: ReadProblems) -> Iterator[tuple[str, bytes]]:
    """`lines` include the header. A spreadsheet may have saved them with another delimiter."""
    reader = csv.reader(lines, delimiter=max(",;\t", key=header.count), strict=True)
    header_cells: list[str] = []
    names: list[str] = []
    while True:
        place = f"line {reader.line_num + 1}"
        try:
            cells = next(reader, None)
            if cells is None:
                return
            if not any(map(str.strip, cells)) or cells == header_cells or cells == ["\x1a"]:
                continue
            if not names:
                header_cells = cells
                names = [cell.strip().lower() for cell in cells]
                if set(names) - set(COLUMNS):
                    problems.note_loss("the columns that were added to it")
            elif len(cells) != len(names):
                problems.skip(place, f"it has {len(cells)} cells, and the header has {len(names)}")
            else:
                yield place, _record(dict(zip(names, cells, strict=True)), problems)
        except (csv.Error, ValueError) as error:
            problems.skip(place, error)


def _record(cells: dict[str, str], problems: ReadProblems) -> bytes:
    record: dict[str, Any] = {}
    for name, column in COLUMNS.items():
        cell = unescaped(cells.get(name, ""))
        cut = cell.endswith(CUT_MARK) and f'"{name.removesuffix("_base64")}"' in cells.get("truncated", "")
        if cut and column.type in _WRITTEN_AS_JSON:
            problems.note_loss("the cells that were cut")
            cell = ""
        elif cut and name in ("body", "body_base64"):
            cell = cell.removesuffix(CUT_MARK)
            if column.type is ColumnType.BASE64:
                cell = cell[: len(cell) - len(cell) % 4]
        try:
            record[name] = _value(column, cell)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise ValueError(f"its {name} cannot be {cell[:40]!r}") from None
    return msgspec.json.encode(record)


def _value(column: Column, cell: str) -> object:
    if not cell:
        return "" if column.name in ("job", "seed") else None  # pages that came from a WARC file have neither
    if column.type in _INTEGERS:
        return int(cell)
    if column.type is ColumnType.BOOLEAN:  # a spreadsheet saves TRUE
        return msgspec.json.decode(cell.lower(), type=msgspec.Raw)
    if column.type in _WRITTEN_AS_JSON:
        return raw_json(cell)
    return cell


def raw_json(text: str) -> msgspec.Raw:
    """Checked JSON on one line, with its numbers as they were written."""
    return msgspec.json.decode(text.replace("\n", " ").replace("\r", " "), type=msgspec.Raw)
