"""Whether the worker is alive, whether it is at work, and the watchdog that ends it when it is stuck."""

import asyncio
import faulthandler
import logging
from collections.abc import Callable
from typing import Any, Protocol

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.clock import now
from crawlstream.streams.ownership import PartitionOwner

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_SLOW_SECONDS = 5.0
_OUTAGE_FACTOR = 5  # Kafka is given longer than our own parts
_TICKS_TO_CONFIRM = 3  # a machine that wakes from sleep looks stuck for a moment


class ConsumerActivity(Protocol):
    polled_at: float
    heard_at: float  # when the group's coordinator last answered


class Health:
    """`fault` and `unready` may be called from any thread."""

    def __init__(self, limit: float, die: Callable[[BaseException], object]) -> None:
        self._limit = limit
        self._die = die
        self._ticked_at = self._ready_at = now()
        self._parts: tuple[PartitionOwner[Any], ConsumerActivity, float] | None = None

    def attach(self, owner: PartitionOwner[Any], pulse: ConsumerActivity, session_seconds: float) -> None:
        self._parts, self._ready_at = (owner, pulse, session_seconds), now()

    def fault(self, moment: float) -> str | None:
        """Why it is wedged, if it is."""
        if (stood := moment - self._ticked_at) > _TICK_SECONDS + _SLOW_SECONDS:
            return f"the event loop has not run for {stood:.0f} s"
        if self._parts is None:
            return None
        owner, pulse, _ = self._parts
        if (stood := self._longest_commit(owner, moment)) > self._limit:
            return f"a commit has not ended in {stood:.0f} s"
        if owner.ready and (stood := moment - max(pulse.polled_at, owner.moved_at)) > self._limit:
            return f"no input was read for {stood:.0f} s"
        if (stood := moment - max(self._ready_at, owner.moved_at)) > _OUTAGE_FACTOR * self._limit:
            return f"it has not been ready for {stood:.0f} s: {self.unready(moment)}"
        return None

    def unready(self, moment: float) -> str | None:
        """Why it is not at work, if it is not. A spare that could take over is ready."""
        if self._parts is None:
            return "starting"
        owner, pulse, session_seconds = self._parts
        if moment - self._ticked_at > _TICK_SECONDS + _SLOW_SECONDS:
            return "the event loop is stuck"
        if not owner.ready:
            return "joining the group, recovering or stopping"
        if moment - pulse.heard_at > min(session_seconds, _SLOW_SECONDS):
            return "Kafka does not answer"
        if self._longest_commit(owner, moment) > _SLOW_SECONDS:
            return "Kafka does not take commits"
        return None

    async def watch(self, on_lag: Callable[[float], None]) -> None:
        """`on_lag` is told how late each tick was."""
        faulty, outage = 0, False
        while True:
            # It runs outside Python, so it ends even a process that holds the interpreter's lock, and shows where.
            faulthandler.dump_traceback_later(self._limit, exit=True)
            moment = self._ticked_at = now()
            cause = self.unready(moment)
            if cause is None:
                self._ready_at = moment
            if outage != (outage := bool(cause and cause.startswith("Kafka"))) and outage:
                log.warning("%s. Waiting for it", cause)
            fault = self.fault(moment)
            faulty = faulty + 1 if fault else 0
            if faulty >= _TICKS_TO_CONFIRM:
                self._die(CrawlstreamError(f"The watchdog ends this worker: {fault}"))
            due = now() + _TICK_SECONDS
            await asyncio.sleep(_TICK_SECONDS)
            on_lag(now() - due)

    @staticmethod
    def _longest_commit(owner: PartitionOwner[Any], moment: float) -> float:
        starts = (partition.commit_started for partition, _ in list(owner.running.values()))
        return moment - min((start for start in starts if start is not None), default=moment)
