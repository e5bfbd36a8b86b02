"""Tracks which proxies work, and picks the one for the next request. Every method is given the time."""

import logging
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import TypeVar

from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress

log = logging.getLogger(__name__)

FIRST_BACKOFF = 1.0
MAX_BACKOFF = 30.0
DEMOTION_SECONDS = 60.0
_MAX_ENTRIES = 20_000

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


@dataclass(slots=True)
class _Backoff:
    """The state of a proxy that has failed. It gets no request for `pause` seconds, and then one as a probe."""

    error: FetchError
    failed_at: float
    pause: float = FIRST_BACKOFF
    probed_at: float | None = None  # set while one request is probing the proxy


class ProxyHealth:
    """What the ProxyRotation has learnt of each proxy.

    A proxy is in use, backing off after a failure, or being probed by one request. One that is in use may be demoted
    for a single origin. `picked_at` is the `now` that was given to `pick`, and identifies the request.
    """

    def __init__(self) -> None:
        self._backoffs: dict[ProxyAddress, _Backoff] = {}
        self._demoted_until: dict[tuple[ProxyAddress, str], float] = {}
        self._cursors: dict[str, int] = {}
        self._origins = 0

    def pick(
        self, proxies: Sequence[ProxyAddress], origin: str, tried: Container[ProxyAddress], now: float
    ) -> ProxyAddress | None:
        """Returns the origin's next proxy in round-robin order, if any is left. Call `end_probe` afterwards."""
        # Each origin has its own cursor. With a shared one, two origins that alternate over two proxies would each
        # always get the same proxy.
        start = self._cursors.get(origin)
        if start is None:
            start = self._origins
            self._origins += 1
        chosen = None
        for at in range(start, start + len(proxies)):
            proxy = proxies[at % len(proxies)]
            if proxy in tried or self._is_backing_off(proxy, now):
                continue
            if self._demoted_until.get((proxy, origin), now) <= now:
                chosen = at
                break
            if chosen is None:  # a demoted proxy is better than none
                chosen = at
        if chosen is None:
            return None
        put_bounded(self._cursors, origin, chosen + 1)
        proxy = proxies[chosen % len(proxies)]
        if backoff := self._backoffs.get(proxy):
            backoff.probed_at = now
        return proxy

    def _is_backing_off(self, proxy: ProxyAddress, now: float) -> bool:
        backoff = self._backoffs.get(proxy)
        return backoff is not None and (backoff.probed_at is not None or now < backoff.failed_at + backoff.pause)

    def record_success(self, proxy: ProxyAddress, picked_at: float) -> None:
        """Ends the proxy's backoff, unless the request began before the failure."""
        if proxy in self._backoffs and not self.failed_since(proxy, picked_at):
            del self._backoffs[proxy]
            log.info("The proxy %s works again", proxy)

    def record_failure(self, proxy: ProxyAddress, error: FetchError, picked_at: float, now: float) -> None:
        """Starts or doubles the proxy's backoff. Requests that were under way together count as one failure."""
        error = FetchError(error.reason, error.detail, error.retryable)  # without its traceback
        backoff = self._backoffs.get(proxy)
        if backoff is None:
            log.warning("Resting the proxy %s", error.detail)
            put_bounded(self._backoffs, proxy, _Backoff(error, now))
        elif backoff.probed_at == picked_at:
            self._backoffs[proxy] = _Backoff(error, now, min(MAX_BACKOFF, 2 * backoff.pause))

    def failed_since(self, proxy: ProxyAddress, picked_at: float) -> bool:
        return proxy in self._backoffs and self._backoffs[proxy].failed_at > picked_at

    def demote(self, proxy: ProxyAddress, origin: str, now: float) -> None:
        """Makes the proxy this origin's last choice for DEMOTION_SECONDS."""
        put_bounded(self._demoted_until, (proxy, origin), now + DEMOTION_SECONDS)

    def end_probe(self, proxy: ProxyAddress, picked_at: float) -> None:
        """Lets another request probe the proxy, if this one was a probe and learnt nothing."""
        backoff = self._backoffs.get(proxy)
        if backoff and backoff.probed_at == picked_at:
            backoff.probed_at = None

    def current_errors(self, proxies: Sequence[ProxyAddress]) -> list[FetchError]:
        """The last error of each proxy that is backing off."""
        return [self._backoffs[proxy].error for proxy in proxies if proxy in self._backoffs]


def put_bounded(table: dict[_Key, _Value], key: _Key, value: _Value) -> None:
    """Stores a value that can be learnt again. A full table is emptied first."""
    if len(table) >= _MAX_ENTRIES and key not in table:
        table.clear()
    table[key] = value
