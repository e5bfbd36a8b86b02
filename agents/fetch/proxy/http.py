"""What is said to an HTTP proxy, and what its answers mean."""

import re
from base64 import b64encode
from collections.abc import Mapping

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.guard import Address
from crawlstream.agents.fetch.heads import Head, HeadParser
from crawlstream.agents.fetch.proxy.faults import NOT_HTTP, DownError, RefusedError, UnreachedError, unauthorised
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress

# A proxy answers these by itself, so no site has a say in the answer.
SIGN_OF_LIFE = b"OPTIONS * HTTP/1.0\r\nMax-Forwards: 0\r\n\r\n"
_NO_SITE = b"HEAD http://crawlstream.invalid/ HTTP/1.1\r\nHost: crawlstream.invalid\r\nConnection: close\r\n\r\n"

_LOG_IN = (401, 407)  # tinyproxy answers a wrong password with 401
_USED_UP = (402, 429)
_PROXY_STATUS = re.compile(r";\s*error=")  # RFC 9209


async def tunnel(connection: Connection, proxy: ProxyAddress, address: Address, port: int, clock: Clock) -> None:
    """Raises one of the faults, EOFError or TimeoutError."""
    target = (f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}").encode()
    request = b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (target, target, _authorization(proxy))
    status = (await _ask(connection, proxy, request, clock)).status
    if status in _LOG_IN:
        raise DownError(proxy, unauthorised(proxy))
    if status in _USED_UP:
        raise DownError(proxy, f"it takes no more requests ({status})")
    if status >= 300:
        unreached = status == 408 or (status >= 500 and status != 501)
        raise (UnreachedError if unreached else RefusedError)(proxy, f"CONNECT {target.decode()} gave {status}")


async def asks_for_credentials(connection: Connection, proxy: ProxyAddress, clock: Clock) -> bool:
    """A proxy that needs none may pass them on to the site, as tinyproxy does. Squid never does."""
    head = await _ask(connection, proxy, _NO_SITE, clock)
    return head.status in _LOG_IN or "x-squid-error" in head.headers


def forwarded(request: bytes, origin: str, proxy: ProxyAddress, with_credentials: bool) -> bytes:
    """`request` as a proxy takes it when there is no tunnel."""
    method, _, rest = request.partition(b" ")
    line, _, rest = rest.partition(b"\r\n")
    head, blank, body = rest.partition(b"\r\n\r\n")
    rest = head.replace(b"\r\nConnection: keep-alive", b"\r\nConnection: close", 1) + blank + body
    return b"%b %b%b\r\n%b%b" % (method, origin.encode(), line, _authorization(proxy) * with_credentials, rest)


def own_answer(proxy: ProxyAddress, status: int, headers: Mapping[str, str]) -> FetchError | None:
    """The fault, if the response to a forwarded request is the proxy's and not the site's. A site could forge it."""
    if status < 400:
        return None
    signed = (
        headers.get("server", "").startswith("tinyproxy")
        or "x-squid-error" in headers
        or _PROXY_STATUS.search(headers.get("proxy-status", ""))
    )
    if status == 407 or (signed and status in _LOG_IN):
        return RefusedError(proxy, unauthorised(proxy), retryable=True)
    if not signed:
        return None
    if status >= 500:
        return UnreachedError(proxy, f"the site could not be reached ({status})")
    return RefusedError(proxy, f"it refuses the request ({status})", retryable=status in _USED_UP)


def _authorization(proxy: ProxyAddress) -> bytes:
    return b"" if proxy.user is None else b"Proxy-Authorization: Basic %b\r\n" % b64encode(b":".join(proxy.credentials))


async def _ask(connection: Connection, proxy: ProxyAddress, request: bytes, clock: Clock) -> Head:
    if not connection.closed:
        connection.write(request)
    parser, head, start = HeadParser(), None, b""
    while head is None:
        if not (data := await connection.read(READ, clock)):
            if start and not b"HTTP".startswith(start):
                break
            raise EOFError
        start = (start + data)[:4]
        try:
            head = parser.feed(data)
        except FetchError:
            break
    if head is None or head.headless:
        raise DownError(proxy, NOT_HTTP)
    connection.unread = parser.rest
    return head
