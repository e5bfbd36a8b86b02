"""From an origin to an open connection: DNS, the address guard, TCP and TLS."""

import asyncio
import contextlib
import ssl
from collections.abc import Hashable, Sequence
from typing import Protocol

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.dns import Resolver
from crawlstream.agents.fetch.guard import Address, Network, permits
from crawlstream.agents.fetch.sockets import ShortageError, connect_any, require_spare_files
from crawlstream.agents.fetch.tls import Session, make_context, tls_failure
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress


class Route(Protocol):
    """A way to a server other than straight to it."""

    key: Hashable  # routes with equal keys share their connections; with None, none is kept

    async def connect(self, addresses: Sequence[Address], port: int, clock: Clock) -> Connection:
        """To one of `addresses`, which the guard has passed."""

    def session(self, context: ssl.SSLContext, hostname: str) -> Session:
        """TLS with the server, for the connection just made."""


class Dialer:
    """The only way to a socket. It connects to the very address that the guard judged, never to a name."""

    def __init__(
        self, allow_networks: Sequence[Network], resolver: Resolver, allow_proxies: Sequence[Network] = ()
    ) -> None:
        self._allowed = tuple(allow_networks)
        self._allowed_proxies = (*allow_networks, *allow_proxies)
        self._resolver = resolver
        self._contexts: dict[tuple[bool, bool], ssl.SSLContext] = {}
        self._scratch = memoryview(bytearray(READ))

    async def dial(
        self, origin: str, verify: bool, clock: Clock, http2: bool = False, route: Route | None = None
    ) -> Connection:
        """Raises FetchError or ShortageError."""
        secure, hostname, _ = split(origin)
        connection = await self.open(origin, clock, route)
        if secure:
            try:
                session = (route.session if route else Session)(self.context(verify, http2), hostname)
                await shake_hands(connection, session, clock)
            except BaseException:
                connection.close()
                raise
        return connection

    async def open(self, origin: str, clock: Clock, route: Route | None = None) -> Connection:
        """The same with no TLS, whatever the scheme."""
        _, hostname, port = split(origin)
        return await (route or self).connect(await self.judge(hostname, clock), port, clock)

    async def address_of(self, origin: str, timeout: float) -> str:
        """The one that a dial would try first. It is empty if there is none, and the dial then says why."""
        with contextlib.suppress(FetchError, ShortageError):
            return str((await self.judge(split(origin)[1], Clock(timeout)))[0])
        return ""

    async def judge(self, hostname: str, clock: Clock) -> list[Address]:
        """Those of its addresses that may be fetched: at least one."""
        found = await self._resolve(hostname, clock)
        if addresses := [address for address in found if permits(address, self._allowed)]:
            return addresses
        raise FetchError("private_address", f"{found[0]} is not a public address; --allow-networks permits it", False)

    async def judge_proxy(self, proxy: ProxyAddress, clock: Clock) -> list[Address]:
        """Those of its addresses that may be used as a proxy: at least one."""
        found = await self._resolve(proxy.host, clock)
        if addresses := [address for address in found if proxy.trusted or permits(address, self._allowed_proxies)]:
            return addresses
        raise FetchError("private_address", f"{found[0]} is not a public address; --allow-proxies permits it", False)

    async def connect(self, addresses: Sequence[Address], port: int, clock: Clock) -> Connection:
        """To one of `addresses`, which must have been judged."""
        try:
            async with asyncio.timeout(clock.left()):
                sock, address = await connect_any(addresses, port)
        except TimeoutError:
            raise FetchError("timeout", f"no connection in {clock.timeout:g} s", True) from None
        connection = Connection(str(address), self._scratch)
        try:
            await asyncio.get_running_loop().create_connection(lambda: connection, sock=sock)
        except OSError as error:
            sock.close()
            raise FetchError("connect_error", f"the connection was lost ({address} port {port})", True) from error
        return connection

    def context(self, verify: bool, http2: bool = False) -> ssl.SSLContext:
        if (verify, http2) not in self._contexts:
            require_spare_files(1)
            self._contexts[verify, http2] = make_context(verify, ("h2", "http/1.1") if http2 else ("http/1.1",))
        return self._contexts[verify, http2]

    async def _resolve(self, hostname: str, clock: Clock) -> Sequence[Address]:
        try:
            async with asyncio.timeout(clock.left()):
                return await self._resolver.resolve(hostname)
        except TimeoutError:
            raise FetchError("dns_error", f"no answer from DNS in {clock.timeout:g} s", True) from None


async def shake_hands(connection: Connection, session: Session, clock: Clock) -> None:
    try:
        if await connection.start_tls(session, clock):
            return
    except TimeoutError:
        raise FetchError("timeout", f"no TLS handshake in {clock.timeout:g} s", True) from None
    if isinstance(connection.error, ssl.SSLError):
        raise tls_failure(connection.error)
    raise FetchError("tls_error", "the connection closed in the TLS handshake", True)


def split(origin: str) -> tuple[bool, str, int]:
    """Whether it is https, its host name, and its port."""
    scheme, _, host = origin.partition("://")
    secure = scheme == "https"
    hostname, colon, port = host.rpartition(":")
    if not colon or host.endswith("]"):
        hostname, port = host, "443" if secure else "80"
    if scheme not in ("http", "https") or not (port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise FetchError("connect_error", "not a valid http or https URL", False)
    return secure, hostname.strip("[]"), int(port)
