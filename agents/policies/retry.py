"""Which failures are tried again, and when.

A failure on our side, of the network or of the proxies, is told from a failure of the hosts. While the fault is ours,
URLs wait and spend none of their retries.
"""

import logging
import random
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from crawlstream.agents.policies.breaker import DOWN_STATUSES
from crawlstream.schemas.http import LOCAL_REASONS, FetchError, Response
from crawlstream.schemas.messages import ROBOTS, Task
from crawlstream.schemas.options import JobOptions

RETRY_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})
_NOT_CARRIED_OUT = frozenset({408, 429, 503, 521, 522, 523})
MAX_RETRY_AFTER = 3600.0
_FIRST_BACK_OFF = 0.5
_LONGEST_BACK_OFF = 60.0

# These speak of this machine even for a host that has never answered. Having no route for IPv6 is ordinary.
_OUR_NETWORK = re.compile(r"network is (unreachable|down) [^:]*$|the name server cannot be reached")

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 30.0

_LEAST_FAILED_DOMAINS = 8
_FAILED_FOR_EACH_THAT_ANSWERS = 9
_MOST_DOMAINS_KEPT = 10_000
_NETWORK_STALE_SECONDS = 300.0
_OUTAGE_IN_PATIENCES = 12  # after so many times --patience, the hosts are blamed after all
_SHORTEST_OUTAGE = 60.0

_PROXY_STALE_SECONDS = 600.0
_PROXY_FORGOTTEN_SECONDS = 86400.0


class Attempt(NamedTuple):
    """One try of a task, and what was known of its host. With an `error`, `response` is the part that arrived."""

    task: Task
    response: Response | None
    error: FetchError | None
    domain: str
    sent: bool = True  # the request was written
    probe: bool = False  # it only asked whether a host whose breaker is open is back
    domain_has_answered: bool = True
    breaker_failures: int = 0

    @property
    def failed_locally(self) -> bool:
        """Whether a proxy, a plugin or this worker's set-up failed, which says nothing of the host."""
        return self.response is None and self.error is not None and self.error.reason in LOCAL_REASONS


class RetryDecision(NamedTuple):
    """What follows from an attempt. The default is that it is not tried again."""

    retry_in: float | None = None  # seconds until the task is tried again
    exempt_from_limit: bool = False  # the URL was not at fault, so the try does not count towards --retries
    host_down: bool = False  # the breaker should count a failure
    network_outage: bool = False  # but the fault is probably ours
    pause_domain: float = 0.0  # seconds in which the server wants no request at all


_FINAL = RetryDecision()


class RetryPolicy:
    """Decides whether a task is tried again. A worker has one, which the retry stage asks after every download."""

    def __init__(self) -> None:
        self._network = NetworkOutage()
        self._proxies = ProxyOutages()

    def decide(self, attempt: Attempt, options: JobOptions, now: float) -> RetryDecision:
        if attempt.failed_locally:
            decision = self._after_local_failure(attempt, options, now)
        else:
            self._proxies.got_through((attempt.task.job, attempt.domain))
            if attempt.response is not None:
                decision = self._after_response(attempt, attempt.response, now)
            else:
                decision = self._after_no_response(attempt, options, now)
        if _may_have_acted(attempt):
            return decision._replace(retry_in=None, exempt_from_limit=False)
        if attempt.task.is_guess and not attempt.probe:  # it is asked for once
            return decision._replace(retry_in=None)
        if (
            decision.retry_in is not None
            and not decision.exempt_from_limit
            and attempt.task.attempts >= options.retries
        ):
            return decision._replace(retry_in=None)
        return decision

    def _after_response(self, attempt: Attempt, response: Response, now: float) -> RetryDecision:
        self._network.answered(attempt.domain)
        if response.status not in RETRY_STATUSES and not (attempt.error and attempt.error.retryable):
            return _FINAL
        asked = retry_after(response.headers, now)
        pause = back_off(attempt.task.attempts + 1)
        return RetryDecision(
            retry_in=pause,
            host_down=response.status in DOWN_STATUSES and asked is None,
            pause_domain=asked or (pause if response.status == 429 else 0.0),
        )

    def _after_no_response(self, attempt: Attempt, options: JobOptions, now: float) -> RetryDecision:
        task = attempt.task
        error = attempt.error
        assert error is not None
        # robots.txt comes first, so any other task is for a host that has been reached before.
        reached_before = task.kind != ROBOTS
        unreached = not attempt.sent or error.reason == "connect_error"
        if not error.retryable and not (reached_before and error.reason == "dns_error"):
            decision = RetryDecision(host_down=attempt.probe)
        else:
            if unreached and (attempt.domain_has_answered or _OUR_NETWORK.match(error.detail)):
                self._network.failed(attempt.domain, now, newly=not attempt.probe and not task.attempts)
            if reached_before and not attempt.sent:  # the wait is bounded by --patience, not by --retries
                decision = RetryDecision(back_off(attempt.breaker_failures + 1), exempt_from_limit=True, host_down=True)
            else:
                decision = RetryDecision(back_off(task.attempts + 1), host_down=True)
        pause = self._network.pause(options.patience, now) if decision.host_down else None
        if pause:
            return RetryDecision(pause, exempt_from_limit=True, host_down=True, network_outage=True)
        return decision

    def _after_local_failure(self, attempt: Attempt, options: JobOptions, now: float) -> RetryDecision:
        task = attempt.task
        error = attempt.error
        assert error is not None
        if not error.retryable:
            return _FINAL
        if error.reason != "proxy_error":
            return RetryDecision(back_off(task.attempts + 1))
        pause = self._proxies.pause((task.job, attempt.domain), options.patience, task.seeded_at, now)
        return RetryDecision(pause, exempt_from_limit=True) if pause else _FINAL


class NoRetries(RetryPolicy):
    """For `try`, whose user waits to see the first outcome."""

    def decide(self, attempt: Attempt, options: JobOptions, now: float) -> RetryDecision:
        return _FINAL


def _may_have_acted(attempt: Attempt) -> bool:
    """Whether it is a POST that the server may have carried out. RFC 9110 forbids repeating such a one unasked."""
    if attempt.task.custom_request is None or attempt.probe or not attempt.sent:
        return False
    return attempt.response is None or attempt.response.status not in _NOT_CARRIED_OUT


def back_off(attempts: int) -> float:
    """Seconds to wait after so many tries. The jitter keeps URLs that failed together from returning together."""
    doublings = min(attempts - 1, 20)
    return min(_LONGEST_BACK_OFF, _FIRST_BACK_OFF * 2.0**doublings) * random.uniform(1, 1.5)


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that the server asks for. A date is read against the server's own clock."""
    value = headers.get("retry-after", "").partition("\n")[0].strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
        return min(MAX_RETRY_AFTER, float(value))
    until = _timestamp(value)
    if until is None:
        return None
    server_now = _timestamp(headers.get("date", "")) or now
    return min(MAX_RETRY_AFTER, max(0.0, until - server_now))


def _timestamp(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None


class NetworkOutage:
    """Declares an outage when nearly every domain that a worker tries is unreachable. A worker has one."""

    def __init__(self) -> None:
        self._failed: set[str] = set()
        self._answered: set[str] = set()  # since the first of them failed
        self._failed_at = 0.0
        self._since: float | None = None

    @property
    def active(self) -> bool:
        return self._since is not None

    def failed(self, domain: str, now: float, *, newly: bool = True) -> None:
        """A domain that should have answered could not be reached. `newly` is false if it was already failing."""
        if now - self._failed_at > _NETWORK_STALE_SECONDS:
            self._reset()
        self._failed_at = now
        if not newly:  # or the dead hosts that remain at the end of a crawl would look like an outage
            return
        self._answered.discard(domain)
        if len(self._failed) < _MOST_DOMAINS_KEPT:
            self._failed.add(domain)
        threshold = max(_LEAST_FAILED_DOMAINS, _FAILED_FOR_EACH_THAT_ANSWERS * len(self._answered))
        if self._since is None and len(self._failed) >= threshold:
            self._since = now
            log.warning("Nearly every host fails, so the fault is probably ours. Backing off, and spending no retries")

    def answered(self, domain: str) -> None:
        if not self._failed:
            return
        self._failed.discard(domain)
        self._answered.add(domain)
        tolerated = len(self._failed) // _FAILED_FOR_EACH_THAT_ANSWERS
        if not self.active:
            tolerated = max(1, tolerated)
        if len(self._answered) > tolerated:
            if self.active:
                log.info("Hosts answer again")
            self._reset()

    def pause(self, patience: float, now: float) -> float | None:
        """How long a URL waits before another try. None unless the fault is ours."""
        if self._since is None or now - self._failed_at > _NETWORK_STALE_SECONDS:
            return None
        lasted = now - self._since
        if lasted >= max(_SHORTEST_OUTAGE, _OUTAGE_IN_PATIENCES * patience):
            return None
        return _pause_after(lasted)

    def _reset(self) -> None:
        self._failed = set()
        self._answered = set()
        self._since = None


@dataclass(slots=True)
class _ProxyFailure:
    """An unbroken run of requests that no proxy carried."""

    since: float
    failed_at: float
    given_up: bool = False


class ProxyOutages:
    """How long URLs wait for a proxy that works. A key is a job and a domain, since each may have its own proxies."""

    def __init__(self) -> None:
        self._failures: dict[Hashable, _ProxyFailure] = {}
        self._next_sweep = 0.0

    def pause(self, key: Hashable, patience: float, seeded_at: float, now: float) -> float | None:
        """No proxy worked. Returns the seconds until another try, or None once `patience` has run out."""
        failure = self._failures.get(key)
        if failure is None or self._starts_anew(failure, seeded_at, now):
            self._sweep(now)
            failure = self._failures[key] = _ProxyFailure(now, now)
        lasted = now - failure.since
        failure.failed_at = now
        failure.given_up = lasted >= patience
        if failure.given_up:
            return None
        return min(_pause_after(lasted), patience - lasted + 0.01)

    def got_through(self, key: Hashable) -> None:
        self._failures.pop(key, None)

    @staticmethod
    def _starts_anew(failure: _ProxyFailure, seeded_at: float, now: float) -> bool:
        """A seed that came after the last failure, or a revisit long after it, gets a wait of its own."""
        return failure.given_up and (seeded_at > failure.failed_at or now - failure.failed_at > _PROXY_STALE_SECONDS)

    def _sweep(self, now: float) -> None:
        if now < self._next_sweep:
            return
        self._next_sweep = now + _PROXY_STALE_SECONDS
        for key, failure in list(self._failures.items()):
            kept_for = _PROXY_STALE_SECONDS if failure.given_up else _PROXY_FORGOTTEN_SECONDS
            if now - failure.failed_at > kept_for:
                del self._failures[key]


def _pause_after(lasted: float) -> float:
    return min(_LONGEST_PAUSE, 1 + lasted / 2)
