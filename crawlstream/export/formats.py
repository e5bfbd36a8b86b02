"""Chooses a file's writer by the ending of its name. A format's library is loaded only when it is used."""

import os
from functools import partial

from crawlstream.export.documents import check_folder, is_folder
from crawlstream.jobs.files import LINE_ENDINGS, Format, Lines, check_target
from crawlstream.schemas.errors import InputError

CSV = ".csv"
PARQUET = ".parquet"
WARC = ".warc.gz"
ENDINGS = (*LINE_ENDINGS, CSV, PARQUET, WARC)
GROUP_BYTES = 16 * 2**20  # of JSON, for one row group of Parquet


def ending_of(target: str) -> str:
    """The ending that names the format. It is empty for a stream whose name has none."""
    return next((ending for ending in ENDINGS if target.lower().endswith(ending)), "")


def check_output(target: str, kind: str = "pages") -> None:
    if is_folder(target):
        check_folder(target, kind)
        return
    check_target(target, ENDINGS)
    if ending_of(target) == WARC and kind != "pages":
        raise InputError(f"A WARC file holds only pages. Write --topic {kind} to a .jsonl, .csv or .parquet file")


def format_of(target: str, kind: str = "pages", group_bytes: int = GROUP_BYTES) -> Format:
    ending = ending_of(target)
    if ending == CSV:
        from crawlstream.export.spreadsheet import CsvWriter

        return partial(CsvWriter, kind=kind)
    if ending == PARQUET:
        from crawlstream.export.parquet import ParquetWriter

        return partial(ParquetWriter, kind=kind, group_bytes=group_bytes)
    if ending == WARC:
        from crawlstream.export.warc import WarcWriter

        return partial(WarcWriter, name=os.path.basename(target))
    return partial(Lines, packed=target.lower().endswith(".gz"))
