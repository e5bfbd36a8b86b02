"""From an origin to an open connection: DNS, the address guard, TCP and TLS."""

import asyncio
import contextlib
import ssl
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Protocol

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection
from crawlstream.agents.fetch.network.dns import Resolver
from crawlstream.agents.fetch.network.guard import Address, Network, permits
from crawlstream.agents.fetch.network.sockets import ShortageError, connect_any, require_spare_files
from crawlstream.agents.fetch.network.tls import TlsSession, make_context, tls_failure
from crawlstream.agents.fetch.network.tls_groups import FAST_GROUP, needs_fast_group
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress

MAX_DIALS = 3  # new connections that one request may try
_MAX_REMEMBERED_ORIGINS = 10_000

# Opens a new connection for the request in hand. The ProtocolRouter gives one to each protocol's client.
Dial = Callable[[], Awaitable[Connection]]


class Route(Protocol):
    """A way to reach a server through a proxy. See proxy/routes.py."""

    forwards: bool  # the request goes to an HTTP proxy with no tunnel, so its target is the whole URL

    @property
    def key(self) -> Hashable:
        """Routes with equal keys share their connections. With None, no connection is reused."""

    async def connect(self, addresses: Sequence[Address], port: int, deadline: Deadline) -> Connection:
        """Connects to one of `addresses`, which the guard has permitted."""

    def session(self, context: ssl.SSLContext, hostname: str) -> TlsSession:
        """Returns the TLS session with the server, for the connection just made."""


class Dialer:
    """Opens every socket of a Fetcher.

    It connects to the very address that the guard has checked, and never to a name, so a second DNS answer cannot get
    round the guard.
    """

    def __init__(
        self, allow_networks: Sequence[Network], resolver: Resolver, allow_proxies: Sequence[Network] = ()
    ) -> None:
        self._allowed = tuple(allow_networks)
        self._allowed_proxies = (*allow_networks, *allow_proxies)
        self._resolver = resolver
        self._contexts: dict[tuple[bool, bool, str | None], ssl.SSLContext] = {}
        self._all_groups_origins: set[str] = set()  # where a handshake that offered only the fast group has failed
        self._read_buffer = memoryview(bytearray(READ_SIZE))

    async def dial(
        self, origin: str, verify: bool, deadline: Deadline, http2: bool = False, route: Route | None = None
    ) -> Connection:
        """Returns a connection that is ready for a request. Raises FetchError or ShortageError."""
        secure, _, _ = split_origin(origin)
        if not secure:
            return await self.open(origin, deadline, route)
        if origin in self._all_groups_origins or not needs_fast_group():
            return await self._dial_tls(origin, verify, deadline, http2, route)
        try:
            return await self._dial_tls(origin, verify, deadline, http2, route, FAST_GROUP)
        except FetchError as error:
            if error.reason != "tls_error" or not error.retryable:
                raise
            refusal = error
        # The server may lack that group. No request has been sent, so a second connection repeats none.
        self._remember_all_groups(origin)
        try:
            return await self._dial_tls(origin, verify, deadline, http2, route)
        except FetchError as failure:
            if failure.reason == "timeout":  # the refusal says more than the silence after it
                raise refusal from None
            raise

    async def _dial_tls(
        self, origin: str, verify: bool, deadline: Deadline, http2: bool, route: Route | None, group: str | None = None
    ) -> Connection:
        _, hostname, _ = split_origin(origin)
        connection = await self.open(origin, deadline, route)
        try:
            context = self.context(verify, http2, group)
            session = route.session(context, hostname) if route else TlsSession(context, hostname)
            await tls_handshake(connection, session, deadline)
        except BaseException:
            connection.close()
            raise
        return connection

    def _remember_all_groups(self, origin: str) -> None:
        if len(self._all_groups_origins) >= _MAX_REMEMBERED_ORIGINS:
            self._all_groups_origins.clear()
        self._all_groups_origins.add(origin)

    async def open(self, origin: str, deadline: Deadline, route: Route | None = None) -> Connection:
        """Like `dial`, but with no TLS handshake, whatever the scheme."""
        _, hostname, port = split_origin(origin)
        addresses = await self.resolve_site(hostname, deadline)
        return await (route or self).connect(addresses, port, deadline)

    async def address_of(self, origin: str, timeout: float) -> str:
        """Returns the address that a dial would try first. It is empty if there is none, and the dial will say why."""
        with contextlib.suppress(FetchError, ShortageError):
            _, hostname, _ = split_origin(origin)
            addresses = await self.resolve_site(hostname, Deadline(timeout))
            return str(addresses[0])
        return ""

    async def resolve_site(self, hostname: str, deadline: Deadline) -> list[Address]:
        """Returns the host's addresses that the guard permits. Raises FetchError if there is none."""
        found = await self._resolve(hostname, deadline)
        if addresses := [address for address in found if permits(address, self._allowed)]:
            return addresses
        raise FetchError("private_address", f"{found[0]} is not a public address; --allow-networks permits it", False)

    async def resolve_proxy(self, proxy: ProxyAddress, deadline: Deadline) -> list[Address]:
        """Returns the proxy's addresses that the guard permits. Raises FetchError if there is none."""
        found = await self._resolve(proxy.host, deadline)
        if addresses := [address for address in found if proxy.trusted or permits(address, self._allowed_proxies)]:
            return addresses
        raise FetchError("private_address", f"{found[0]} is not a public address; --allow-proxies permits it", False)

    async def connect(self, addresses: Sequence[Address], port: int, deadline: Deadline) -> Connection:
        """Opens a TCP connection to one of `addresses`, which must come from `resolve_site` or `resolve_proxy`."""
        try:
            async with asyncio.timeout(deadline.remaining()):
                sock, address = await connect_any(addresses, port)
        except TimeoutError:
            raise FetchError("timeout", f"no connection in {deadline.timeout:g} s", True) from None
        connection = Connection(str(address), self._read_buffer)
        try:
            await asyncio.get_running_loop().create_connection(lambda: connection, sock=sock)
        except OSError as error:
            sock.close()
            raise FetchError("connect_error", f"the connection was lost ({address} port {port})", True) from error
        return connection

    def context(self, verify: bool, http2: bool = False, group: str | None = None) -> ssl.SSLContext:
        key = (verify, http2, group)
        if key not in self._contexts:
            require_spare_files(1)
            self._contexts[key] = make_context(verify, ("h2", "http/1.1") if http2 else ("http/1.1",), group)
        return self._contexts[key]

    async def _resolve(self, hostname: str, deadline: Deadline) -> Sequence[Address]:
        try:
            async with asyncio.timeout(deadline.remaining()):
                return await self._resolver.resolve(hostname)
        except TimeoutError:
            raise FetchError("dns_error", f"no answer from DNS in {deadline.timeout:g} s", True) from None


async def tls_handshake(connection: Connection, session: TlsSession, deadline: Deadline) -> None:
    try:
        if await connection.start_tls(session, deadline):
            return
    except TimeoutError:
        raise FetchError("timeout", f"no TLS handshake in {deadline.timeout:g} s", True) from None
    if isinstance(connection.error, ssl.SSLError):
        raise tls_failure(connection.error)
    raise FetchError("tls_error", "the connection closed in the TLS handshake", True)


def split_origin(origin: str) -> tuple[bool, str, int]:
    """Returns whether the origin is https, its host name, and its port."""
    scheme, _, host = origin.partition("://")
    secure = scheme == "https"
    hostname, colon, port = host.rpartition(":")
    if not colon or host.endswith("]"):
        hostname = host
        port = "443" if secure else "80"
    if scheme not in ("http", "https") or not (port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise FetchError("connect_error", "not a valid http or https URL", False)
    return secure, hostname.strip("[]"), int(port)
