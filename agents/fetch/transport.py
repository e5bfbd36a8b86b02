"""The wire as an httpx transport, and the way back from httpx's response to ours."""

import asyncio
import re
from contextvars import ContextVar
from dataclasses import dataclass, replace

import httpx

from crawlstream.agents.fetch.gate import Gate
from crawlstream.agents.fetch.location import REDIRECTS, locate
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.wire import Wire, field_value
from crawlstream.schemas.http import FetchError, Reason, Reservation, Response

_DEFAULTS = FetchOptions(user_agent="", timeout=60.0, max_body=10 << 20)
_TOKEN = re.compile(rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_TARGET = re.compile(rb"/[!-~]*")
# They describe the body as sent, and httpx would decode it a second time.
_OF_CODED_BODY = ("content-encoding", "content-length", "transfer-encoding")
_OF_SENT_BODY = (b"content-length", b"transfer-encoding")
# The answers to HEAD and CONNECT are framed in other ways.
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
# The first that matches gives the reason, and whether to try again.
_FAILURES: tuple[tuple[type[httpx.RequestError], Reason, bool], ...] = (
    (httpx.TimeoutException, "timeout", True),
    (httpx.RemoteProtocolError, "bad_response", True),
    (httpx.DecodingError, "bad_response", False),
    (httpx.LocalProtocolError, "connect_error", False),
    (httpx.RequestError, "connect_error", True),
)


class _OpenGate:
    async def wait(self) -> None:
        pass

    def answered(self) -> None:
        pass


@dataclass(slots=True)
class _Call:
    """One fetch on its way through the wrappers."""

    url: str
    parsed: httpx.URL
    target: bytes
    options: FetchOptions
    gate: Gate
    open: bool = True  # the fetcher is waiting for it, and will take over the claim
    method: str = "GET"
    last: Response | None = None
    claim: Reservation | None = None

    def hold(self, claim: Reservation | None) -> None:
        if self.claim is not None:
            self.claim.release()
        self.claim = claim


# Not in the request's extensions: a wrapper that built a request of its own would then slip past the gate.
_CALL: ContextVar[_Call | None] = ContextVar("call", default=None)


class Transport(httpx.AsyncBaseTransport):
    """Requests through the guard, the pool and the limits. The response's `fetched` extension is its `Fetched`.

    Outside a fetch it sends only GET with no body.
    Errors are httpx's, each caused by its FetchError. Closing it does nothing: the fetcher owns the connections.
    """

    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        call = _CALL.get()
        if call is None or not call.open:
            timeout = request.extensions.get("timeout", {}).get("read") or _DEFAULTS.timeout
            call = _Call(str(url), url, url.raw_path, replace(_DEFAULTS, timeout=timeout), _OpenGate(), open=False)
        call.hold(None)  # or a wrapper that asks twice could wait for the bytes of its own first answer
        text, target = (call.url, call.target) if url == call.parsed else (str(url), url.raw_path)
        origin = f"{url.scheme}://{url.netloc.decode()}"
        try:
            fetched = await self._wire.exchange(text, origin, _encode(request, target, call), call.options, call.gate)
        except FetchError as error:
            kinds = {"timeout": httpx.ReadTimeout, "bad_response": httpx.RemoteProtocolError}
            raise kinds.get(error.reason, httpx.ConnectError)(error.detail, request=request) from error
        call.last = fetched
        if call.open:
            call.hold(fetched.claim)
        else:
            fetched.release()
        return _response(fetched)


def _encode(request: httpx.Request, target: bytes, call: _Call) -> bytes:
    method, headers = request.method, request.headers.raw
    sized = any(name.lower() in _OF_SENT_BODY for name, _ in headers)
    if not call.open and (method != "GET" or sized):
        raise httpx.LocalProtocolError("only GET with no body is supported", request=request)
    if method not in (*_METHODS, call.method):
        raise httpx.LocalProtocolError(f"the method must be one of {', '.join(_METHODS)}", request=request)
    if not isinstance(request.stream, httpx.ByteStream):
        raise httpx.LocalProtocolError("the body must have been read", request=request)
    if not _TARGET.fullmatch(target) or not all(_TOKEN.fullmatch(name) for name, _ in headers):
        raise httpx.LocalProtocolError("the target or a header's name is not valid", request=request)
    body = request.read()
    if sized or body:  # a wrong length would put the rest of the body before the connection's next request
        headers = [field for field in headers if field[0].lower() not in _OF_SENT_BODY]
        headers.append((b"Content-Length", b"%d" % len(body)))
    fields = b"".join(b"%b: %b\r\n" % (name, field_value(value)) for name, value in headers)
    return b"%b %b HTTP/1.1\r\n%b\r\n%b" % (method.encode(), target, fields, body)


def _response(fetched: Response) -> httpx.Response:
    fields = [
        (name.encode("latin-1"), value.encode("latin-1"))
        for name, values in fetched.headers.items()
        if name not in _OF_CODED_BODY
        for value in values.split("\n")
    ]
    fields += [(b"set-cookie", cookie.encode("latin-1")) for cookie in fetched.set_cookies]
    stream = httpx.ByteStream(fetched.body)
    return httpx.Response(fetched.status, headers=fields, stream=stream, extensions={"fetched": fetched})


async def fetch_through(
    transport: httpx.AsyncBaseTransport, url: str, request: bytes, options: FetchOptions, gate: Gate
) -> Response:
    """Make the same request as an httpx one, for a transport that wraps or replaces ours."""
    head, _, body = request.partition(b"\r\n\r\n")
    line, *lines = head.split(b"\r\n")
    method, target, _ = line.split(b" ")
    fields = [(name, value) for name, _, value in (field.partition(b": ") for field in lines)]
    try:
        call = _Call(url, httpx.URL(url), target, options, gate, method=method.decode())
    except (httpx.InvalidURL, UnicodeError) as error:
        raise FetchError("connect_error", "httpx does not take this URL", False) from error
    timeout = dict.fromkeys(("connect", "read", "write", "pool"), options.timeout)
    token = _CALL.set(call)
    try:
        response = await transport.handle_async_request(
            httpx.Request(
                call.method, call.parsed, headers=fields, content=body or None, extensions={"timeout": timeout}
            )
        )
        fetched = _fetched(response, await _body(response, options), call)
        fetched.claim, call.claim = call.claim, None
        return fetched
    except httpx.RequestError as error:
        if isinstance(error.__cause__, FetchError):
            raise error.__cause__ from None
        reason, retryable = next(row[1:] for row in _FAILURES if isinstance(error, row[0]))
        raise FetchError(reason, str(error) or type(error).__name__, retryable) from error
    finally:
        call.open = False
        call.hold(None)
        _CALL.reset(token)


async def read_whole(response: httpx.Response) -> httpx.Response:
    """A plain copy of a wrapper's response, with its body read and decoded."""
    call = _CALL.get()
    body = await _body(response, call.options if call else _DEFAULTS)
    fields = [field for field in response.headers.raw if field[0].lower().decode("latin-1") not in _OF_CODED_BODY]
    fetched = response.extensions.get("fetched")
    extensions = {"fetched": fetched} if isinstance(fetched, Response) else {}
    stream = httpx.ByteStream(body)
    return httpx.Response(int(response.status_code), headers=fields, stream=stream, extensions=extensions)


async def _body(response: httpx.Response, options: FetchOptions) -> bytes:
    """Read no further than is needed to tell that it is too long."""
    if isinstance(response.stream, httpx.ByteStream):
        return await response.aread()
    body = bytearray()
    try:
        async with asyncio.timeout(options.timeout):
            async for piece in response.aiter_bytes():
                body += piece
                if len(body) > options.max_body:
                    break
    except TimeoutError:
        raise FetchError("timeout", f"the body did not end in {options.timeout:g} s", True) from None
    finally:
        await response.aclose()
    return bytes(body)


def _fetched(response: httpx.Response, body: bytes, call: _Call) -> Response:
    fetched: Response = response.extensions.get("fetched") or call.last or Response(response.status_code, {})
    fetched = replace(fetched)  # a wrapper may keep the response, and answer with it again
    headers = {name: fetched.headers[name] for name in _OF_CODED_BODY if name in fetched.headers}
    fields: dict[str, list[str]] = {}
    for name, value in response.headers.raw:
        fields.setdefault(name.decode("latin-1").lower(), []).append(value.decode("latin-1"))
    fetched.set_cookies = fields.pop("set-cookie", [])
    headers.update((name, "\n".join(values)) for name, values in fields.items())
    if (response.status_code, headers.get("location")) != (fetched.status, fetched.headers.get("location")):
        fetched.status, fetched.headers, fetched.location = response.status_code, headers, None
        if fetched.status in REDIRECTS:
            locate(fetched, call.url)
    limit = call.options.max_body
    fetched.headers, fetched.body = headers, body[:limit]
    if len(body) > limit:
        fetched.cut = True
        fetched.add_note(f"the body is over {limit} bytes")
    return fetched
