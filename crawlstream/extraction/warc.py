"""Page records from a WARC file. It has no job, seed, depth or duration, so those are empty."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, BinaryIO

import msgspec
from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from crawlstream.agents.parse.document import read_document
from crawlstream.agents.parse.resolver import absolute
from crawlstream.export.warc import AS_SENT, ORIGINAL
from crawlstream.extraction.bodies import as_received, body_fields
from crawlstream.extraction.faults import Faults
from crawlstream.extraction.texts import COLUMNS
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import MAX_BODY_CEILING
from crawlstream.schemas.records import SCHEMA

_REDIRECTS = (301, 302, 303, 307, 308)


def warc_records(file: BinaryIO, name: str, faults: Faults) -> Iterator[tuple[str, bytes]]:
    faults.lose("its WARC records")
    number = 0
    try:
        for number, entry in enumerate(ArchiveIterator(file), 1):
            if entry.rec_type not in ("response", "revisit") or entry.http_headers is None:
                continue
            body = entry.content_stream().read(MAX_BODY_CEILING + 1)
            status = entry.http_headers.get_statuscode()
            if len(body) <= MAX_BODY_CEILING and (entry.raw_stream.read(1) or entry.raw_stream.tell() < entry.length):
                faults.skip(f"record {number}", "it stops short")
            elif not (status.isascii() and status.isdigit()):
                faults.skip(f"record {number}", "it has no HTTP status")
            else:
                yield f"record {number}", _record(entry, int(status), body)
    except ArchiveLoadFailed:
        raise InputError(f"Cannot read {name}: what follows its record {number} is not WARC") from None


def _record(entry: Any, status: int, body: bytes) -> bytes:
    about, headers = entry.rec_headers.get_header, _headers(entry.http_headers.headers)
    url, elsewhere = about("WARC-Target-URI") or "", entry.rec_type == "revisit" and status != 304
    cut = bool(about("WARC-Truncated")) or elsewhere or len(body) > MAX_BODY_CEILING
    document = read_document(url, as_received(headers), body, token="", want_text=True, want_link_text=False, cut=cut)
    record = dict.fromkeys(COLUMNS) | body_fields(body)
    record |= {
        "schema": SCHEMA,
        "id": about("Crawlstream-Id") or about("WARC-Record-ID"),
        "job": "",
        "url": url,
        "seed": "",
        "depth": 0,
        "status": status,
        "fetched_at": about("WARC-Date"),
        "elapsed_ms": 0,
        "headers": headers or None,
        "content_type": document.content_type,
        "encoding": document.encoding,
        "title": document.title,
        "text": document.text or None,
        "body_bytes": len(body),
        "content_hash": sha256(body).hexdigest() if body else None,
        "truncated": ["body"] * cut + document.truncated or None,
        "redirect_to": absolute(headers["location"], url) if status in _REDIRECTS and "location" in headers else None,
        "canonical": document.canonical,
        "robots": document.robots or None,
        "errors": document.errors or None,
    }
    return msgspec.json.encode(record)


def _headers(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """As the server sent them."""
    headers: dict[str, str] = {}
    for written, value in pairs:
        if (name := written.lower()) != "set-cookie":
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    if ORIGINAL + "transfer-encoding" in headers:
        headers.pop("content-length", None)
    for name in AS_SENT:
        if ORIGINAL + name in headers:
            headers[name] = headers.pop(ORIGINAL + name)
    return headers
