"""From an origin to an open connection: DNS, the address guard, TCP and TLS."""

import asyncio
import contextlib
import re
import ssl
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Protocol

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection
from crawlstream.agents.fetch.network.dns import Resolver, literal_addresses
from crawlstream.agents.fetch.network.guard import Address, Network, permits
from crawlstream.agents.fetch.network.sockets import ShortageError, connect_any, require_spare_files
from crawlstream.agents.fetch.network.tls import (
    Handshake,
    TlsSession,
    has_weak_dh,
    lacks_issuer,
    make_context,
    tls_failure,
)
from crawlstream.agents.fetch.network.tls_groups import FAST_GROUP, needs_fast_group
from crawlstream.agents.fetch.network.tls_names import needs_own_check
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress

MAX_DIALS = 3  # new connections that one request may try
_MAX_REMEMBERED_ORIGINS = 10_000
_MAX_CHAIN_CONTEXTS = 32  # each holds all the trusted certificates
_MAX_HANDSHAKES = 7  # enough for another group, no DHE, a changed chain and three missing certificates
# Some resolvers read a name that ends in a number, such as 0x7f.1, as an address.
_NAME_FOR_PROXY = re.compile(r"([\w-]{1,63}\.)*(?!(\d+|0x[\da-f]*)\.?$)[\w-]{1,63}\.?", re.ASCII | re.IGNORECASE)

# Opens a new connection for the request in hand. The ProtocolRouter gives one to each protocol's client.
Dial = Callable[[], Awaitable[Connection]]
# Given a chain that reaches no trusted root, it returns more intermediates, or none. See ../issuers.py.
ExtendChain = Callable[[Sequence[bytes]], Awaitable[tuple[bytes, ...]]]
# What a proxy is asked to connect to: an address that the guard has permitted, or a name if the proxy is trusted.
Target = Address | str


class Route(Protocol):
    """A way to reach a server through a proxy. See proxy/routes.py."""

    forwards: bool  # the request goes to an HTTP proxy with no tunnel, so its target is the whole URL
    resolves_names: bool  # the operator trusts the proxy to resolve names, and to refuse private addresses

    @property
    def key(self) -> Hashable:
        """Routes with equal keys share their connections. With None, no connection is reused."""

    async def connect(self, targets: Sequence[Target], port: int, deadline: Deadline) -> Connection:
        """Connects to one of `targets`."""

    def session(self, context: ssl.SSLContext, hostname: str) -> TlsSession:
        """Returns the TLS session with the server, for the connection just made."""


class _HandshakeError(Exception):
    """A failed handshake, with what the Dialer needs in order to try another."""

    def __init__(self, failure: FetchError, cause: Exception | None, session: TlsSession) -> None:
        self.failure = failure
        self.weak_dh = has_weak_dh(cause)
        self.short_chain = session.sent_certificates() if lacks_issuer(cause) else []


class Dialer:
    """Opens every socket of a Fetcher.

    It connects to the very address that the guard has checked, and never to a name, so a second DNS answer cannot get
    round the guard. Only a proxy that the operator trusts is given names.
    """

    def __init__(
        self, allow_networks: Sequence[Network], resolver: Resolver, allow_proxies: Sequence[Network] = ()
    ) -> None:
        self._allowed = tuple(allow_networks)
        self._allowed_proxies = (*allow_networks, *allow_proxies)
        self._resolver = resolver
        self._contexts: dict[Hashable, ssl.SSLContext] = {}
        self._chain_contexts: OrderedDict[Hashable, asyncio.Future[ssl.SSLContext]] = OrderedDict()
        self._handshakes: dict[str, Handshake] = {}  # of the origins where the usual one has failed
        self._read_buffer = memoryview(bytearray(READ_SIZE))

    async def dial(
        self,
        origin: str,
        verify: bool,
        deadline: Deadline,
        http2: bool = False,
        route: Route | None = None,
        extend_chain: ExtendChain | None = None,
    ) -> Connection:
        """Returns a connection that is ready for a request. Raises FetchError or ShortageError.

        If another kind of handshake may mend a failed one, it connects again. No request is repeated by that.
        """
        secure, _, _ = split_origin(origin)
        if not secure:
            return await self.open(origin, deadline, route)
        handshake = self._handshakes.get(origin) or Handshake(FAST_GROUP if needs_fast_group() else None)
        chain_is_old = bool(handshake.intermediates)
        refusal = None
        for _ in range(_MAX_HANDSHAKES):
            try:
                return await self._dial_tls(origin, verify, deadline, http2, route, handshake)
            except FetchError as error:
                if refusal and error.reason == "timeout":  # the refusal says more than the silence after it
                    raise refusal from None
                raise
            except _HandshakeError as error:
                failed = error
            failure = failed.failure
            refusal = failure if failure.retryable else None
            if failed.weak_dh and handshake.dhe:
                # DHE is not left out from the start, as browsers do, since some servers have nothing else.
                handshake = handshake._replace(dhe=False)
            elif failure.retryable and handshake.group:  # the server may lack that group
                handshake = handshake._replace(group=None)
            elif failure.retryable and not handshake.dhe:  # it has only DHE, and may yet get a better key
                self._handshakes.pop(origin, None)
                raise FetchError("tls_error", f"{failure.detail}, after its weak DHE key was refused", True)
            elif not failure.retryable and chain_is_old:  # the server may have a new certificate
                chain_is_old = False
                handshake = handshake._replace(intermediates=())
            elif failed.short_chain and extend_chain:
                chain = [*failed.short_chain, *handshake.intermediates]
                handshake = handshake._replace(
                    intermediates=await _more_issuers(extend_chain, chain, failure, deadline)
                )
            else:
                break
            self._remember(origin, handshake)
        raise failure

    async def _dial_tls(
        self, origin: str, verify: bool, deadline: Deadline, http2: bool, route: Route | None, handshake: Handshake
    ) -> Connection:
        _, hostname, _ = split_origin(origin)
        connection = await self.open(origin, deadline, route)
        try:
            context = await self.context(hostname, verify, http2, handshake)
            session = route.session(context, hostname) if route else TlsSession(context, hostname)
            try:
                await tls_handshake(connection, session, deadline)
            except FetchError as failure:
                if failure.reason == "timeout":
                    raise
                raise _HandshakeError(failure, connection.error, session) from None
        except BaseException:
            connection.close()
            raise
        return connection

    def _remember(self, origin: str, handshake: Handshake) -> None:
        if origin not in self._handshakes and len(self._handshakes) >= _MAX_REMEMBERED_ORIGINS:
            self._handshakes.clear()
        self._handshakes[origin] = handshake

    async def open(self, origin: str, deadline: Deadline, route: Route | None = None) -> Connection:
        """Like `dial`, but with no TLS handshake, whatever the scheme."""
        _, hostname, port = split_origin(origin)
        if route is None:
            return await self.connect(await self.resolve_site(hostname, deadline), port, deadline)
        return await route.connect(await self.targets(hostname, deadline, route), port, deadline)

    async def targets(self, hostname: str, deadline: Deadline, route: Route) -> Sequence[Target]:
        """Returns what the route's proxy may be asked to connect to. Raises FetchError if there is nothing."""
        if route.resolves_names and not literal_addresses(hostname):
            if len(hostname) > 254 or not _NAME_FOR_PROXY.fullmatch(hostname):
                raise FetchError("dns_error", "not a valid host name", False)
            return [hostname]
        try:
            return await self.resolve_site(hostname, deadline)
        except FetchError as error:
            if error.reason != "dns_error":
                raise
            detail = f"{error.detail}; if only the proxy can resolve names, see --trust-proxies"
            raise FetchError(error.reason, detail, error.retryable) from None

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

    async def resolve_proxy(self, proxy: ProxyAddress, deadline: Deadline, trusted: bool) -> list[Address]:
        """Returns the proxy's addresses that the guard permits. Raises FetchError if there is none."""
        found = await self._resolve(proxy.host, deadline)
        if trusted or proxy.trusted:  # the operator named it
            return list(found)
        if addresses := [address for address in found if permits(address, self._allowed_proxies)]:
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

    async def context(self, hostname: str, verify: bool, http2: bool, handshake: Handshake) -> ssl.SSLContext:
        alpn = ("h2", "http/1.1") if http2 else ("http/1.1",)
        key = (verify, alpn, handshake.group, handshake.dhe, handshake.intermediates, needs_own_check(hostname))
        if not handshake.intermediates:
            if key not in self._contexts:
                require_spare_files(1)
                self._contexts[key] = make_context(*key)
            return self._contexts[key]
        # Each chain has its own context, so that one site's certificates cannot spoil another's. Sites can ask for any
        # number of them, so they are made off the event loop.
        contexts = self._chain_contexts
        if key not in contexts:
            require_spare_files(1)
            contexts[key] = asyncio.get_running_loop().run_in_executor(None, make_context, *key)
            if len(contexts) > _MAX_CHAIN_CONTEXTS:
                contexts.popitem(last=False)
        contexts.move_to_end(key)
        try:
            return await asyncio.shield(contexts[key])
        except FetchError:
            contexts.pop(key, None)
            raise

    async def _resolve(self, hostname: str, deadline: Deadline) -> Sequence[Address]:
        try:
            async with asyncio.timeout(deadline.remaining()):
                return await self._resolver.resolve(hostname)
        except TimeoutError:
            raise FetchError("dns_error", f"no answer from DNS in {deadline.timeout:g} s", True) from None


async def _more_issuers(
    extend_chain: ExtendChain, chain: Sequence[bytes], failure: FetchError, deadline: Deadline
) -> tuple[bytes, ...]:
    """Raises `failure`, with the cause added, if there are no more."""
    try:
        async with asyncio.timeout(deadline.remaining()):
            intermediates = await extend_chain(chain)
    except TimeoutError:
        raise FetchError("tls_error", f"{failure.detail}; its download did not end in time", True) from None
    except FetchError as error:
        raise FetchError("tls_error", f"{failure.detail}; {error.detail}", error.retryable) from None
    if not intermediates:
        raise failure
    return intermediates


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
