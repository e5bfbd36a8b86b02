"""Sends a request through one of its proxies, and through the next if that one fails. Never without one."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from time import monotonic

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.dialer import Dialer, Route, split
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.proxy import http
from crawlstream.agents.fetch.proxy.faults import DownError, RefusedError, UnreachedError
from crawlstream.agents.fetch.proxy.health import Health, remember
from crawlstream.agents.fetch.proxy.passage import Forwarding, Tunnel
from crawlstream.agents.fetch.sockets import ShortageError
from crawlstream.agents.fetch.wire import REPEATABLE
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.proxies import ProxyAddress

log = logging.getLogger(__name__)

Send = Callable[[str, str, bytes, FetchOptions, Gate, Route], Awaitable[Response]]

_SECOND_OPINION = 2  # so many proxies that cannot reach a site show that the site is at fault
_MOST_REFUSALS = 3
_LONGEST_SEARCH = 60.0


class _Witness(AddressedGate):
    """Passes everything on to `gate`, and notes how far the request got."""

    __slots__ = ("_addressed", "_gate", "heard", "sent")

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._addressed = gate if isinstance(gate, AddressedGate) else AddressedGate()
        self.sent = self.heard = False

    async def wait(self) -> None:
        self._addressed.address = self.address
        await self._gate.wait()

    def sending(self) -> None:
        self.sent = True
        self._addressed.sending()

    def stale(self) -> None:
        self.sent = self.heard = False
        self._addressed.stale()

    def answered(self) -> None:
        self.heard = True
        self._gate.answered()


class Rotation:
    """The proxies of one event loop, whichever jobs name them."""

    def __init__(self, dialer: Dialer, send: Send) -> None:
        self._dialer = dialer
        self._send = send
        self._health = Health()
        self._tunnels: dict[tuple[ProxyAddress, int], bool] = {}  # whether it allows CONNECT to a port of plain http
        self._asks: dict[ProxyAddress, bool] = {}  # for credentials with a forwarded request
        self._next_warning = 0.0

    async def exchange(self, url: str, origin: str, request: bytes, options: FetchOptions, gate: Gate) -> Response:
        health, witness, began = self._health, _Witness(gate), monotonic()
        tried: set[ProxyAddress] = set()
        refusals: list[FetchError] = []
        unreached: list[FetchError] = []
        while proxy := health.pick(options.proxies, origin, tried, picked_at := monotonic()):
            tried.add(proxy)
            try:
                if witness.sent:
                    witness.stale()
                fetched = await self._through(proxy, picked_at, url, origin, request, options, witness)
            except DownError as error:
                health.failed(proxy, error, picked_at, monotonic())
            except FetchError as error:
                # A request that waited for another's HTTP/2 dial gets a plain copy of its error.
                unsent = error.reason == "connect_error" and error.retryable and not witness.sent
                if not (unsent or isinstance(error, RefusedError | UnreachedError)):
                    raise
                health.shun(proxy, origin, monotonic())
                (refusals if isinstance(error, RefusedError) else unreached).append(error)
                self._warn(error)
            except ShortageError:
                tried.remove(proxy)
                await asyncio.sleep(0.25)
            else:
                health.works(proxy, picked_at)
                return fetched
            finally:
                health.ended(proxy, picked_at)
            enough = len(unreached) == _SECOND_OPINION or len(refusals) == _MOST_REFUSALS
            late = len(tried) > 1 and monotonic() - began > _LONGEST_SEARCH
            if enough or late or (witness.sent and not request.startswith(REPEATABLE)):
                break
        if unreached:
            raise FetchError(unreached[0].reason, unreached[0].detail, True)
        raise _no_way(refusals + health.faults(options.proxies), len(options.proxies))

    async def _through(
        self,
        proxy: ProxyAddress,
        picked_at: float,
        url: str,
        origin: str,
        request: bytes,
        options: FetchOptions,
        gate: _Witness,
    ) -> Response:
        secure, hostname, port = split(origin)
        tools = self._dialer, self._health, proxy, picked_at, options.timeout
        if secure or proxy.is_socks:
            return await self._send(url, origin, request, options, gate, Tunnel(*tools))
        addresses = await self._dialer.judge(hostname, Clock(options.timeout))
        # Only a tunnel holds the proxy to the judged address, unless that is what the URL names.
        if hostname != str(addresses[0]) and self._tunnels.get((proxy, port), True):
            try:
                fetched = await self._send(url, origin, request, options, gate, Tunnel(*tools))
            except RefusedError:
                if self._tunnels.get((proxy, port)):  # so it is this site that it refuses
                    raise
                remember(self._tunnels, (proxy, port), False)
            else:
                remember(self._tunnels, (proxy, port), True)
                return fetched
        return await self._forward(Forwarding(*tools), proxy, url, origin, request, options, gate)

    async def _forward(
        self,
        route: Forwarding,
        proxy: ProxyAddress,
        url: str,
        origin: str,
        request: bytes,
        options: FetchOptions,
        gate: _Witness,
    ) -> Response:
        if proxy.user is not None and proxy not in self._asks:
            remember(self._asks, proxy, await route.asks_for_credentials())
        with_credentials = self._asks.get(proxy, False)
        request = http.forwarded(request, origin, proxy, with_credentials)
        try:
            async with route.watched(lambda: gate.heard):
                fetched = await self._send(url, origin, request, options, gate, route)
        except FetchError as error:
            if error.partial and (fault := http.own_answer(proxy, error.partial.status, error.partial.headers)):
                raise fault from None
            if error.reason == "connect_error" and not gate.heard:
                raise await route.hung_up() from None
            if error.reason == "bad_response" and not error.partial:
                await route.require_http()
            raise
        if fault := http.own_answer(proxy, fetched.status, fetched.headers):
            fetched.release()
            if fetched.status == 407 and not with_credentials:  # it may have begun to ask
                self._asks.pop(proxy, None)
            raise fault
        return fetched

    def _warn(self, error: FetchError) -> None:
        # URLs wait for this to pass, and nothing else would say why.
        if isinstance(error, RefusedError) and error.retryable and monotonic() >= self._next_warning:
            self._next_warning = monotonic() + 60
            log.warning("Turned away by the proxy %s", error.detail)


def _no_way(faults: list[FetchError], count: int) -> FetchError:
    if not faults:  # another request has meanwhile found it working
        return FetchError("proxy_error", "the proxy failed for a moment", True)
    details = list(dict.fromkeys(fault.detail for fault in faults))
    detail = "; ".join(details[:3]) + ("; and others" if len(details) > 3 else "")
    retryable = any(fault.retryable for fault in faults)
    return FetchError("proxy_error", detail if count == 1 else f"no proxy works: {detail}", retryable)
