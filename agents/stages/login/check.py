"""Decides whether a session is lost, when a page's answer shows a sign of that."""

from crawlstream.agents.policies.login import Answer, Sign, is_login_page, sign_of_loss
from crawlstream.agents.stages.login.answers import read_response
from crawlstream.agents.stages.login.form import RefusedError
from crawlstream.agents.stages.login.requests import DisallowedError, LoginRequests
from crawlstream.agents.tables.logins import Session
from crawlstream.streams.clock import now

_KNOWN_PAGES = 3
_HARMLESS_SECONDS = 3600.0


def note_good_page(session: Session, url: str) -> None:
    """Keeps the first such page and the latest ones, until one is known to be private."""
    row = session.row
    if row.private_page or url in row.known_pages:
        return
    row.known_pages = [*row.known_pages[:1], *row.known_pages[1:][2 - _KNOWN_PAGES :], url]
    session.public_pages &= {row.landing, *row.known_pages}
    session.save()


class SessionCheck:
    """Asks for a page that the session has been given before. If it still is, the other page is only forbidden.

    `just_logged_in` says that the page was the first after a login, or was asked for again after one.
    """

    def __init__(self, session: Session, requests: LoginRequests, *, just_logged_in: bool, tracked: bool) -> None:
        self._session = session
        self._row = session.row
        self._requests = requests
        self._just_logged_in = just_logged_in
        self._tracked = tracked

    async def is_lost(self, url: str, sign: Sign) -> bool:
        """Raises RefusedError if it seems that there never was a session, and otherwise as LoginRequests does."""
        began = now()
        row = self._row
        asked = {"", *self._session.public_pages}
        while True:
            # Answers that were under way may add to them meanwhile.
            known = next(
                (each for each in (row.private_page, row.landing, *row.known_pages) if each not in asked), None
            )
            if known is None:
                return self._is_worth_a_login(url, sign)
            asked.add(known)
            alive = await self._is_alive_by(known)
            if alive is not None:
                row.accepted = True
                row.private_page = known
                self._session.save()
                if alive:
                    self._session.alive_at = began
                return not alive

    async def _is_alive_by(self, url: str) -> bool | None:
        """None if this page cannot tell."""
        row = self._row
        is_only_landing = url not in row.known_pages and url != row.private_page
        try:
            sign, answer = await self._ask(url)
        except DisallowedError:
            return None
        if sign is Sign.UNMARKED and self._just_logged_in and not row.marker_seen:
            row.has_marker = False  # it was a greeting, which is shown once
            self._session.save()
            return None
        if sign and (sign.is_ordinary or not row.accepted) and is_only_landing:
            row.landing = ""  # it may have been shown once only, or have been the page of a refusal
            return None
        if sign:
            return False
        row.marker_seen |= row.has_marker and bool(answer.marked)
        return await self._is_private(url, answer) or None

    async def _is_private(self, url: str, answer: Answer) -> bool:
        """`answer` is what the session has just been given."""
        row = self._row
        if url == row.private_page or (row.has_marker and answer.matches_success):
            return True
        sign, strangers = await self._ask(url, as_stranger=True)
        if sign:
            return True
        self._session.public_pages.add(url)
        if row.has_marker and strangers.marked:  # the site offers everyone to log out, which proves nothing
            row.has_marker = False
            row.accepted = False
            self._session.save()
        return False

    async def _ask(self, url: str, *, as_stranger: bool = False) -> tuple[Sign | None, Answer]:
        response = await self._requests.get(url, as_stranger=as_stranger)
        _, answer = await read_response(self._session.login, url, response)
        return sign_of_loss(answer, has_marker=self._row.has_marker, tracked=True), answer

    def _is_worth_a_login(self, url: str, sign: Sign) -> bool:
        """No page can tell, so only a new login can. Each kind of sign gets one in an hour."""
        session = self._session
        row = self._row
        if is_login_page(session.login.url, url) or (sign.is_ordinary and not self._tracked):
            return False
        if not row.accepted:
            if sign.demands_login or (sign is Sign.FORBIDDEN and not row.known_pages):
                raise RefusedError(
                    f"The login at {session.login.url} seems to have been refused: after it, {url} {sign.value}. "
                    "If only that page is closed to the account, give the login a `success` selector."
                )
            return False
        if self._just_logged_in:
            session.harmless_until[sign] = now() + _HARMLESS_SECONDS
        return now() >= session.harmless_until.get(sign, 0.0)
