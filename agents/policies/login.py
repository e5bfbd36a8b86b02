"""What a response says of a session: the signs that it may be lost, and how much each weighs.

No sign is proof, since a page may be forbidden to the account, or look the same to everyone. `stages/login/` therefore
asks for a page that it knows before it logs in again.
"""

from enum import Enum
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from crawlstream.agents.policies.changes.deletion import promises_return

_PERMANENT_REDIRECTS = (301, 308)
_GONE = (404, 410)


class Sign(Enum):
    """Why a response may be a stranger's. The value says it in a message."""

    TO_LOGIN = "redirects to the login page"
    WALL = "asks for a login"
    FORBIDDEN = "is forbidden"
    DETOUR = "redirects to a page that is to send the visitor back"
    UNMARKED = "does not show that anyone is logged in"
    REDIRECT = "redirects"
    GONE = "is gone"

    @property
    def demands_login(self) -> bool:
        return self in (Sign.TO_LOGIN, Sign.WALL)

    @property
    def is_ordinary(self) -> bool:
        """Most sites give it to those who are logged in too."""
        return self in (Sign.REDIRECT, Sign.GONE)


class Answer(NamedTuple):
    """What counts of a response."""

    url: str
    status: int
    location: str | None = None
    leads_to_login: bool = False
    is_wall: bool = False  # it shows the login form, or says that a login is needed
    # Whether it has the marker of being logged in: `success`, or else a link that logs out. None if it is not HTML.
    marked: bool | None = None
    matches_success: bool = False  # this is trusted more: a link that logs out may be in every page's template


def sign_of_loss(answer: Answer, *, has_marker: bool, tracked: bool = False) -> Sign | None:
    """`has_marker` says that the marker tells a member from a stranger. A `tracked` page may lose its document."""
    status = answer.status
    if answer.location:
        if answer.leads_to_login:
            return Sign.TO_LOGIN
        if promises_return(answer.url, answer.location):
            return Sign.DETOUR
        return Sign.REDIRECT if tracked or status not in _PERMANENT_REDIRECTS else None
    if has_marker and answer.matches_success:
        return None
    if status == 401 or answer.is_wall:
        return Sign.WALL
    if status == 403:
        return Sign.FORBIDDEN
    if status in _GONE:  # some sites hide what is private
        return None if has_marker and answer.marked and not tracked else Sign.GONE
    if has_marker and answer.marked is False and 200 <= status < 300:
        return Sign.UNMARKED
    return None


def is_login_page(login_url: str, url: str) -> bool:
    """The same path, and at least the same parameters: a site adds where to go afterwards."""
    login = urlsplit(login_url)
    page = urlsplit(url)
    if (login.netloc, login.path.rstrip("/")) != (page.netloc, page.path.rstrip("/")):
        return False
    if not login.query and login.path == "/":  # the front page has the form, and a query names another page
        return not page.query
    return set(parse_qsl(login.query)) <= set(parse_qsl(page.query))
