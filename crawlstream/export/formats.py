"""Chooses a file's writer by the ending of its name. A format's library is loaded only when it is used."""

import os
import re
from functools import partial

from crawlstream.export.documents import check_folder, is_folder
from crawlstream.export.storage import S3_SCHEME, is_s3
from crawlstream.jobs.files import LINE_ENDINGS, Format, Lines, check_ending, check_target
from crawlstream.schemas.errors import InputError

CSV = ".csv"
PARQUET = ".parquet"
WARC = ".warc.gz"
ENDINGS = (*LINE_ENDINGS, CSV, PARQUET, WARC)
GROUP_BYTES = 16 * 2**20  # of JSON, for one row group of Parquet
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


def ending_of(target: str) -> str:
    """The ending that names the format. It is empty for a stream whose name has none."""
    return next((ending for ending in ENDINGS if target.lower().endswith(ending)), "")


def check_output(target: str, kind: str = "pages", *, allow_s3: bool = False) -> None:
    if is_s3(target) and allow_s3:
        _check_s3_url(target)
    elif _URL.match(target):
        raise InputError("-o must be a path on this machine. Only `export` also takes s3://BUCKET/FILE")
    elif is_folder(target):
        check_folder(target, kind)
    else:
        check_target(target, ENDINGS)
    if ending_of(target) == WARC and kind != "pages":
        raise InputError(f"A WARC file holds only pages. Write --topic {kind} to a .jsonl, .csv or .parquet file")


def _check_s3_url(target: str) -> None:
    bucket, *names = target[len(S3_SCHEME) :].split("/")
    if "?" in target or not re.fullmatch(r"[\w.-]+", bucket):  # it may hold a key, so the message leaves it out
        raise InputError(
            "-o must be s3://BUCKET/FILE, with no credentials or options. Those go in AWS_ACCESS_KEY_ID, "
            "AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL"
        )
    if not names or {"", ".", ".."} & set(names):
        raise InputError(f"Cannot write {target}: it must name a file, such as s3://{bucket}/crawl/pages.parquet")
    check_ending(target, ENDINGS)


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
