"""Real workers and commands, as child processes."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from crawlstream.local.process import spawn
from tests.support.sites import ALLOWED

ROOT = Path(__file__).resolve().parents[2]
CRAWLSTREAM = (sys.executable, "-P", "-m", "crawlstream")
FAUST_WORKER = (str(Path(sys.executable).with_name("faust")), "-A", "crawlstream.app", "worker")


def until(condition, what, timeout=90):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


def environment(**settings):
    """A child's variables: these settings, and none of the CRAWLSTREAM_* of whoever runs the tests."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("CRAWLSTREAM_") or k == "CRAWLSTREAM_CACHE"}
    return kept | {f"CRAWLSTREAM_{name.upper()}": str(value) for name, value in settings.items()}


def run(*arguments, cwd, stdin="", **settings):
    command = [*CRAWLSTREAM, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**settings), input=stdin, capture_output=True, text=True, timeout=200
    )


class Process:
    """A child process whose output goes to `log_file`.

    `settings` become CRAWLSTREAM_* variables, and `variables` are set as they are.
    """

    def __init__(self, command, log_file: Path, cwd=None, variables=None, **settings):
        self.log_file = log_file
        log_file.parent.mkdir(parents=True, exist_ok=True)
        env = environment(**settings) | (variables or {})
        with log_file.open("wb") as log:
            self.popen = spawn(list(map(str, command)), env=env, stdout=log, stderr=log, cwd=cwd or log_file.parent)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def alive(self):
        return self.popen.poll() is None

    def wait_for(self, pattern):
        def found():
            alive = self.alive
            match = re.search(pattern, self.log)
            assert match or alive, f"it ended without {pattern!r}:\n{self.log}"
            return match

        return until(found, lambda: f"{pattern!r} in:\n{self.log}")

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=90):
        return self.popen.wait(timeout)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def terminate(self):
        self.signal(signal.SIGTERM)
        return self.wait()


class Worker(Process):
    """A worker that may fetch from the test sites, with its HTTP port on a free one."""

    def __init__(self, log_file, command=(*CRAWLSTREAM, "worker"), **settings):
        self.settings = {"allow_networks": ALLOWED, "http": "127.0.0.1:0"} | settings
        super().__init__(command, log_file, **self.settings)

    @property
    def partitions(self):
        """The partitions that its log last listed, or None before it is ready."""
        lists = re.findall(r"Ready, with (.*)", self.log)
        return [int(number) for number in re.findall(r"\d+", lists[-1])] if lists else None

    def wait_ready(self):
        self.wait_for("Ready, with")
        until(lambda: self.probe("/readyz") == 200, lambda: f"/readyz:\n{self.log}")
        return self

    @property
    def port(self):
        """The port of its health checks, metrics and dashboard."""
        return int(self.wait_for(r"Health checks are at http://127.0.0.1:(\d+)\D")[1])

    def probe(self, path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status
