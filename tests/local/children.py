"""Python processes for tests to kill."""

import contextlib
import subprocess
import sys
import textwrap
import time

import psutil

from crawlstream.local.process import spawn


@contextlib.contextmanager
def python(code, *arguments):
    """A process that runs `code` and then sleeps, with its output on a pipe."""
    source = f"import sys, time\nfrom pathlib import Path\n{textwrap.dedent(code)}\ntime.sleep(300)"
    with spawn([sys.executable, "-u", "-c", source, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def dies(pid):
    """Whether the process ends soon. An orphan stays a zombie in a container whose first process reaps nothing."""
    deadline = time.monotonic() + 20
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    return True
