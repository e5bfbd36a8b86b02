"""What makes two POSTs of a rule the same request, when their bodies hold values that differ on every page.

A token, such as one against CSRF, says nothing of what is asked for, and is left out. A view state says which page the
form was on, so that page's content stands in for it. An identity is a hash that names a series of requests, such as
the pages of one list, and may go on with a hash for one step of the series.
"""

import json
import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from crawlstream.agents.parse.rules.page import Page

_HASH_BYTES = 16
_TOKEN = re.compile(r"(?i)csrf|xsrf|nonce|authenticity|antiforgery|verification.?token|form.?(?:token|key|build.?id)")
_HTML_TOKEN = re.compile(r"(?i)_*(?:token|sectok|timestamp)")  # in JSON, these are as often a cursor
_VIEW_STATE = re.compile(r"(?i)view.?state|^__(?:EVENTVALIDATION|PREVIOUSPAGE|VSTATE)")


def json_identity(body: Any) -> bytes:
    """No bytes if the body has no token, and so can stand for itself."""
    stable = _without_tokens(body)
    return b"" if stable == body else _hash(stable)


class FormIdentities:
    """Gives the identities of the forms that one page posts. `own` is that of the request which gave the page."""

    def __init__(self, page: Page, own: bytes) -> None:
        self._page = page
        self._own = own

    @property
    def is_step(self) -> bool:
        """Whether the page was reached by a later step of its series."""
        return len(self._own) > _HASH_BYTES

    def of_values(self, fields: Sequence[tuple[str, str]]) -> bytes:
        """For a body that the rule wrote out, with no HTML form."""
        if any(_VIEW_STATE.search(name) for name, _ in fields) and self._page.is_html:
            return self.of_click(fields)
        stable = [field for field in fields if not _TOKEN.search(field[0])]
        return b"" if len(stable) == len(fields) else _hash(stable)

    def of_search(self, fields: Sequence[tuple[str, str]]) -> bytes:
        """For values that say what is wanted, whichever page they are sent from."""
        stable = _stable(fields)
        return b"" if len(stable) == len(fields) else _hash(stable)

    def of_click(self, fields: Sequence[tuple[str, str]]) -> bytes:
        """For a button or a link such as Next, which may mean something else on each page."""
        series = _hash(_stable(fields))
        has_state = any(_VIEW_STATE.search(name) for name, _ in fields)
        if has_state:
            return _hash([series.hex(), self._page.content.hex()])
        if self._own[:_HASH_BYTES] == series:  # it led here too, so the server must be keeping the place
            return series + self._page.content
        return series

    def of_pager(self, fields: Sequence[tuple[str, str]], number: int | None) -> bytes:
        """For a pager's link. One with a number means the same on every page of its list."""
        series = self._own[:_HASH_BYTES] or _hash(self._page.content.hex())
        place = self._page.content.hex() if number is None else number
        return series + _hash([_stable(fields), place])


def _stable(fields: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [
        (name, value)
        for name, value in fields
        if not (_TOKEN.search(name) or _HTML_TOKEN.fullmatch(name) or _VIEW_STATE.search(name))
    ]


def _without_tokens(body: Any) -> Any:
    if isinstance(body, dict):
        return {key: _without_tokens(value) for key, value in body.items() if not _TOKEN.search(key)}
    return [_without_tokens(each) for each in body] if isinstance(body, list) else body


def _hash(value: Any) -> bytes:
    return blake2b(json.dumps(value).encode(), digest_size=_HASH_BYTES).digest()
