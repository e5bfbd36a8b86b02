"""The worker processes of a crawl. One that dies is started again."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from crawlstream.failures import say
from crawlstream.local.process import StateLock, is_locked, spawn, stop_process
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.settings import Settings, as_variables
from crawlstream.streams.cluster import Cluster

_SESSION_SECONDS = 6.0  # the least that Kafka allows by default
_STOP_SECONDS = 11.0
_MOST_DEATHS = 4  # in a row, with no page or reason between them

_LONGEST_LOG = 10 * 2**20
_ADDRESS = re.compile(rb"Health checks are at http://((?:\[[^]]+]|[\w.-]+):[0-9]+)\D")  # in text or in JSON
_SEARCHED_LOG = 64 * 1024
_FOR_ANY = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}  # browsers refuse to open these


def member_prefix(settings: Settings) -> str:
    """Workers are static members, so that a crawl that was killed takes its own place back at once."""
    return "crawl-" + hashlib.blake2b(os.fsencode(settings.state.resolve()), digest_size=4).hexdigest()


class Workers:
    def __init__(self, settings: Settings, count: int) -> None:
        self._settings = settings
        self._count = count
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._deaths = 0
        self._work_at_death = -1
        self._log_start = 0  # of the first worker's present run
        self._dashboard: str | None = None

    def __enter__(self) -> Self:
        try:
            for number in range(self._count):
                self._start(number)
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def check(self, work_done: int) -> None:
        for number, process in list(self._processes.items()):
            if (status := process.poll()) is None:
                continue
            self._deaths = self._deaths + 1 if work_done == self._work_at_death else 1
            self._work_at_death = work_done
            cause = self._cause(number, status)
            if self._deaths >= _MOST_DEATHS * self._count or status == InputError.exit_status:
                raise CrawlstreamError(f"The workers cannot go on: {cause}. The log is {self._log(number)}")
            say(f"Worker {number} died ({cause}). Starting it again.")
            self._start(number)

    def dashboard(self) -> str | None:
        """The address of the first worker's page, once it listens. It can change when that worker is started again."""
        if self._dashboard is None and 0 in self._processes:
            with contextlib.suppress(OSError), self._log(0).open("rb") as log:
                log.seek(self._log_start)
                if found := _ADDRESS.search(log.read(_SEARCHED_LOG)):
                    host, _, port = found[1].decode().rpartition(":")
                    self._dashboard = f"http://{_FOR_ANY.get(host, host)}:{port}/"
        return self._dashboard

    def stop(self) -> None:
        """A Ctrl-C meanwhile kills them."""
        processes, self._processes = list(self._processes.values()), {}
        deadline = time.monotonic() + _STOP_SECONDS
        try:
            for process in processes:
                process.terminate()
            for process in processes:
                stop_process(process, max(0.0, deadline - time.monotonic()))
        finally:
            for process in processes:
                process.kill()
                process.wait()

    def _start(self, number: int) -> None:
        settings = self._settings
        member, session = f"{member_prefix(settings)}-{number}", settings.session_timeout or _SESSION_SECONDS
        variables = as_variables(replace(settings, instance_id=member, session_timeout=session, connect_timeout=300.0))
        log = self._log(number)
        log.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            if log.stat().st_size > _LONGEST_LOG:
                log.replace(log.with_suffix(".log.1"))
        with log.open("ab") as file:
            if number == 0:
                self._log_start, self._dashboard = file.tell(), None
            # -P keeps a user's own `agents.py` or `json.py` in this folder from being imported.
            command = [sys.executable, "-P", "-m", "crawlstream", "worker"]
            self._processes[number] = spawn(command, env=os.environ | variables, stdout=file, stderr=file)

    def _log(self, number: int) -> Path:
        return self._settings.state / "logs" / f"worker-{number}.log"

    def _cause(self, number: int, status: int) -> str:
        if status < 0:
            return signal.strsignal(-status) or f"signal {-status}"
        with contextlib.suppress(OSError), self._log(number).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 4096))
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            if last.startswith("{"):
                with contextlib.suppress(ValueError):
                    last = str(json.loads(last).get("message"))
            if last.startswith("Error: "):
                return last.removeprefix("Error: ")
        return f"exit status {status}"


_NO_JOB = "/"  # no job's name has a slash


def crawl_lock(settings: Settings) -> Path:
    """Its holder runs the folder's workers."""
    return settings.state / "crawl.lock"


def needs_temporary_worker(settings: Settings, cluster: Cluster, *, woken: bool) -> bool:
    """`woken` says that this command started the broker. A cluster that no `crawl` here has used is left alone."""
    if is_locked(crawl_lock(settings)):
        return False
    if woken:
        return True
    crawled = crawl_lock(settings).exists() and (settings.state / "tables" / settings.prefix).is_dir()
    return crawled and all(member.startswith(member_prefix(settings)) for member in cluster.group_members())


@contextlib.contextmanager
def temporary_worker(settings: Settings, cluster: Cluster, job: str = _NO_JOB) -> Iterator[Callable[[], None]]:
    """It fetches for that job only, and by default nothing. Call what it yields now and then, to keep it alive."""
    with (
        StateLock(crawl_lock(settings), "another command"),
        Workers(replace(settings, brokers=cluster.brokers, only_job=job), 1) as workers,
    ):
        yield lambda: workers.check(0)
