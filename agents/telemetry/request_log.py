"""--request-log. A request is logged before it is sent, since nothing may run afterwards, and again when it ends."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import orjson

from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.telemetry.linefile import LineFile
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import KIND_NAMES, Task
from crawlstream.schemas.units import rfc3339
from crawlstream.streams.clock import now


class RequestLog:
    """A worker's log file. `die` is called if a line cannot be written, since no request may go out unlogged."""

    def __init__(self, path: Path, worker: str, die: Callable[[BaseException], NoReturn]) -> None:
        try:
            self._file = LineFile(path)
        except OSError as error:
            raise InputError(f"Cannot open {path} (--request-log): {error.strerror}") from None
        self._worker = worker
        self._die = die
        run = os.urandom(6).hex()
        self._ids = (f"{run}-{number}" for number in itertools.count(1))

    def request(self, job: Job, url: str, kind: int, task: Task | None = None) -> "LoggedRequest":
        """A probe and a request of the browser's have no task."""
        fields = {
            "time": None,
            "event": None,
            "id": None,
            "worker": self._worker,
            "job": job.name,
            "kind": KIND_NAMES[kind],
            "url": url,
            "address": None,
            "user_agent": job.options.user_agent,
            "attempt": task.attempts + 1 if task else 1,
            "redirects": len(task.redirects) if task else 0,
        }
        return LoggedRequest(fields, self._ids, self._write)

    def _write(self, fields: dict[str, Any]) -> None:
        try:
            self._file.append(orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE))
        except OSError as error:
            self._die(CrawlstreamError(f"Cannot write to {self._file.path} (--request-log): {error.strerror}"))


class LoggedRequest:
    """One fetch. It is sent not at all, once, or again after a kept connection turned out to be stale."""

    __slots__ = ("_fields", "_ids", "_sent_at", "_write")

    def __init__(self, fields: dict[str, Any], ids: Iterator[str], write: Callable[[dict[str, Any]], None]) -> None:
        self._fields = fields
        self._ids = ids
        self._write = write
        self._sent_at = 0.0

    def sent_as(self, options: FetchOptions) -> None:
        self._fields["user_agent"] = options.user_agent or f"({options.tls_profile})"

    def sending(self, address: str) -> None:
        self._sent_at = now()
        self._fields.update(time=rfc3339(self._sent_at), event="sent", id=next(self._ids), address=address)
        self._fields.update(status=None, error=None, bytes=None, duration_ms=None)
        self._write(self._fields)

    def ended(self, status: int | None, error: str | None, size: int = 0) -> None:
        """Does nothing unless a request is out."""
        if self._sent_at:
            duration = round((now() - self._sent_at) * 1000, 1)
            self._sent_at = 0.0
            self._fields.update(event="ended", status=status, error=error, bytes=size, duration_ms=duration)
            self._write(self._fields)

    def ended_with(self, response: Response | None, error: str | None) -> None:
        """As `ended`. With an `error`, `response` is the part that arrived."""
        if response:
            self.ended(response.status, error, len(response.body))
        else:
            self.ended(None, error)
