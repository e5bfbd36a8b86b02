"""Redirects through a cookie-setter: a URL to which a site sends its visitors for a cookie, and which sends them back.

Dedup would let only the first page through it. And pages that bounce at the same time overwrite each other's cookies,
so each hop carries those that its own redirect has set.
"""

from msgspec.structs import replace

from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Task

PASSING_REDIRECTS = (302, 303, 307)
_MOST_COOKIE_CHARS = 8192


def with_cookies_of_redirect(hop: Task, response: Response, sent_cookie: str | None) -> Task:
    """Marks the hop as one that may be part of a bounce, if its redirect is a passing one and involves cookies."""
    if response.status not in PASSING_REDIRECTS or not (response.set_cookies or sent_cookie):
        return hop
    fits = sum(map(len, response.set_cookies)) <= _MOST_COOKIE_CHARS
    return replace(hop, bounce_cookies=tuple(response.set_cookies) if fits else ())
