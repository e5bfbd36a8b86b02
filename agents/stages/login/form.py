"""One login: fetches the form, sends it once, follows the answer, and judges it."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from crawlstream.agents.fetch.access.redact import redact_text
from crawlstream.agents.fetch.gate import PostponedError
from crawlstream.agents.parse.login_page import FormError, Submission
from crawlstream.agents.policies.login import Sign, sign_of_loss
from crawlstream.agents.policies.redirects import MAX_REDIRECTS
from crawlstream.agents.stages.login.answers import Reading, read_response
from crawlstream.agents.stages.login.requests import DisallowedError, LoginError, LoginRequests
from crawlstream.agents.tables.logins import ANSWERED, LOGGED_IN, LOGGED_OUT, SENDING, Session
from crawlstream.schemas.codec import encode
from crawlstream.schemas.http import Response
from crawlstream.schemas.login import may_get_password
from crawlstream.schemas.obstacles import CHALLENGE
from crawlstream.schemas.urls import host_of, origin_of
from crawlstream.streams.partition import Partition

_KEEP_METHOD = (307, 308)
_MOST_FORWARDS = 3
_FINGERPRINT_BYTES = 2  # enough to notice a new password, and far too few to tell which it is
_FINGERPRINT_COST = 2**14
_REFUSALS_KEPT = 20
_MESSAGE_CHARS = 200


class RefusedError(LoginError):
    """The password was sent, and was refused or may have been. It is not sent again until the user says so."""


class FormLogin:
    """Takes a Session from whatever phase it is in to LOGGED_IN, or raises LoginError or PostponedError.

    `values` are those of the fields, with their secrets. A refusal is remembered for those values and this `salt`.
    """

    def __init__(
        self, partition: Partition, session: Session, requests: LoginRequests, values: Mapping[str, str], salt: bytes
    ) -> None:
        self._partition = partition
        self._session = session
        self._login = session.login
        self._row = session.row
        self._requests = requests
        self._values = values
        self._salt = salt

    async def log_in(self, first_page: str | None) -> None:
        """`first_page` is asked if the login's own answer does not show `success`."""
        row = self._row
        if row.refusals and (cause := dict(row.refusals).get(await self._fingerprint())):
            raise RefusedError(cause)
        if row.phase == SENDING:
            self._after_no_answer("A worker stopped while it sent the form.")
        if row.phase == LOGGED_OUT:
            reading = await self._fill_in_and_send()
        else:
            reading = await self._follow_answer()
        await self._judge(reading, first_page)
        await self._confirm_by_private_page()
        row.phase = LOGGED_IN
        row.known_pages = []  # only what this session has been given can show that it once worked
        self._session.save()

    async def note_refusal(self, cause: str) -> None:
        row = self._row
        refusals = dict(row.refusals) | {await self._fingerprint(): cause}
        row.refusals = list(refusals.items())[-_REFUSALS_KEPT:]
        row.phase = LOGGED_OUT
        row.accepted = False
        self._session.save()

    async def _fill_in_and_send(self) -> Reading | None:
        """Gives the page that the login ends on, or None if robots.txt keeps us from it."""
        row = self._row
        before = await self._browse(self._login.url)
        form = before.page.find_form()
        if form is None or (before.answer.marked and not before.page.shows_form and row.has_marker):
            if before.answer.marked or (row.accepted and before.page.url != self._login.url):
                row.has_marker |= bool(before.answer.marked)
                return before  # the site says that we are logged in already
            raise LoginError(_why_no_form(before, self._login.form))
        try:
            submission = before.page.submit(form, self._values)
        except FormError as error:
            raise LoginError(f"{before.page.url} {error}.") from None
        row.has_marker |= not before.answer.marked
        url, response = await self._send(submission, before.page.url)
        reading = await read_response(self._login, url, response)
        if reading.answer.location is None:
            row.landing = ""
            return reading
        self._note_landing(reading.answer.location)
        return await self._follow_answer()

    async def _send(self, submission: Submission, form_page: str) -> tuple[str, Response]:
        """Gives the URL that took the form, and its answer."""
        request = submission.request
        requests = self._requests
        requests.passwords = submission.passwords
        previous = form_page
        sent_to: set[str] = set()
        try:
            while True:
                self._check_target(previous, request.url)
                response = await requests.post(request, self._commit_sending)
                if response.status not in _KEEP_METHOD or response.location is None:
                    return request.url, response
                sent_to.add(request.url.partition("?")[0])
                if response.location.partition("?")[0] in sent_to or len(sent_to) > _MOST_FORWARDS:
                    raise RefusedError(f"The login at {self._login.url} was refused: it asks for the form again.")
                self._set_phase(LOGGED_OUT)  # the form was only passed on
                requests.password_sent = False
                previous = request.url
                request = replace(request, url=response.location)
        except RefusedError:
            raise
        except LoginError as error:
            if requests.password_sent:
                self._after_no_answer(str(error))
                raise PostponedError from None
            raise
        finally:
            if not requests.password_sent:
                self._set_phase(LOGGED_OUT)

    def _check_target(self, previous: str, url: str) -> None:
        if url.startswith("http:") and (previous.startswith("https:") or self._login.url.startswith("https:")):
            raise LoginError(f"The password was not sent, as it would go to {origin_of(url)} without encryption.")
        if not may_get_password(self._login, url):
            raise LoginError(
                f"The password was not sent, as it would go to {host_of(url)}, which is not the site of "
                f"{self._login.url}. If you trust that host, name it in the login's `sites`."
            )

    async def _commit_sending(self) -> None:
        if self._row.phase != SENDING:
            self._set_phase(SENDING)
            await self._partition.wait_for_commit()

    def _after_no_answer(self, what_happened: str) -> None:
        """A password that the site has taken before gets one more try. Any other may just have been refused."""
        if not self._row.accepted:
            raise RefusedError(f"It is not known whether {self._login.url} took the password. {what_happened}")
        self._row.accepted = False
        self._set_phase(LOGGED_OUT)

    async def _follow_answer(self) -> Reading | None:
        try:
            return await self._browse(self._row.landing) if self._row.landing else None
        except DisallowedError:
            self._note_landing("")
            return None
        except LoginError:
            self._note_landing("")  # so that `resume` gets past a page that stays broken
            raise

    async def _browse(self, url: str) -> Reading:
        for _ in range(MAX_REDIRECTS):
            reading = await read_response(self._login, url, await self._requests.get(url))
            if reading.answer.location is None:
                return reading
            url = reading.answer.location
            if self._row.phase == ANSWERED:
                self._note_landing(url)
        raise LoginError(f"The login at {self._login.url} is redirected more than {MAX_REDIRECTS} times.")

    async def _judge(self, reading: Reading | None, first_page: str | None) -> None:
        row = self._row
        login = self._login
        marked = bool(reading and reading.answer.marked and row.has_marker)
        if reading and not (marked and login.success) and self._is_refusal(reading):
            raise RefusedError(f"The login at {login.url} was refused{self._detail(reading)}.")
        if login.success and not (reading and reading.answer.marked):
            # The answer may only say thank you, and move on by a script.
            second = None
            with suppress(DisallowedError):
                second = await self._browse(first_page) if first_page else None
            if not (second and second.answer.marked):
                detail = self._detail(reading) if reading else ""
                raise RefusedError(f"After the login at {login.url}, nothing matches `success`{detail}.")
            marked = row.has_marker
        row.has_marker = marked
        row.accepted = marked
        if reading and reading.answer.status != 200:
            row.landing = ""

    async def _confirm_by_private_page(self) -> None:
        """Without a marker, the page that showed the last session's end must show that this one works."""
        row = self._row
        if row.accepted:
            row.private_page = ""  # it may really be gone, and must not end this session too
        if not row.private_page:
            return
        sign: Sign | None = Sign.FORBIDDEN
        with suppress(DisallowedError):
            _, answer = await read_response(self._login, row.private_page, await self._requests.get(row.private_page))
            sign = sign_of_loss(answer, has_marker=False, tracked=True)
        if sign and sign.demands_login:
            raise RefusedError(f"The login at {self._login.url} was refused: {row.private_page} still {sign.value}.")
        row.accepted = sign is None
        if sign:
            row.private_page = ""

    def _is_refusal(self, reading: Reading) -> bool:
        """A page further on may be missing, or forbidden to the account, although the login was accepted."""
        is_direct = self._row.phase == SENDING
        return reading.answer.is_wall or (is_direct and reading.answer.status >= 400)

    def _detail(self, reading: Reading) -> str:
        message = redact_text(reading.page.message(), tuple(self._values.values()))
        for name, stored in self._login.fields:
            if self._values[name] != stored:  # a secret, of any length
                message = message.replace(self._values[name], "REDACTED")
        if message:
            return f': the site says "{message[:_MESSAGE_CHARS].rstrip(".")}"'
        if reading.page.shows_form:
            return ": the form came back"
        return f": {reading.page.url} gave {reading.answer.status}"

    def _note_landing(self, url: str) -> None:
        self._row.landing = url
        self._set_phase(ANSWERED)

    def _set_phase(self, phase: int) -> None:
        self._row.phase = phase
        self._session.save()

    async def _fingerprint(self) -> bytes:
        values = encode([value.encode(errors="surrogateescape") for value in self._values.values()])
        return await asyncio.to_thread(
            hashlib.scrypt, values, salt=self._salt, n=_FINGERPRINT_COST, r=8, p=1, dklen=_FINGERPRINT_BYTES
        )


def _why_no_form(reading: Reading, selector: str | None) -> str:
    page = reading.page
    if page.obstacle == CHALLENGE:
        return f"{page.url} shows a challenge in place of the form. Log in with a browser, and give --cookies-from."
    if reading.answer.status >= 400:
        return f"{page.url} gave {reading.answer.status} in place of the form."
    if selector:
        return f"{page.url} has no form that matches {selector}."
    return f"{page.url} has no login form. If a script draws it, log in with a browser, and give --cookies-from."
