"""Programs that tests need and a new machine lacks."""

import shutil
from functools import partial
from pathlib import Path

from crawlstream.local.cache import cached
from crawlstream.local.downloads import download_program


def find_program(name, package=None) -> Path:
    """From PATH, else from this conda-forge package. One process installs it in the user's cache, and others wait."""
    if found := shutil.which(name):
        return Path(found)
    package = package or name
    program = cached(package, partial(download_program, package, package)) / "bin" / name
    assert program.exists(), f"conda-forge's {package} has no program {name}"
    return program
