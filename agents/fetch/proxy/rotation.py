"""Sends a request through one of its job's proxies, and through the next if that one fails, but never directly."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from time import monotonic

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.network.dialer import Dialer, Route, split_origin
from crawlstream.agents.fetch.network.sockets import ShortageError
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.proxy import http
from crawlstream.agents.fetch.proxy.errors import ProxyDownError, ProxyRefusedError, SiteUnreachableError
from crawlstream.agents.fetch.proxy.health import ProxyHealth, put_bounded
from crawlstream.agents.fetch.proxy.routes import ForwardRoute, TunnelRoute
from crawlstream.agents.fetch.request import SAFE_METHODS
from crawlstream.schemas.http import FetchError, Request, Response
from crawlstream.schemas.proxies import ProxyAddress, is_among
from crawlstream.schemas.urls import origin_of

log = logging.getLogger(__name__)

# The ProtocolRouter's function that sends a request on a given route.
Send = Callable[[Request, FetchOptions, Gate, Route], Awaitable[Response]]

_MAX_UNREACHABLE = 2  # so many proxies that cannot reach a site show that the site is at fault
_MAX_REFUSALS = 3
_MAX_SEARCH_SECONDS = 60.0


class _TrackingGate(AddressedGate):
    """Passes every call on to `gate`, and records whether the request was sent and answered."""

    __slots__ = ("_addressed", "_gate", "has_answer", "sent")

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._addressed = gate if isinstance(gate, AddressedGate) else AddressedGate()
        self.sent = False
        self.has_answer = False

    async def wait(self) -> None:
        self._addressed.address = self.address
        await self._gate.wait()

    def sending(self) -> None:
        self.sent = True
        self._addressed.sending()

    def stale(self) -> None:
        self.sent = False
        self.has_answer = False
        self._addressed.stale()

    def answered(self) -> None:
        self.has_answer = True
        self._gate.answered()


class ProxyRotation:
    """Chooses a proxy and a route for each request that the ProtocolRouter hands it. All jobs share one."""

    def __init__(self, dialer: Dialer, send: Send, trust_proxies: Sequence[str] = ()) -> None:
        self._dialer = dialer
        self._send = send
        self._trust_proxies = trust_proxies
        self._health = ProxyHealth()
        self._allows_connect: dict[tuple[ProxyAddress, int], bool] = {}  # by proxy and port, for plain http
        self._needs_credentials: dict[ProxyAddress, bool] = {}  # with a forwarded request
        self._next_warning = 0.0

    async def send(self, request: Request, options: FetchOptions, gate: Gate) -> Response:
        """Tries proxies in turn, until one gives a response or more tries would be of no use."""
        health = self._health
        tracker = _TrackingGate(gate)
        began = monotonic()
        tried: set[ProxyAddress] = set()
        refusals: list[FetchError] = []
        unreachable: list[FetchError] = []
        origin = origin_of(request.url)
        while True:
            picked_at = monotonic()
            proxy = health.pick(options.proxies, origin, tried, picked_at)
            if proxy is None:
                break
            tried.add(proxy)
            try:
                if tracker.sent:
                    tracker.stale()
                response = await self._send_through(proxy, picked_at, request, options, tracker)
            except ProxyDownError as error:
                health.record_failure(proxy, error, picked_at, monotonic())
            except FetchError as error:
                # A request that waited for another's HTTP/2 dial gets a plain copy of its error.
                unsent = error.reason == "connect_error" and error.retryable and not tracker.sent
                if not (unsent or isinstance(error, ProxyRefusedError | SiteUnreachableError)):
                    raise
                health.demote(proxy, origin, monotonic())
                if isinstance(error, ProxyRefusedError):
                    refusals.append(error)
                else:
                    unreachable.append(error)
                self._warn(error)
            except ShortageError:
                tried.remove(proxy)
                await asyncio.sleep(0.25)
            else:
                health.record_success(proxy, picked_at)
                return response
            finally:
                health.end_probe(proxy, picked_at)
            enough = len(unreachable) == _MAX_UNREACHABLE or len(refusals) == _MAX_REFUSALS
            late = len(tried) > 1 and monotonic() - began > _MAX_SEARCH_SECONDS
            if enough or late or (tracker.sent and request.method not in SAFE_METHODS):
                break
        if unreachable:
            raise FetchError(unreachable[0].reason, unreachable[0].detail, True)
        raise _all_failed(refusals + health.current_errors(options.proxies), len(options.proxies))

    async def _send_through(
        self,
        proxy: ProxyAddress,
        picked_at: float,
        request: Request,
        options: FetchOptions,
        gate: _TrackingGate,
    ) -> Response:
        secure, hostname, port = split_origin(origin_of(request.url))
        resolves_names = is_among(proxy, self._trust_proxies)
        tunnel = TunnelRoute(self._dialer, self._health, proxy, picked_at, options.timeout, resolves_names)
        if secure or proxy.is_socks:
            return await self._send(request, options, gate, tunnel)
        targets = await self._dialer.targets(hostname, Deadline(options.timeout), tunnel)
        # A tunnel is tried first, since only that binds the proxy to the address that the guard checked.
        # A URL that names the address itself needs no tunnel, and nor does a proxy that is trusted with the name.
        if hostname != str(targets[0]) and self._allows_connect.get((proxy, port), True):
            try:
                response = await self._send(request, options, gate, tunnel)
            except ProxyRefusedError:
                if self._allows_connect.get((proxy, port)):  # it allows the port, so it is refusing this site
                    raise
                put_bounded(self._allows_connect, (proxy, port), False)
            else:
                put_bounded(self._allows_connect, (proxy, port), True)
                return response
        route = ForwardRoute(self._dialer, self._health, proxy, picked_at, options.timeout, resolves_names)
        return await self._forward(route, proxy, request, options, gate)

    async def _forward(
        self,
        route: ForwardRoute,
        proxy: ProxyAddress,
        request: Request,
        options: FetchOptions,
        gate: _TrackingGate,
    ) -> Response:
        if proxy.user is not None and proxy not in self._needs_credentials:
            put_bounded(self._needs_credentials, proxy, await route.asks_for_credentials())
        with_credentials = self._needs_credentials.get(proxy, False)
        request = http.forwarded(request, proxy, with_credentials)
        try:
            async with route.detect_hang(lambda: gate.has_answer):
                response = await self._send(request, options, gate, route)
        except FetchError as error:
            if error.partial:
                proxy_error = http.error_from_proxy(proxy, error.partial.status, error.partial.headers)
                if proxy_error:
                    raise proxy_error from None
            if error.reason == "connect_error" and not gate.has_answer:
                raise await route.error_after_close() from None
            if error.reason == "bad_response" and not error.partial:
                await route.require_http()
            raise
        if proxy_error := http.error_from_proxy(proxy, response.status, response.headers):
            response.release()
            if response.status == 407 and not with_credentials:  # the proxy may now require them
                self._needs_credentials.pop(proxy, None)
            raise proxy_error
        return response

    def _warn(self, error: FetchError) -> None:
        # URLs wait until the proxy stops refusing, and nothing else would tell the user why.
        if isinstance(error, ProxyRefusedError) and error.retryable and monotonic() >= self._next_warning:
            self._next_warning = monotonic() + 60
            log.warning("Turned away by the proxy %s", error.detail)


def _all_failed(errors: list[FetchError], count: int) -> FetchError:
    if not errors:  # another request has meanwhile found the proxy working
        return FetchError("proxy_error", "the proxy failed for a moment", True)
    details = list(dict.fromkeys(error.detail for error in errors))
    detail = "; ".join(details[:3]) + ("; and others" if len(details) > 3 else "")
    retryable = any(error.retryable for error in errors)
    return FetchError("proxy_error", detail if count == 1 else f"no proxy works: {detail}", retryable)
