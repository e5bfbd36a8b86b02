"""The bridge to httpx, which lets a plugin's `fetch` hook see and change a request and its response.

A wrapped fetch goes: `fetch_through` (to httpx's types), the wrappers, `Transport` (back to ours), the ProtocolRouter.
"""

import asyncio
import re
from contextvars import ContextVar
from dataclasses import dataclass, replace

import httpx

from crawlstream.agents.fetch.gate import Gate, OpenGate
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.request import check_url, safe_value
from crawlstream.agents.fetch.response.location import REDIRECT_STATUSES, resolve_location
from crawlstream.agents.fetch.router import ProtocolRouter
from crawlstream.schemas.headers import TOKEN
from crawlstream.schemas.http import FetchError, Reason, Request, Reservation, Response

_DEFAULTS = FetchOptions(user_agent="", timeout=60.0, max_body=10 << 20)
_TARGET = re.compile(rb"/[!-~]*")
# These describe the body as the server sent it. With them, httpx would decode the body a second time.
_ENCODING_HEADERS = ("content-encoding", "content-length", "transfer-encoding")
_FRAMING_HEADERS = ("content-length", "transfer-encoding")
# The responses to HEAD and CONNECT are framed in other ways.
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
# The first row that matches an httpx error gives its reason, and whether to retry.
_REASONS: tuple[tuple[type[httpx.RequestError], Reason, bool], ...] = (
    (httpx.TimeoutException, "timeout", True),
    (httpx.RemoteProtocolError, "bad_response", True),
    (httpx.DecodingError, "bad_response", False),
    (httpx.LocalProtocolError, "connect_error", False),
    (httpx.RequestError, "connect_error", True),
)
_HTTPX_ERRORS = {"timeout": httpx.ReadTimeout, "bad_response": httpx.RemoteProtocolError}


@dataclass(slots=True)
class _FetchContext:
    """What `Transport` must know of the fetch that a wrapper's request belongs to."""

    request: Request  # as it was before the wrappers
    url: httpx.URL  # the same request's
    options: FetchOptions
    gate: Gate
    active: bool = True  # `fetch_through` is waiting, and will take over the reservation
    last_response: Response | None = None
    reservation: Reservation | None = None

    def replace_reservation(self, reservation: Reservation | None) -> None:
        if self.reservation is not None:
            self.reservation.release()
        self.reservation = reservation


# It is not kept in the request's extensions, because a wrapper that built a new request would then skip the gate.
_CONTEXT: ContextVar[_FetchContext | None] = ContextVar("fetch", default=None)


class Transport(httpx.AsyncBaseTransport):
    """An httpx transport that sends through the ProtocolRouter, with its address guard, pool and limits.

    A response's `fetched` extension is our own Response. Errors are httpx's, each caused by a FetchError.
    Outside a fetch it sends only GET with no body. Closing it does nothing, since the Fetcher owns the connections.
    """

    def __init__(self, router: ProtocolRouter) -> None:
        self._router = router

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        context = _CONTEXT.get()
        if context is None or not context.active:
            context = _standalone_context(request)
        # Otherwise a wrapper that sends twice could wait for the memory of its own first response.
        context.replace_reservation(None)
        try:
            response = await self._router.send(_from_httpx_request(request, context), context.options, context.gate)
        except FetchError as error:
            raise _HTTPX_ERRORS.get(error.reason, httpx.ConnectError)(error.detail, request=request) from error
        context.last_response = response
        if context.active:
            context.replace_reservation(response.reservation)
        else:
            response.release()
        return _to_httpx_response(response)


async def fetch_through(
    transport: httpx.AsyncBaseTransport, request: Request, options: FetchOptions, gate: Gate
) -> Response:
    """Sends a prepared request through a transport that wraps or replaces ours."""
    try:
        context = _FetchContext(request, httpx.URL(request.url), options, gate)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise FetchError("connect_error", "httpx does not take this URL", False) from error
    token = _CONTEXT.set(context)
    try:
        wrapped = await transport.handle_async_request(_to_httpx_request(context))
        response = _from_httpx_response(wrapped, await _read_body(wrapped, options), context)
        response.reservation = context.reservation
        context.reservation = None
        return response
    except httpx.RequestError as error:
        if isinstance(error.__cause__, FetchError):
            raise error.__cause__ from None
        reason, retryable = next((reason, retry) for kind, reason, retry in _REASONS if isinstance(error, kind))
        raise FetchError(reason, str(error) or type(error).__name__, retryable) from error
    finally:
        context.active = False
        context.replace_reservation(None)
        _CONTEXT.reset(token)


async def read_whole(response: httpx.Response) -> httpx.Response:
    """Returns a plain copy of a wrapper's response, with its body read and decoded."""
    context = _CONTEXT.get()
    body = await _read_body(response, context.options if context else _DEFAULTS)
    headers = [
        (name, value) for name, value in response.headers.raw if name.lower().decode("latin-1") not in _ENCODING_HEADERS
    ]
    original = response.extensions.get("fetched")
    extensions = {"fetched": original} if isinstance(original, Response) else {}
    stream = httpx.ByteStream(body)
    return httpx.Response(int(response.status_code), headers=headers, stream=stream, extensions=extensions)


def _standalone_context(request: httpx.Request) -> _FetchContext:
    """For a request that belongs to no fetch, such as one from an `httpx.AsyncClient`."""
    timeout = request.extensions.get("timeout", {}).get("read") or _DEFAULTS.timeout
    options = replace(_DEFAULTS, timeout=timeout)
    return _FetchContext(Request(url_text(request.url)), request.url, options, OpenGate(), active=False)


def url_text(url: httpx.URL) -> str:
    """The URL without its credentials and fragment, and always with a path."""
    return f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}"


def _to_httpx_request(context: _FetchContext) -> httpx.Request:
    request = context.request
    headers = [(name.encode(), value.encode("latin-1")) for name, value in request.headers]
    timeout = dict.fromkeys(("connect", "read", "write", "pool"), context.options.timeout)
    return httpx.Request(
        request.method, context.url, headers=headers, content=request.body or None, extensions={"timeout": timeout}
    )


def _from_httpx_request(request: httpx.Request, context: _FetchContext) -> Request:
    """Returns a prepared Request with the wrapper's headers. Raises httpx.LocalProtocolError or FetchError."""
    headers = [(name.decode("latin-1"), safe_value(value.decode("latin-1"))) for name, value in request.headers.raw]
    has_framing = any(name.lower() in _FRAMING_HEADERS for name, _ in headers)
    if not context.active and (request.method != "GET" or has_framing):
        raise httpx.LocalProtocolError("only GET with no body is supported", request=request)
    if request.method not in (*_METHODS, context.request.method):
        raise httpx.LocalProtocolError(f"the method must be one of {', '.join(_METHODS)}", request=request)
    if not isinstance(request.stream, httpx.ByteStream):
        raise httpx.LocalProtocolError("the body must have been read", request=request)
    if not _TARGET.fullmatch(request.url.raw_path) or not all(TOKEN.fullmatch(name) for name, _ in headers):
        raise httpx.LocalProtocolError("the target or a header's name is not valid", request=request)
    # httpx normalises URLs, so one that the wrapper left alone is sent as we had it.
    url = context.request.url if request.url == context.url else url_text(request.url)
    check_url(url)
    body = request.read()
    if has_framing or body:  # a wrong length would put the rest of the body before the connection's next request
        headers = [(name, value) for name, value in headers if name.lower() not in _FRAMING_HEADERS]
        headers.append(("Content-Length", str(len(body))))
    return Request(url, request.method, tuple(headers), body)


def _to_httpx_response(response: Response) -> httpx.Response:
    headers = [
        (name.encode("latin-1"), value.encode("latin-1"))
        for name, values in response.headers.items()
        if name not in _ENCODING_HEADERS
        for value in values.split("\n")
    ]
    headers += [(b"set-cookie", cookie.encode("latin-1")) for cookie in response.set_cookies]
    stream = httpx.ByteStream(response.body)
    return httpx.Response(response.status, headers=headers, stream=stream, extensions={"fetched": response})


def _from_httpx_response(wrapped: httpx.Response, body: bytes, context: _FetchContext) -> Response:
    """Returns the wrapper's status, headers and body, with the address, time and notes of the server's response."""
    original: Response = wrapped.extensions.get("fetched") or context.last_response or Response(wrapped.status_code, {})
    values_by_name: dict[str, list[str]] = {}
    for name, value in wrapped.headers.raw:
        values_by_name.setdefault(name.decode("latin-1").lower(), []).append(value.decode("latin-1"))
    set_cookies = values_by_name.pop("set-cookie", [])
    headers = {name: original.headers[name] for name in _ENCODING_HEADERS if name in original.headers}
    headers.update((name, "\n".join(values)) for name, values in values_by_name.items())
    limit = context.options.max_body
    # It is a copy, since a wrapper may keep the original and answer with it again.
    response = replace(
        original, status=wrapped.status_code, headers=headers, set_cookies=set_cookies, body=body[:limit]
    )
    if response.status != original.status or headers.get("location") != original.headers.get("location"):
        response.location = None
        if response.status in REDIRECT_STATUSES:
            resolve_location(response, context.request.url)
    if len(body) > limit:
        response.cut = True
        response.add_note(f"the body is over {limit} bytes")
    return response


async def _read_body(response: httpx.Response, options: FetchOptions) -> bytes:
    """Reads the body, but no further than is needed to tell that it is too long."""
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
