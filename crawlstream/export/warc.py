"""Writes pages as WARC 1.1. warcio frames the records and computes their digests."""

import gzip
import json
import re
import uuid
from http.client import responses
from io import BytesIO
from typing import Any, BinaryIO
from urllib.parse import quote

import msgspec
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlstream.export.captures import Capture, CaptureIndex
from crawlstream.export.rows import PageRow, time_text
from crawlstream.schemas.headers import TOKEN
from crawlstream.schemas.posts import content_type_of
from crawlstream.schemas.version import __version__

NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
USAGE_FIELD = "Crawlstream-Usage"
# A stored body is decoded, so these headers no longer describe it. They are kept under a prefix.
CODING_HEADERS = ("content-encoding", "transfer-encoding", "content-length")
ORIGINAL_PREFIX = "x-crawler-"
_DESCRIPTION = f"Content and transfer codings are removed. {ORIGINAL_PREFIX}* has those headers as sent."
_BREAKS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_NOT_IN_URI = re.compile(r"[^!-~]|[<>]")
# The value of WARC-Truncated, by the words with which the fetcher says in `errors` why it stopped.
_CUT_REASONS = {"the body is over": "length", "the body did not end": "time", "the connection broke": "disconnect"}


class _HttpHeaders(StatusAndHeaders):  # type: ignore[misc]
    """A response's status line and headers, written in UTF-8."""

    def to_ascii_bytes(self, filter_func: object = None) -> Any:
        """warcio would percent-encode a whole value for one accent, which breaks a Location."""
        return self.to_bytes(filter_func)


class WarcWriter:
    """Writes page records to an open file, each as a gzip member. `name` is for the `warcinfo` record."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        self._buffer = BytesIO()
        self._captures = CaptureIndex()
        self._writer = WARCWriter(self._buffer, gzip=False, warc_version="1.1")  # its own gzip is fixed at level 9
        info = self._writer.create_warcinfo_record(
            _BREAKS.sub(" ", name.encode(errors="replace").decode()),
            {
                "software": f"crawlstream/{__version__}",
                "format": "WARC File Format 1.1",
                "description": _DESCRIPTION,
            },
        )
        self._info_id = info.rec_headers.get_header("WARC-Record-ID")
        self._write_member(info)

    def write(self, records: list[bytes]) -> None:
        for record in records:
            page = msgspec.json.decode(record, type=PageRow)
            response = self._record_of(page)
            self._write_member(response)
            if page.method == "POST":
                self._write_member(self._request_of(page, response))

    def close(self) -> None:
        self._captures.close()

    def _write_member(self, record: Any) -> None:
        self._writer.write_record(record)
        self._file.write(gzip.compress(self._buffer.getvalue(), 3, mtime=0))
        self._buffer.seek(0)
        self._buffer.truncate()

    def _record_of(self, page: PageRow) -> Any:
        url = _as_uri(page.url)
        date = time_text(page.fetched_at)
        fields = {
            "Crawlstream-Id": _as_uri(page.id),
            "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, f'{url} {date} {page.id}').urn}>",
            "WARC-Warcinfo-ID": self._info_id,
            "WARC-Date": date,
        }
        if page.usage and page.usage.sources:
            fields[USAGE_FIELD] = json.dumps(msgspec.to_builtins(page.usage))  # in ASCII, on one line
        create = self._writer.create_warc_record
        if page.status == 304:
            # It has no HTTP head, because replay tools would serve that, with its 304 and no body.
            return create(url, "revisit", warc_headers_dict=fields | self._revisit_fields(page.job, url))
        payload = page.payload or b""
        if reason := _truncation_reason(page, len(payload)):
            fields["WARC-Truncated"] = reason
        head = _http_headers_of(page, len(payload))
        record = create(url, "response", BytesIO(payload), len(payload), warc_headers_dict=fields, http_headers=head)
        if 200 <= page.status < 300 and page.method != "POST":
            digest = record.rec_headers.get_header("WARC-Payload-Digest")
            self._captures.put(page.job, url, Capture(fields["WARC-Record-ID"], date, digest))
        return record

    def _request_of(self, page: PageRow, response: Any) -> Any:
        """Replay tools find a POST's response by the body in the `request` record beside it."""
        url = _as_uri(page.url)
        response_id = response.rec_headers.get_header("WARC-Record-ID")
        fields = {
            "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, f'request {response_id}').urn}>",
            "WARC-Concurrent-To": response_id,
            "WARC-Warcinfo-ID": self._info_id,
            "WARC-Date": time_text(page.fetched_at),
        }
        body = (page.request_body or "").encode()
        host, _, target = url.partition("://")[2].partition("/")
        headers = [("Host", host), ("Content-Type", content_type_of(body)), ("Content-Length", str(len(body)))]
        head = StatusAndHeaders(f"POST /{target} HTTP/1.1", headers, is_http_request=True)
        create = self._writer.create_warc_record
        return create(url, "request", BytesIO(body), len(body), warc_headers_dict=fields, http_headers=head)

    def _revisit_fields(self, job: str, url: str) -> dict[str, str]:
        fields = {"WARC-Profile": NOT_MODIFIED, "WARC-Truncated": "length", "WARC-Refers-To-Target-URI": url}
        if capture := self._captures.get(job, url):
            fields["WARC-Refers-To"] = capture.record_id
            fields["WARC-Refers-To-Date"] = capture.date
            fields["WARC-Payload-Digest"] = capture.payload_digest
        return fields


def _http_headers_of(page: PageRow, length: int) -> _HttpHeaders:
    headers = [("content-length", str(length))]
    for name, value in (page.headers or {}).items():
        if TOKEN.fullmatch(name) and (name.lower(), value) != ("content-length", str(length)):
            headers.append(
                (ORIGINAL_PREFIX + name if name.lower() in CODING_HEADERS else name, _BREAKS.sub(" ", value))
            )
    return _HttpHeaders(f"{page.status} {responses.get(page.status, '')}", headers, "HTTP/1.1")


def _truncation_reason(page: PageRow, length: int) -> str | None:
    if "body" in (page.truncated or ()):
        if length < page.body_bytes:
            return "length"
        errors = " ".join(page.errors or ())
        return next((reason for words, reason in _CUT_REASONS.items() if words in errors), "unspecified")
    return "unspecified" if length < page.body_bytes or _was_not_read(page) else None


def _was_not_read(page: PageRow) -> bool:
    """A record does not say that --content-types left its body unread, so this goes by the headers."""
    headers = page.headers or {}
    if page.body_bytes or page.status == 204 or "content-type" not in headers:
        return False
    if "content-length" in headers:
        return bool(headers["content-length"].strip("0, "))
    return not page.redirect_to


def _as_uri(text: str) -> str:
    return _NOT_IN_URI.sub(lambda found: quote(found[0]), text)
