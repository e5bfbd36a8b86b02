"""The status line and headers of a response, read as leniently as browsers read them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from crawlstream.schemas.headers import TOKEN
from crawlstream.schemas.http import FetchError

MAX_HEAD = 256 << 10
MAX_FIELDS = 2000

# Blank lines, and up to four stray bytes such as a byte order mark, may come first.
_START = re.compile(rb"[ \t\r\n]{0,64}+[^<]{0,4}?(?=HTTP)", re.IGNORECASE)
_LONGEST_START = 64 + 4 + len("HTTP")
_LONGEST_STATUS = 128  # up to its code
_END = re.compile(rb"\n\r?\n")
_STATUS = re.compile(r"HTTP(?:[ \t]*/[ \t]*(\d)(?:\.(\d))?)?[^ \t\r\n]*[ \t]*(\d{0,4})", re.IGNORECASE | re.ASCII)
_NO_LINE_ENDS = bytes.maketrans(b"\r\n\0", b"   ")

# Names as sent, to the same in lower case: a look-up is cheaper than checking each.
_NAME_CACHE: dict[str, str] = {}


@dataclass(slots=True)
class Head:
    """A response's status, headers and framing.

    With no `length` and not `chunked`, the body ends with the connection.
    """

    status: int
    headers: dict[str, str]
    set_cookies: list[str]
    length: int | None = None
    chunked: bool = False
    keep_alive: bool = False
    headless: bool = False  # the server sent markup with no status line
    note: str | None = None


class HeadParser:
    """Is fed the first bytes of a response until it has the head. The bytes after the head are left in `rest`."""

    __slots__ = ("_buffer", "_bytes_left", "rest")

    def __init__(self) -> None:
        self._buffer: bytes | bytearray = b""
        self._bytes_left = MAX_HEAD
        self.rest = b""

    def feed(self, data: bytes) -> Head | None:
        """Returns the head once it is complete. Interim (1xx) responses are skipped."""
        searched = len(self._buffer)
        buffer: bytes | bytearray = data
        if searched:
            self._buffer += data
            buffer = self._buffer
        at = 0
        while start := _START.match(buffer, at):
            begin = start.end()
            end = _END.search(buffer, searched - 2 if searched - 2 > begin else begin)
            if (end.end() if end else len(buffer)) > self._bytes_left:
                raise head_too_long()
            if end is None:
                break
            head = _parse(buffer[begin : end.start()].decode("latin-1"))
            at = end.end()
            if head.status >= 200:
                self.rest = bytes(buffer[at:])
                return head
        else:
            if len(buffer) - at >= _LONGEST_START:
                return self._headless_response(bytes(buffer[at:]))
        if at or not searched:
            self._buffer = bytearray(buffer[at:])
            self._bytes_left -= at
        return None

    def finish(self) -> Head:
        """The head of a response that the server closed before any blank line."""
        buffer = bytes(self._buffer)
        start = _START.match(buffer)
        if start is None and not b"HTTP".startswith(buffer.strip()):
            return self._headless_response(buffer)
        if start and buffer.endswith(b"\n"):
            head = _parse(buffer[start.end() :].decode("latin-1"))
            if head.status >= 300:  # a redirect or error needs no body, but a page does
                head.note = "the headers have no end"
                return head
        raise FetchError("bad_response", "the connection closed in the headers", True)

    def _headless_response(self, data: bytes) -> Head:
        if not data[:_LONGEST_START].removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
            raise FetchError("bad_response", f"the answer is not HTTP: it starts {repr(data[:24])[1:]}", False)
        self.rest = data
        return Head(200, {}, [], headless=True, note="the response has no status line or headers")


def head_too_long() -> FetchError:
    return FetchError("bad_response", f"the headers are over {MAX_HEAD >> 10} KiB", False)


def head_from_fields(fields: Sequence[tuple[bytes, bytes]]) -> Head:
    """The head of an HTTP/2 response. Its body is never chunked, whatever the headers say."""
    code = next((value for name, value in fields if name == b":status"), b"").strip().partition(b" ")[0]
    if not (len(code) == 3 and code.isdigit() and code >= b"200"):
        detail = f"{repr(code[:24])[1:]} is not a final HTTP status" if code else "the response has no status"
        raise FetchError("bad_response", detail, False)
    head = Head(int(code), {}, [])
    lines = [
        (b"%b:%b" % (name, value)).translate(_NO_LINE_ENDS).decode("latin-1").lstrip(" \t")
        for name, value in fields
        if b":" not in name
    ]
    _read_fields(lines, head)
    _read_framing(head, is_http11=False)
    return head


def tokens(value: str) -> list[str]:
    """The items of a header that is a list, in lower case."""
    return [item.strip(" \t") for item in value.lower().replace("\n", ",").split(",")]


def _parse(text: str) -> Head:
    first, *lines = filter(None, text.replace("\r", "\n").replace("\0", " ").split("\n"))
    status, is_http11, note = _read_status(first[:_LONGEST_STATUS])
    head = Head(status, {}, [])
    head.note = note
    _read_fields(lines, head)
    _read_framing(head, is_http11)
    return head


@lru_cache(maxsize=256)
def _read_status(text: str) -> tuple[int, bool, str | None]:
    """The code, whether the version is 1.1 or later, and a note."""
    line = _STATUS.match(text)
    assert line is not None  # everything after "HTTP" is optional
    major, minor, code = line.groups("0")
    status = int(code) if code else 200
    if not 100 <= status <= 999:
        raise FetchError("bad_response", f"{code} is not an HTTP status", False)
    return status, (major, minor) >= ("1", "1"), None if code else "the status line has no code"


def _read_fields(lines: list[str], head: Head) -> None:
    if len(lines) > MAX_FIELDS:
        raise FetchError("bad_response", f"there are over {MAX_FIELDS} header lines", False)
    headers = head.headers
    cookies = head.set_cookies
    name = None
    for line in lines:
        sent, colon, value = line.partition(":")
        known = colon and (_NAME_CACHE.get(sent) or _normalise_name(sent))
        if known:
            name = known
            value = value.strip(" \t")
            if name == "set-cookie":
                cookies.append(value)
            elif name in headers:
                headers[name] += "\n" + value
            else:
                headers[name] = value
        elif line[0] not in " \t":
            name = None
        elif name == "set-cookie":
            cookies[-1] = _unfolded(cookies[-1], line)
        elif name is not None:
            headers[name] = _unfolded(headers[name], line)


def _unfolded(value: str, line: str) -> str:
    line = line.strip(" \t")
    return f"{value} {line}" if line and value[-1:] not in ("", "\n") else value + line


def _normalise_name(sent: str) -> str | None:
    name = sent.rstrip(" \t")
    if not TOKEN.fullmatch(name):
        return None
    if len(sent) > 64:
        return name.lower()
    if len(_NAME_CACHE) >= 4096:
        _NAME_CACHE.clear()
    _NAME_CACHE[sent] = name.lower()
    return _NAME_CACHE[sent]


def _read_framing(head: Head, is_http11: bool) -> None:
    headers = head.headers
    connection = headers.get("connection", "").lower()
    head.keep_alive = "close" not in connection and (is_http11 or "keep-alive" in connection)
    if head.status < 200 or head.status in (204, 304):
        head.length = 0
    elif is_http11 and "transfer-encoding" in headers and "chunked" in tokens(headers["transfer-encoding"]):
        head.chunked = True
    elif "content-length" in headers:
        length = headers["content-length"]
        if not length.isdecimal():
            length, *others = set(tokens(length))
            if others:
                raise FetchError("bad_response", "the Content-Length headers disagree", False)
        if length.isdecimal() and len(length) < 20:
            head.length = int(length)
