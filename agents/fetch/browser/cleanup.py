"""Kills a browser and removes its files, however the worker ends."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

# The script waits for the end of its input, which comes at the latest when the worker dies. A browser that is still
# starting has no known pid, and ends by itself when the driver does.
_SCRIPT = """
read -r pid && read -r _
if [ -n "$pid" ]; then kill -s KILL -- "-$pid"; else sleep 2; fi
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
"""
_LONGEST_PARENT = 30  # Chromium makes a socket in the folder, and a socket's path has at most 103 bytes


class CleanupProcess:
    """A shell process that outlives the worker. Each Browser has one, and keeps its files in `folder`."""

    def __init__(self) -> None:
        parent = tempfile.gettempdir()
        parent = parent if len(os.fsencode(parent)) <= _LONGEST_PARENT else "/tmp"
        self.folder = Path(tempfile.mkdtemp(prefix="crawlstream-", dir=parent))
        try:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, "cleanup", self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                bufsize=0,
                start_new_session=True,
            )
        except OSError:
            self.folder.rmdir()
            raise

    def watch(self, pid: int) -> None:
        """Names the process to kill. `pid` leads the browser's process group."""
        assert self._process.stdin
        self._process.stdin.write(b"%d\n" % pid)

    def run(self) -> None:
        """Kills the browser and removes the folder. It blocks until that is done."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._process.wait()
