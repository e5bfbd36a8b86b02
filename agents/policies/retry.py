"""Which failures are tried again, and when."""

import random
import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from crawlstream.agents.policies.breaker import DOWN_STATUSES
from crawlstream.agents.policies.outage import NetworkOutage, ProxyOutages
from crawlstream.schemas.http import LOCAL_REASONS, FetchError, Response
from crawlstream.schemas.messages import ROBOTS, Task
from crawlstream.schemas.options import JobOptions

RETRY_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})
MAX_RETRY_AFTER = 3600.0
_FIRST_BACK_OFF = 0.5
_LONGEST_BACK_OFF = 60.0

# These speak of this machine even for a host that has never answered. Having no route for IPv6 is ordinary.
_OUR_NETWORK = re.compile(r"network is (unreachable|down) [^:]*$|the name server cannot be reached")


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
