"""Whether this machine can render."""

import os
import shutil
from importlib.util import find_spec

from crawlstream.schemas.errors import InputError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
# On macOS a browser is in an application's bundle, and not on PATH.
_APPLICATION_FOLDERS = ("/Applications", "~/Applications")
_APPLICATIONS = ("Chromium", "Google Chrome", "Google Chrome for Testing")


def find_browser() -> str:
    """The path of Chromium. Raises InputError, which says what to install."""
    if find_spec("playwright") is None:
        raise InputError("Rendering needs Playwright. In crawlstream's folder, run: pip install '.[render]'")
    bundled = [
        os.path.expanduser(f"{folder}/{name}.app/Contents/MacOS/{name}")
        for name in _APPLICATIONS
        for folder in _APPLICATION_FOLDERS
    ]
    for name in (*_NAMES, *bundled):
        if path := shutil.which(name):
            return path
    raise InputError(
        "Rendering needs Chromium on PATH, or on macOS Chrome in Applications. "
        "Install it, on Debian with: apt install chromium"
    )


def check_browser() -> None:
    """Raises InputError, which says what to install."""
    find_browser()
