"""Page records from a WARC file. It has no job, seed, depth or duration, so those are empty."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, BinaryIO

import msgspec
from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from crawlstream.agents.parse.reader import PageReader
from crawlstream.agents.parse.resolver import absolute
from crawlstream.agents.parse.usage.response import response_statements
from crawlstream.agents.parse.usage.statements import usage_field
from crawlstream.export.warc import CODING_HEADERS, NOT_MODIFIED, ORIGINAL_PREFIX, USAGE_FIELD
from crawlstream.extraction.bodies import as_received, body_fields
from crawlstream.extraction.problems import ReadProblems
from crawlstream.extraction.text_formats import COLUMNS
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import MAX_BODY_CEILING, JobOptions
from crawlstream.schemas.records import SCHEMA, Usage

_REDIRECTS = (301, 302, 303, 307, 308)
_READER = PageReader(JobOptions(keep=("text",)))


def warc_records(file: BinaryIO, name: str, problems: ReadProblems) -> Iterator[tuple[str, bytes]]:
    problems.note_loss("its WARC records")
    number = 0
    try:
        for number, entry in enumerate(ArchiveIterator(file), 1):
            if entry.http_headers is None and entry.rec_headers.get_header("WARC-Profile") == NOT_MODIFIED:
                yield f"record {number}", _record(entry, 304, b"")
            if entry.rec_type not in ("response", "revisit") or entry.http_headers is None:
                continue
            body = entry.content_stream().read(MAX_BODY_CEILING + 1)
            status = entry.http_headers.get_statuscode()
            if len(body) <= MAX_BODY_CEILING and (entry.raw_stream.read(1) or entry.raw_stream.tell() < entry.length):
                problems.skip(f"record {number}", "it stops short")
            elif not (status.isascii() and status.isdigit()):
                problems.skip(f"record {number}", "it has no HTTP status")
            else:
                yield f"record {number}", _record(entry, int(status), body)
    except ArchiveLoadFailed:
        raise InputError(f"Cannot read {name}: what follows its record {number} is not WARC") from None


def _record(entry: Any, status: int, body: bytes) -> bytes:
    warc_header = entry.rec_headers.get_header
    headers = _headers(entry.http_headers.headers) if entry.http_headers else {}
    url = warc_header("WARC-Target-URI") or ""
    elsewhere = entry.rec_type == "revisit" and status != 304  # its body is in another record
    marked = bool(warc_header("WARC-Truncated")) and status != 304  # a 304 has no body to cut
    cut = marked or elsewhere or len(body) > MAX_BODY_CEILING
    document = _READER.read(_READER.request(url, status, as_received(headers), body, cut=cut))
    truncated = ["body", *document.truncated] if cut else document.truncated
    record = dict.fromkeys(COLUMNS) | body_fields(body)
    record |= {
        "schema": SCHEMA,
        "id": warc_header("Crawlstream-Id") or warc_header("WARC-Record-ID"),
        "job": "",
        "url": url,
        "seed": "",
        "depth": 0,
        "status": status,
        "fetched_at": warc_header("WARC-Date"),
        "elapsed_ms": 0,
        "headers": headers or None,
        "content_type": document.content_type,
        "encoding": document.encoding,
        "title": document.title,
        "text": document.text or None,
        "body_bytes": len(body),
        "content_hash": sha256(body).hexdigest() if body else None,
        "truncated": truncated or None,
        "redirect_to": absolute(headers["location"], url) if status in _REDIRECTS and "location" in headers else None,
        "canonical": document.canonical,
        "robots": document.robots or None,
        "errors": document.errors or None,
        "usage": _stored_usage(warc_header(USAGE_FIELD)) or usage_field(response_statements(headers, document)),
    }
    return msgspec.json.encode(record)


def _stored_usage(text: str | None) -> Usage | None:
    """Only a file of our own tells what robots.txt said."""
    try:
        return msgspec.json.decode(text, type=Usage) if text else None
    except (msgspec.DecodeError, RecursionError):
        return None


def _headers(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """The headers as the server sent them, in the form that a record has."""
    headers: dict[str, str] = {}
    for written, value in pairs:
        name = written.lower()
        if name != "set-cookie":
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    if ORIGINAL_PREFIX + "transfer-encoding" in headers:
        headers.pop("content-length", None)
    for name in CODING_HEADERS:
        if ORIGINAL_PREFIX + name in headers:
            headers[name] = headers.pop(ORIGINAL_PREFIX + name)
    return headers
