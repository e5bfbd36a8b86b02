"""The two ways to reach a site through a proxy: a tunnel, and forwarding. The Dialer connects through either."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from ipaddress import IPv6Address

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection
from crawlstream.agents.fetch.network.dialer import Dialer, Target, tls_handshake
from crawlstream.agents.fetch.network.sockets import ShortageError
from crawlstream.agents.fetch.network.tls import Handshake, TlsSession
from crawlstream.agents.fetch.proxy import http, socks
from crawlstream.agents.fetch.proxy.errors import NOT_HTTP, ProxyDownError, ProxyRefusedError, SiteUnreachableError
from crawlstream.agents.fetch.proxy.health import ProxyHealth
from crawlstream.agents.fetch.proxy.nested_tls import NestedTlsSession
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress

HANDSHAKE_SECONDS = 5.0
_MAX_ADDRESSES = 3
_HANGS_UP = "it closes connections without answering"
_SILENT = "it does not answer"


class ProxyRoute:
    """What both routes share: connecting to the proxy, and finding out whether a failure is the proxy's.

    The ProxyRotation makes a route for each attempt of a request.
    """

    def __init__(
        self,
        dialer: Dialer,
        health: ProxyHealth,
        proxy: ProxyAddress,
        picked_at: float,
        timeout: float,
        resolves_names: bool,
    ) -> None:
        self.resolves_names = resolves_names
        self._dialer = dialer
        self._proxy = proxy
        self._health = health
        self._picked_at = picked_at
        # A wait of this length and then a probe of the proxy must both fit in the request's timeout.
        self._handshake_timeout = min(HANDSHAKE_SECONDS, timeout / 3)
        self._outer: TlsSession | None = None  # with an https:// proxy

    def session(self, context: ssl.SSLContext, hostname: str) -> TlsSession:
        inner = TlsSession(context, hostname)
        return inner if self._outer is None else NestedTlsSession(self._outer, inner)

    @contextlib.asynccontextmanager
    async def detect_hang(self, has_progress: Callable[[], bool] = lambda: False) -> AsyncIterator[None]:
        """Raises ProxyDownError if the proxy hangs during the block.

        A slow site and a hung proxy are equally silent, so after a long silence the proxy is probed.
        """

        async def watch() -> None:
            await asyncio.sleep(self._handshake_timeout)
            if not has_progress() and await self._probe() == _SILENT and not has_progress():
                timeout.reschedule(0)

        try:
            async with asyncio.timeout(None) as timeout:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if timeout.expired():
                raise ProxyDownError(self._proxy, f"{_SILENT} in {self._handshake_timeout:.3g} s") from None
            raise

    async def error_after_close(self) -> FetchError:
        """The error to report after the proxy closed a connection without answering."""
        if await self._probe() == _HANGS_UP:
            return ProxyDownError(self._proxy, _HANGS_UP)
        return SiteUnreachableError(self._proxy, "the connection closed without an answer")

    async def _connect_to_proxy(self) -> tuple[Connection, TlsSession | None]:
        """Connects, and does TLS or the SOCKS greeting. No site is named yet, so every failure is the proxy's."""
        proxy = self._proxy
        deadline = Deadline(self._handshake_timeout)
        session = None
        with contextlib.ExitStack() as cleanup:
            try:
                addresses = await self._dialer.resolve_proxy(proxy, deadline, self.resolves_names)
                connection = await self._dialer.connect(addresses, proxy.port, deadline)
                cleanup.callback(connection.close)
                if proxy.scheme == "https":  # always verified, since the proxy is given a password
                    context = await self._dialer.context(proxy.host, verify=True, http2=False, handshake=Handshake())
                    session = TlsSession(context, proxy.host)
                    await tls_handshake(connection, session, deadline)
                elif proxy.is_socks:
                    await socks.greet(connection, proxy, deadline)
            except ProxyDownError:
                raise
            except FetchError as error:
                raise ProxyDownError(proxy, error.detail, error.reason != "private_address") from None
            except TimeoutError:
                raise ProxyDownError(proxy, f"{_SILENT} in {self._handshake_timeout:.3g} s") from None
            except EOFError:
                raise ProxyDownError(proxy, _HANGS_UP) from None
            cleanup.pop_all()
        return connection, session

    async def _probe(self) -> str | None:
        """Sends an HTTP proxy a request that involves no site. Returns what is wrong, or None if it answers."""
        if self._proxy.is_socks:  # a SOCKS proxy has already answered the greeting
            return None
        try:
            connection, _ = await self._connect_to_proxy()
        except ShortageError:
            return None
        except ProxyDownError:
            return _HANGS_UP
        with contextlib.closing(connection):
            if not connection.closed:
                connection.write(http.PROBE_REQUEST)
            try:
                data = await connection.read(READ_SIZE, Deadline(self._handshake_timeout))
            except TimeoutError:
                return _SILENT
        if not data:
            return _HANGS_UP
        return None if b"HTTP".startswith(data[:4]) else NOT_HTTP


class TunnelRoute(ProxyRoute):
    """A CONNECT or SOCKS tunnel. The proxy is given an address that the guard has checked, unless it is trusted."""

    forwards = False

    @property
    def key(self) -> Hashable:
        return self._proxy

    async def connect(self, targets: Sequence[Target], port: int, deadline: Deadline) -> Connection:
        ipv4_first = sorted(targets, key=lambda target: isinstance(target, IPv6Address))  # many proxies have no IPv6
        *others, last = ipv4_first[:_MAX_ADDRESSES]
        for target in others:
            try:
                return await self._connect(target, port, deadline)
            except (ProxyRefusedError, SiteUnreachableError):
                if deadline.remaining() <= 0:
                    raise
        return await self._connect(last, port, deadline)

    async def _connect(self, target: Target, port: int, deadline: Deadline) -> Connection:
        proxy = self._proxy
        if self._health.failed_since(proxy, self._picked_at):  # HTTP/2 requests queue behind one dial
            raise ProxyDownError(proxy, "it has just failed")
        open_tunnel = socks.tunnel if proxy.is_socks else http.tunnel
        connection, self._outer = await self._connect_to_proxy()
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(connection.close)
            try:
                async with self.detect_hang():
                    await open_tunnel(connection, proxy, target, port, deadline)
            except TimeoutError:
                raise SiteUnreachableError(proxy, f"no connection in {deadline.timeout:g} s", "timeout") from None
            except EOFError:
                raise await self.error_after_close() from None
            cleanup.pop_all()
        self._health.record_success(proxy, self._picked_at)
        connection.address = str(target)  # a name stands in for the address, so --ip-delay holds for each host
        return connection


class ForwardRoute(ProxyRoute):
    """For plain http with no tunnel. The HTTP proxy is given the request, and resolves the site's name itself."""

    forwards = True
    # No connection is reused. Some proxies, such as tinyproxy, pass a second request on unchanged, with their password.
    key = None

    async def connect(self, targets: Sequence[Target], port: int, deadline: Deadline) -> Connection:
        connection, _ = await self._connect_to_proxy()
        connection.address = str(targets[0])
        return connection

    async def require_http(self) -> None:
        """Raises ProxyDownError if the proxy does not speak HTTP. Called after a response that could not be read."""
        if await self._probe() == NOT_HTTP:
            raise ProxyDownError(self._proxy, NOT_HTTP)

    async def asks_for_credentials(self) -> bool:
        connection, _ = await self._connect_to_proxy()
        with contextlib.closing(connection):
            try:
                async with self.detect_hang():
                    return await http.asks_for_credentials(
                        connection, self._proxy, Deadline(3 * self._handshake_timeout)
                    )
            except (TimeoutError, EOFError):  # the proxy asked for none, and went on to look for the site
                return False
