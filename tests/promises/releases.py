"""The past releases, taken from git history, and a way to run their code or today's with this interpreter."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.processes import CRAWLSTREAM, ROOT, Process, environment

# Each release's name and commit. Add a row for each new release, and change none.
RELEASES = {
    "0.1.0": "82fc30b7d29fa04a5ace0caf5951c5a1c45b3bea",
}

_PRINT_PACKAGE_PATHS = """
import crawlstream.agents, crawlstream.schemas, crawlstream.streams
for package in crawlstream, crawlstream.agents, crawlstream.schemas, crawlstream.streams:
    print(package.__file__)
"""


@dataclass(frozen=True)
class Checkout:
    """The project's files at one commit. Its processes, and their children, import crawlstream from `folder`."""

    folder: Path

    @property
    def variables(self):
        """PYTHONPATH comes before the installed package. Bytecode is kept, so that only one process compiles it."""
        return {"PYTHONPATH": str(self.folder), "PYTHONDONTWRITEBYTECODE": ""}

    def start(self, *arguments, log_file, cwd, **settings):
        """Starts a `crawlstream` command."""
        return Process([*CRAWLSTREAM, *arguments], log_file, cwd, self.variables, **settings)

    def run(self, *arguments, cwd, **settings):
        """Runs a `crawlstream` command, which must succeed, and returns its standard output."""
        return self.python("-m", "crawlstream", *arguments, cwd=cwd, **settings)

    def python(self, *arguments, cwd, **settings):
        """Runs Python, which must succeed, and returns its standard output."""
        command = [sys.executable, "-P", *map(str, arguments)]
        env = environment(**settings) | self.variables
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read(self, path):
        return (self.folder / path).read_text()

    def manual(self):
        """The text of the README and of each page in docs/, by path."""
        pages = [self.folder / "README.md", *sorted(self.folder.glob("docs/*.md"))]
        return {str(page.relative_to(self.folder)): page.read_text() for page in pages}

    def code_blocks(self, language):
        """The manual's code in one language, under names such as `docs/python.md#2` for a page's second block."""
        blocks = {}
        for path, text in self.manual().items():
            for number, code in enumerate(re.findall(rf"(?ms)^```{language}\n(.*?)^```", text), 1):
                blocks[f"{path}#{number}"] = code
        return blocks


TODAY = Checkout(ROOT)


def check_out(commit, folder):
    """Unpacks a commit into an empty folder, and checks that Python then imports that code and not today's."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode != 0:
        pytest.fail(
            f"These tests need the release {commit[:7]} from git history. In a shallow clone, run "
            f"`git fetch --unshallow`. git said: {archive.stderr.decode().strip()}",
            pytrace=False,
        )
    subprocess.run(["tar", "-x", "-f", "-", "-C", folder], input=archive.stdout, check=True)
    checkout = Checkout(folder.resolve())
    # Three of the packages are symlinks, which must lead into the checkout too.
    for path in checkout.python("-c", _PRINT_PACKAGE_PATHS, cwd=folder).splitlines():
        assert Path(path).resolve().is_relative_to(checkout.folder), f"{path} is not the release's"
    return checkout
