"""The programs that tests run. Run as a module, it downloads all that the tests will look for."""

import shutil
import subprocess
import sys
from pathlib import Path

from crawlstream.local.runtime import find_runtime
from crawlstream.schemas.errors import CrawlstreamError
from tests.support.processes import ROOT
from tests.support.programs import find_program

_UNPACKED = ROOT / ".venv" / "tools"  # filled by infra/install-test-tools
# conda-forge has only an old Prometheus, without its tools.
_FROM_DEBIAN = ("prometheus", "promtool", "amtool", "nginx", "tinyproxy", "microsocks")
_FROM_CONDA = ("kustomize", "redis-server")


def find_tool(name) -> Path:
    """From PATH, else Debian's or conda-forge's."""
    if found := shutil.which(name) or shutil.which(name, path=f"/usr/sbin:{_UNPACKED}"):
        return Path(found)
    if name in _FROM_DEBIAN:
        raise CrawlstreamError(f"The tests need {name}. Put it on PATH, or on Debian run infra/install-test-tools.")
    try:
        return find_program(name)
    except CrawlstreamError as error:
        cause = str(error).partition(". The first run")[0]
        raise CrawlstreamError(f"The tests need {name}. Install it, and put it on PATH. {cause}.") from None


def run_tool(name, *arguments) -> str:
    """Its standard output. It must succeed."""
    done = subprocess.run([find_tool(name), *arguments], cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


if __name__ == "__main__":
    try:
        find_runtime()
        for tool in (*_FROM_CONDA, *_FROM_DEBIAN):
            find_tool(tool)
    except CrawlstreamError as error:
        sys.exit(str(error))
