"""Passes cookies between a job's jar and a tab."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from crawlstream.schemas.urls import hostname_of

DevtoolsCookie = Mapping[str, Any]


def cookies_for_tab(url: str, header: str | None, set_cookies: list[str]) -> list[dict[str, Any]]:
    """The job's cookies for the browser. Those that the response sets are left out, since it has their attributes."""
    if not header:
        return []
    set_by_response = {line.partition("=")[0].strip() for line in set_cookies}
    pairs = (pair.strip().partition("=") for pair in header.split(";"))
    return [
        {"name": name, "value": value, "url": url, "path": "/"}
        for name, _, value in pairs
        if name not in set_by_response
    ]


def set_by_scripts(
    url: str, in_tab: Iterable[DevtoolsCookie], given: Iterable[DevtoolsCookie], set_cookies: Iterable[str]
) -> list[str]:
    """As Set-Cookie values, the cookies that the tab was neither `given` nor sent in `set_cookies`.

    Those may have newer values in the jar by now.
    """
    known = {f"{cookie['name']}={cookie['value']}" for cookie in given}
    known |= {line.partition(";")[0].strip() for line in set_cookies}
    host = hostname_of(url)
    return [
        _as_set_cookie(cookie)
        for cookie in in_tab
        if not cookie["httpOnly"]
        and f"{cookie['name']}={cookie['value']}" not in known
        and (cookie["domain"] == host or cookie["domain"].startswith("."))  # the jar judges a domain
    ]


def _as_set_cookie(cookie: DevtoolsCookie) -> str:
    parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
    if cookie["domain"].startswith("."):
        parts.append(f"Domain={cookie['domain']}")
    if not cookie["session"]:
        parts.append(f"Max-Age={round(cookie['expires'] - time.time())}")
    if cookie["secure"]:
        parts.append("Secure")
    return "; ".join(parts).encode(errors="replace").decode("latin-1")
