"""One request's way through one proxy."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Hashable, Sequence

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.dialer import Dialer, shake_hands
from crawlstream.agents.fetch.guard import Address
from crawlstream.agents.fetch.proxy import http, socks
from crawlstream.agents.fetch.proxy.faults import NOT_HTTP, DownError, RefusedError, UnreachedError
from crawlstream.agents.fetch.proxy.health import Health
from crawlstream.agents.fetch.proxy.nested import NestedSession
from crawlstream.agents.fetch.sockets import ShortageError
from crawlstream.agents.fetch.tls import Session
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress

HANDSHAKE_SECONDS = 5.0
_MOST_ADDRESSES = 3
_HANGS_UP = "it closes connections without answering"
_SILENT = "it does not answer"


class Passage:
    """What every use of a proxy needs."""

    def __init__(self, dialer: Dialer, health: Health, proxy: ProxyAddress, picked_at: float, timeout: float) -> None:
        # Some proxies, tinyproxy too, pass a second request on as it is: its whole URL, and their own password.
        self.key: Hashable = proxy if isinstance(self, Tunnel) else None
        self._dialer = dialer
        self._proxy = proxy
        self._health = health
        self._picked_at = picked_at
        # A wait this long and then a test of the proxy both fit in the timeout.
        self._limit = min(HANDSHAKE_SECONDS, timeout / 3)
        self._outer: Session | None = None

    def session(self, context: ssl.SSLContext, hostname: str) -> Session:
        inner = Session(context, hostname)
        return inner if self._outer is None else NestedSession(self._outer, inner)

    @contextlib.asynccontextmanager
    async def watched(self, is_moving: Callable[[], bool] = bool) -> AsyncIterator[None]:
        """A slow site and a hung proxy are equally silent, so a long silence leads to a test of the proxy."""

        async def watch() -> None:
            await asyncio.sleep(self._limit)
            if not is_moving() and await self._reaction() == _SILENT and not is_moving():
                deadline.reschedule(0)

        try:
            async with asyncio.timeout(None) as deadline:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if deadline.expired():
                raise DownError(self._proxy, f"{_SILENT} in {self._limit:.3g} s") from None
            raise

    async def hung_up(self) -> FetchError:
        """The fault, after the proxy closed a connection without a word."""
        if await self._reaction() == _HANGS_UP:
            return DownError(self._proxy, _HANGS_UP)
        return UnreachedError(self._proxy, "the connection closed without an answer")

    async def _reach(self) -> tuple[Connection, Session | None]:
        """Goes as far as is possible without naming a site, so every failure is the proxy's."""
        proxy, clock, session = self._proxy, Clock(self._limit), None
        with contextlib.ExitStack() as undo:
            try:
                addresses = await self._dialer.judge_proxy(proxy, clock)
                connection = await self._dialer.connect(addresses, proxy.port, clock)
                undo.callback(connection.close)
                if proxy.scheme == "https":  # verified whatever the job says of sites: it is given a password
                    session = Session(self._dialer.context(True), proxy.host)
                    await shake_hands(connection, session, clock)
                elif proxy.is_socks:
                    await socks.greet(connection, proxy, clock)
            except DownError:
                raise
            except FetchError as error:
                raise DownError(proxy, error.detail, error.reason != "private_address") from None
            except TimeoutError:
                raise DownError(proxy, f"{_SILENT} in {self._limit:.3g} s") from None
            except EOFError:
                raise DownError(proxy, _HANGS_UP) from None
            undo.pop_all()
        return connection, session

    async def _reaction(self) -> str | None:
        """How an HTTP proxy fails to answer a request that involves no site, if it does."""
        if self._proxy.is_socks:  # it has answered its greeting
            return None
        try:
            connection, _ = await self._reach()
        except ShortageError:
            return None
        except DownError:
            return _HANGS_UP
        with contextlib.closing(connection):
            if not connection.closed:
                connection.write(http.SIGN_OF_LIFE)
            try:
                data = await connection.read(READ, Clock(self._limit))
            except TimeoutError:
                return _SILENT
        return _HANGS_UP if not data else None if b"HTTP".startswith(data[:4]) else NOT_HTTP


class Tunnel(Passage):
    """The proxy is given an address that the guard has judged, and never the site's name."""

    async def connect(self, addresses: Sequence[Address], port: int, clock: Clock) -> Connection:
        *others, last = sorted(addresses, key=lambda address: address.version)[:_MOST_ADDRESSES]  # many lack IPv6
        for address in others:
            try:
                return await self._connect(address, port, clock)
            except (RefusedError, UnreachedError):
                if clock.left() <= 0:
                    raise
        return await self._connect(last, port, clock)

    async def _connect(self, address: Address, port: int, clock: Clock) -> Connection:
        proxy = self._proxy
        if self._health.failed_since(proxy, self._picked_at):  # HTTP/2 requests queue behind one dial
            raise DownError(proxy, "it has just failed")
        connection, self._outer = await self._reach()
        with contextlib.ExitStack() as undo:
            undo.callback(connection.close)
            try:
                async with self.watched():
                    await (socks.tunnel if proxy.is_socks else http.tunnel)(connection, proxy, address, port, clock)
            except TimeoutError:
                raise UnreachedError(proxy, f"no connection in {clock.timeout:g} s", "timeout") from None
            except EOFError:
                raise await self.hung_up() from None
            undo.pop_all()
        self._health.works(proxy, self._picked_at)
        connection.address = str(address)
        return connection


class Forwarding(Passage):
    """An HTTP proxy is given the request itself, and looks up the site's name for itself."""

    async def connect(self, addresses: Sequence[Address], port: int, clock: Clock) -> Connection:
        connection, _ = await self._reach()
        connection.address = str(addresses[0])
        return connection

    async def require_http(self) -> None:
        """After an answer that could not be read, which may be the site's or the proxy's."""
        if await self._reaction() == NOT_HTTP:
            raise DownError(self._proxy, NOT_HTTP)

    async def asks_for_credentials(self) -> bool:
        connection, _ = await self._reach()
        with contextlib.closing(connection):
            try:
                async with self.watched():
                    return await http.asks_for_credentials(connection, self._proxy, Clock(3 * self._limit))
            except (TimeoutError, EOFError):  # so it went on to look for the site
                return False
