"""The protocol of an HTTP proxy: CONNECT, forwarded requests, and what its answers mean."""

import re
from base64 import b64encode
from collections.abc import Mapping
from ipaddress import IPv6Address

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection
from crawlstream.agents.fetch.network.dialer import Target
from crawlstream.agents.fetch.proxy.errors import (
    NOT_HTTP,
    ProxyDownError,
    ProxyRefusedError,
    SiteUnreachableError,
    unauthorised,
)
from crawlstream.agents.fetch.response.head import Head, HeadParser
from crawlstream.schemas.http import FetchError, Request
from crawlstream.schemas.proxies import ProxyAddress

# A proxy answers these two requests by itself, so no site can influence the answer.
PROBE_REQUEST = b"OPTIONS * HTTP/1.0\r\nMax-Forwards: 0\r\n\r\n"
_AUTH_PROBE_REQUEST = (
    b"HEAD http://crawlstream.invalid/ HTTP/1.1\r\nHost: crawlstream.invalid\r\nConnection: close\r\n\r\n"
)

_AUTH_STATUSES = (401, 407)  # tinyproxy answers a wrong password with 401
_QUOTA_STATUSES = (402, 429)
_PROXY_STATUS = re.compile(r";\s*error=")  # RFC 9209


async def tunnel(connection: Connection, proxy: ProxyAddress, host: Target, port: int, deadline: Deadline) -> None:
    """Opens a tunnel with CONNECT. Raises an error of errors.py, EOFError or TimeoutError."""
    target = f"[{host}]:{port}" if isinstance(host, IPv6Address) else f"{host}:{port}"
    message = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
    if proxy.user is not None:
        message += f"Proxy-Authorization: {_basic_credentials(proxy)}\r\n"
    head = await _round_trip(connection, proxy, f"{message}\r\n".encode(), deadline)
    status = head.status
    if status in _AUTH_STATUSES:
        raise ProxyDownError(proxy, unauthorised(proxy))
    if status in _QUOTA_STATUSES:
        raise ProxyDownError(proxy, f"it takes no more requests ({status})")
    if status == 408 or (status >= 500 and status != 501):
        raise SiteUnreachableError(proxy, f"CONNECT {target} gave {status}")
    if status >= 300:
        raise ProxyRefusedError(proxy, f"CONNECT {target} gave {status}")


async def asks_for_credentials(connection: Connection, proxy: ProxyAddress, deadline: Deadline) -> bool:
    """Whether to send the password with forwarded requests.

    A proxy that needs none may pass it on to the site, as tinyproxy does. Squid never does.
    """
    head = await _round_trip(connection, proxy, _AUTH_PROBE_REQUEST, deadline)
    return head.status in _AUTH_STATUSES or "x-squid-error" in head.headers


def forwarded(request: Request, proxy: ProxyAddress, with_credentials: bool) -> Request:
    """Returns a prepared request with the headers that it needs when the proxy forwards it, with no tunnel."""
    headers = [("Connection", "close") if each == ("Connection", "keep-alive") else each for each in request.headers]
    if with_credentials and proxy.user is not None:
        headers.insert(0, ("Proxy-Authorization", _basic_credentials(proxy)))
    return Request(request.url, request.method, tuple(headers), request.body)


def error_from_proxy(proxy: ProxyAddress, status: int, headers: Mapping[str, str]) -> FetchError | None:
    """The error, if the response to a forwarded request is the proxy's and not the site's. A site could forge it."""
    if status < 400:
        return None
    from_proxy = (
        headers.get("server", "").startswith("tinyproxy")
        or "x-squid-error" in headers
        or _PROXY_STATUS.search(headers.get("proxy-status", ""))
    )
    if status == 407 or (from_proxy and status in _AUTH_STATUSES):
        return ProxyRefusedError(proxy, unauthorised(proxy), retryable=True)
    if not from_proxy:
        return None
    if status >= 500:
        return SiteUnreachableError(proxy, f"the site could not be reached ({status})")
    return ProxyRefusedError(proxy, f"it refuses the request ({status})", retryable=status in _QUOTA_STATUSES)


def _basic_credentials(proxy: ProxyAddress) -> str:
    return "Basic " + b64encode(b":".join(proxy.credentials)).decode()


async def _round_trip(connection: Connection, proxy: ProxyAddress, message: bytes, deadline: Deadline) -> Head:
    if not connection.closed:
        connection.write(message)
    parser = HeadParser()
    head = None
    start = b""
    while head is None:
        data = await connection.read(READ_SIZE, deadline)
        if not data:
            if start and not b"HTTP".startswith(start):
                break
            raise EOFError
        start = (start + data)[:4]
        try:
            head = parser.feed(data)
        except FetchError:
            break
    if head is None or head.headless:
        raise ProxyDownError(proxy, NOT_HTTP)
    connection.unread = parser.rest
    return head
