"""Which proxy takes the next request. It is handed its clock."""

import logging
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import TypeVar

from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import ProxyAddress

log = logging.getLogger(__name__)

FIRST_REST, LONGEST_REST = 1.0, 30.0
SHUN_SECONDS = 60.0
_MOST_KEPT = 20_000

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


@dataclass(slots=True)
class _Rest:
    error: FetchError
    failed_at: float
    pause: float = FIRST_REST
    probed_at: float | None = None  # while a request is finding out whether it is back


class Health:
    """A proxy is in use, resting, or being probed by one request. One in use may be shunned for a single origin."""

    def __init__(self) -> None:
        self._resting: dict[ProxyAddress, _Rest] = {}
        self._shunned: dict[tuple[ProxyAddress, str], float] = {}
        self._cursors: dict[str, int] = {}
        self._origins = 0

    def pick(
        self, proxies: Sequence[ProxyAddress], origin: str, tried: Container[ProxyAddress], now: float
    ) -> ProxyAddress | None:
        """The next in turn, if any is left. Call `ended` afterwards, with this `now`."""
        # Each origin has its own turn, or two that alternate would each keep to one of two proxies.
        if (start := self._cursors.get(origin)) is None:
            start, self._origins = self._origins, self._origins + 1
        chosen = None
        for at in range(start, start + len(proxies)):
            proxy = proxies[at % len(proxies)]
            rest = self._resting.get(proxy)
            if proxy in tried or (rest and (rest.probed_at is not None or now < rest.failed_at + rest.pause)):
                continue
            if self._shunned.get((proxy, origin), now) <= now:
                chosen = at
                break
            if chosen is None:
                chosen = at
        if chosen is None:
            return None
        remember(self._cursors, origin, chosen + 1)
        proxy = proxies[chosen % len(proxies)]
        if rest := self._resting.get(proxy):
            rest.probed_at = now
        return proxy

    def works(self, proxy: ProxyAddress, picked_at: float) -> None:
        """A request from before its failure does not show that it is back."""
        if proxy in self._resting and not self.failed_since(proxy, picked_at):
            del self._resting[proxy]
            log.info("The proxy %s works again", proxy)

    def failed(self, proxy: ProxyAddress, error: FetchError, picked_at: float, now: float) -> None:
        """Requests that were under way together count as one failure."""
        error = FetchError(error.reason, error.detail, error.retryable)  # without its traceback
        rest = self._resting.get(proxy)
        if rest is None:
            log.warning("Resting the proxy %s", error.detail)
            remember(self._resting, proxy, _Rest(error, now))
        elif rest.probed_at == picked_at:
            self._resting[proxy] = _Rest(error, now, min(LONGEST_REST, 2 * rest.pause))

    def failed_since(self, proxy: ProxyAddress, picked_at: float) -> bool:
        return proxy in self._resting and self._resting[proxy].failed_at > picked_at

    def shun(self, proxy: ProxyAddress, origin: str, now: float) -> None:
        """For a while it is this origin's last choice."""
        remember(self._shunned, (proxy, origin), now + SHUN_SECONDS)

    def ended(self, proxy: ProxyAddress, picked_at: float) -> None:
        """A probe that learned nothing leaves it to the next request."""
        if (rest := self._resting.get(proxy)) and rest.probed_at == picked_at:
            rest.probed_at = None

    def faults(self, proxies: Sequence[ProxyAddress]) -> list[FetchError]:
        """Why those that rest do so."""
        return [rest.error for proxy in proxies if (rest := self._resting.get(proxy))]


def remember(table: dict[_Key, _Value], key: _Key, value: _Value) -> None:
    """For what can be learned again: a full table starts afresh."""
    if len(table) >= _MOST_KEPT and key not in table:
        table.clear()
    table[key] = value
