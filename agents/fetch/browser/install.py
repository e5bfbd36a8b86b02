"""Whether this machine can render."""

import shutil
from importlib.util import find_spec

from crawlstream.schemas.errors import InputError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def find_browser() -> str:
    """The path of Chromium. Raises InputError, which says what to install."""
    if find_spec("playwright") is None:
        raise InputError("Rendering needs Playwright. In crawlstream's folder, run: pip install '.[render]'")
    for name in _NAMES:
        if path := shutil.which(name):
            return path
    raise InputError("Rendering needs Chromium on PATH. Install it, on Debian with: apt install chromium")


def check_browser() -> None:
    """Raises InputError, which says what to install."""
    find_browser()
