"""Page records from the lines of JSON and CSV files. Each comes with its place, for messages."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from crawlstream.export.rows import PageRow
from crawlstream.export.spreadsheet import CUT_MARK, unguarded
from crawlstream.extraction.faults import Faults

COLUMNS = PageRow.__struct_fields__
_NUMBERS = ("schema", "depth", "status", "elapsed_ms", "body_bytes")
_JSON = ("meta", "headers", "truncated", "robots", "fields", "errors")
_LONGEST_INDENTED = 100_000  # lines


def json_records(lines: Iterable[str], faults: Faults) -> Iterator[tuple[str, bytes]]:
    """One on each line, or indented as `try` and jq print them, and in an array or not."""
    held: list[str] = []
    start, margin = 0, ""
    for number, line in enumerate(lines, 1):
        text = line.strip(" \t\r\n\x1a\0")
        if held:
            if line.startswith((margin + " ", margin + "\t")) or not text:
                held.append(text)
                if len(held) < _LONGEST_INDENTED:
                    continue
            whole = text in ("}", "},")
            yield f"line {start}", ("".join(held) + "}" * whole).encode()
            held = []
            if whole:
                continue
        if text == "{":
            held, start, margin = [text], number, line[: line.index("{")]
        elif text.startswith("[{") and (records := _array(text)):
            yield from ((f"record {n} in line {number}", bytes(each)) for n, each in enumerate(records, 1))
        elif text not in ("", "[", "]", "[]"):
            yield f"line {number}", text.removesuffix(",").encode()
    if held:
        faults.skip(f"line {start}", "the record has no end")


def _array(text: str) -> list[msgspec.Raw]:
    try:
        return msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        return []


def csv_records(header: str, lines: Iterable[str], faults: Faults) -> Iterator[tuple[str, bytes]]:
    """`lines` include the header. A spreadsheet may have saved them with another delimiter."""
    reader = csv.reader(lines, delimiter=max(",;\t", key=header.count), strict=True)
    header_cells: list[str] = []
    names: list[str] = []
    while True:
        place = f"line {reader.line_num + 1}"
        try:
            if (cells := next(reader, None)) is None:
                return
            if not any(map(str.strip, cells)) or cells == header_cells or cells == ["\x1a"]:
                continue
            if not names:
                header_cells, names = cells, [cell.strip().lower() for cell in cells]
                if set(names) - set(COLUMNS):
                    faults.lose("the columns that were added to it")
            elif len(cells) != len(names):
                faults.skip(place, f"it has {len(cells)} cells, and the header has {len(names)}")
            else:
                yield place, _record(dict(zip(names, cells, strict=True)), faults)
        except (csv.Error, ValueError) as error:
            faults.skip(place, error)


def _record(cells: dict[str, str], faults: Faults) -> bytes:
    record: dict[str, Any] = {}
    for name in COLUMNS:
        cell = unguarded(cells.get(name, ""))
        cut = cell.endswith(CUT_MARK) and f'"{name.removesuffix("_base64")}"' in cells.get("truncated", "")
        if cut and name in _JSON:
            faults.lose("the cells that were cut")
            cell = ""
        elif cut and name in ("body", "body_base64"):
            cell = cell.removesuffix(CUT_MARK)
            cell = cell if name == "body" else cell[: len(cell) - len(cell) % 4]
        try:
            record[name] = _value(name, cell)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise ValueError(f"its {name} cannot be {cell[:40]!r}") from None
    return msgspec.json.encode(record)


def _value(name: str, cell: str) -> object:
    if not cell:
        return "" if name in ("job", "seed") else None
    if name in _NUMBERS:
        return int(cell)
    if name in _JSON or name == "changed":
        text = cell.lower() if name == "changed" else cell.replace("\n", " ").replace("\r", " ")
        return msgspec.json.decode(text, type=msgspec.Raw)
    return cell
