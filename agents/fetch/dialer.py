"""From an origin to an open connection: DNS, the address guard, TCP and TLS."""

import asyncio
import contextlib
import ssl
from collections.abc import Sequence

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.dns import Resolver
from crawlstream.agents.fetch.guard import Network, permits
from crawlstream.agents.fetch.sockets import ShortageError, connect_any, require_spare_files
from crawlstream.agents.fetch.tls import Session, make_context, tls_failure
from crawlstream.agents.fetch.types import FetchError


class Dialer:
    """The only way to a socket. It connects to the very address that the guard judged, never to a name."""

    def __init__(self, allow_networks: Sequence[Network], resolver: Resolver, allow_proxies: Sequence[Network] = ()) -> None:
        self._allowed = tuple(allow_networks)
        self._allowed_proxies = (*allow_networks, *allow_proxies)
        self._resolver = resolver
        self._contexts: dict[tuple[bool, bool], ssl.SSLContext] = {}
        self._scratch = memoryview(bytearray(READ))

    async def dial(self, origin: str, verify: bool, clock: Clock, http2: bool = False) -> Connection:
        """Raises FetchError or ShortageError."""
        secure, hostname, port = _split(origin)
        connection = await self._connect(hostname, port, clock)
        if secure:
            try:
                await self._secure(connection, hostname, verify, clock, http2)
            except BaseException:
                connection.close()
                raise
        return connection

    async def address_of(self, origin: str, timeout: float) -> str:
        """The one that a dial would try first. It is empty if there is none, and the dial then says why."""
        with contextlib.suppress(FetchError, ShortageError, TimeoutError):
            async with asyncio.timeout(timeout):
                found = await self._resolver.resolve(_split(origin)[1])
            return next((str(address) for address in found if permits(address, self._allowed)), "")
        return ""

    async def _connect(self, hostname: str, port: int, clock: Clock) -> Connection:
        found = None
        try:
            async with asyncio.timeout(clock.left()):
                found = await self._resolver.resolve(hostname)
                addresses = [address for address in found if permits(address, self._allowed)]
                if not addresses:
                    detail = f"{found[0]} is not a public address; --allow-networks permits it"
                    raise FetchError("private_address", detail, False)
                sock, address = await connect_any(addresses, port)
        except TimeoutError:
            if found is None:
                raise FetchError("dns_error", f"no answer from DNS in {clock.timeout:g} s", True) from None
            raise FetchError("timeout", f"no connection in {clock.timeout:g} s", True) from None
        connection = Connection(str(address), self._scratch)
        try:
            await asyncio.get_running_loop().create_connection(lambda: connection, sock=sock)
        except OSError as error:
            sock.close()
            raise FetchError("connect_error", f"the connection was lost ({address} port {port})", True) from error
        return connection

    async def _secure(self, connection: Connection, hostname: str, verify: bool, clock: Clock, http2: bool) -> None:
        if (verify, http2) not in self._contexts:
            require_spare_files(1)
            self._contexts[verify, http2] = make_context(verify, ("h2", "http/1.1")) if http2 else make_context(verify)
        try:
            if await connection.start_tls(Session(self._contexts[verify, http2], hostname), clock):
                return
        except TimeoutError:
            raise FetchError("timeout", f"no TLS handshake in {clock.timeout:g} s", True) from None
        if isinstance(connection.error, ssl.SSLError):
            raise tls_failure(connection.error)
        raise FetchError("tls_error", "the connection closed in the TLS handshake", True)


def _split(origin: str) -> tuple[bool, str, int]:
    scheme, _, host = origin.partition("://")
    secure = scheme == "https"
    hostname, colon, port = host.rpartition(":")
    if not colon or host.endswith("]"):
        hostname, port = host, "443" if secure else "80"
    if scheme not in ("http", "https") or not (port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise FetchError("connect_error", "not a valid http or https URL", False)
    return secure, hostname.strip("[]"), int(port)
