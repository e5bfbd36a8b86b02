"""Reads what a page says of a login: its form, the signs of being logged in, and the site's message about a refusal."""

import codecs
import re
from collections.abc import Mapping
from typing import NamedTuple

from crawlstream.agents.parse.directives import is_instant_refresh, refresh_target
from crawlstream.agents.parse.dom import Element, Tree
from crawlstream.agents.parse.forms import controls_of, encode_fields, fill_form, form_of, is_submit_button
from crawlstream.agents.parse.obstacles import find_obstacle
from crawlstream.agents.parse.source import Source
from crawlstream.schemas.http import Request, Response
from crawlstream.schemas.login import Login
from crawlstream.schemas.urls import origin_of

_MOST_BYTES = 4 << 20
_TEXT_TYPES = ("", "text", "email", "tel")
_MESSAGES = "[role=alert], [class*=error i], [id*=error i], [class*=alert i], [class*=danger i], [class*=flash i]"
_SHORT_LABEL = 40
_NAMES_SHOWN = 12


class FormError(Exception):
    """The page has no form that the login fits. The message goes on from the page's URL."""


class Submission(NamedTuple):
    """A login form, filled in."""

    request: Request
    passwords: tuple[str, ...]  # what was typed into its password fields


class LoginPage:
    """A response, as a `[login]` sees it. All of it is false or empty for a body that is not HTML."""

    def __init__(self, login: Login, url: str, response: Response) -> None:
        self.url = url
        self.response = response
        self._login = login
        self._source = Source(url, response.headers, response.body[:_MOST_BYTES], cut=response.cut)
        tree = self._tree = self._source.tree
        title = tree and tree.select_one("title")
        self.content_type = self._source.content_type
        self.is_html = tree is not None
        self.obstacle = find_obstacle(tree, response.status, response.headers, url, title.text if title else None)
        self.matches_success = bool(tree is not None and login.success and tree.select_one(login.success) is not None)
        self.shows_form = tree is not None and _shows_form(tree, dict(login.fields))
        self.location = response.location or self._instant_refresh()

    def controls(self) -> list[tuple[str, str]]:
        """The target, as written, and the short text of each link and form. One of them may log out."""
        if self._tree is None:
            return []
        found = self._tree.select("a[href], form[action]")
        return [(each.attr("href") or each.attr("action") or "", each.text.strip()[:_SHORT_LABEL]) for each in found]

    def message(self) -> str:
        """The first error that the page shows, as one printable line."""
        for element in self._tree.select(_MESSAGES) if self._tree is not None else ():
            text = " ".join(element.text.split())
            if text and element.tag not in ("html", "body", "script") and element.select_one("input") is None:
                return "".join(filter(str.isprintable, text))
        return ""

    def find_form(self) -> Element | None:
        """What `form` selects, else the form that has most of the fields. Beside a sign-up form, the shorter one."""
        if self._tree is None:
            return None
        if self._login.form:
            return next((each for each in self._tree.select(self._login.form) if form_of(each) is not None), None)
        names = dict(self._login.fields)
        forms = [form for form in self._tree.find_all("form") if _passwords(form) or _named(form, names)]
        return max(
            forms,
            key=lambda form: (_named(form, names), len(_passwords(form)) == 1, -len(_text_inputs(form))),
            default=None,
        )

    def submit(self, chosen: Element, values: Mapping[str, str]) -> Submission:
        """`chosen` is from `find_form`. Raises FormError rather than make a request that would surely be refused."""
        form = form_of(chosen)
        assert form is not None
        _check_names(form, values)
        filled = fill_form(form, values, chosen if is_submit_button(chosen) else None)
        if filled.method != "POST":
            raise FormError("has a form that is sent by GET or by a script. GET would put the password into a URL")
        action = self._source.absolute(filled.action) if filled.action else self.url
        if action is None:
            raise FormError("has a form that only a script can send")
        content_type, body = encode_fields(filled.fields, filled.enctype, self._encoding(form))
        headers = (("Content-Type", content_type), ("Origin", origin_of(self.url)), ("Referer", self.url))
        passwords = tuple(values[name] for name in _passwords(form) if name in values)
        return Submission(Request(action, "POST", headers, body), passwords)

    def _instant_refresh(self) -> str | None:
        """Older applications thank the user for logging in, and move on by a refresh in place of a redirect."""
        if self._tree is None or self.shows_form or self.response.status != 200:
            return None
        for meta in self._tree.select("meta[http-equiv=refresh i]:not(noscript *)"):
            content = meta.attr("content") or ""
            target = refresh_target(content) if is_instant_refresh(content) else None
            if target:
                return self._source.absolute(target)
        return None

    def _encoding(self, form: Element) -> str:
        for name in (*re.split(r"[ ,]+", form.attr("accept-charset") or ""), self._source.encoding or ""):
            try:
                codec = codecs.lookup(name).name
                if "=".encode(codec) == b"=":  # which UTF-16 does not give
                    return codec
            except (LookupError, ValueError):
                continue
        return "utf-8"


def _check_names(form: Element, values: Mapping[str, str]) -> None:
    """A mistyped name would cost one of the account's tries. A field that only a script adds may still be given."""
    passwords = _passwords(form)
    texts = _text_inputs(form)
    present = {control.attr("name") for control in controls_of(form)}
    absent = [name for name in values if name not in present]
    shown = ", ".join(map(repr, [*texts, *passwords][:_NAMES_SHOWN])) or "no field"
    if absent and (not passwords or any(name not in values for name in (*texts, *passwords))):
        raise FormError(f"has a form without the field {absent[0]!r}. It asks for {shown}")
    if passwords and not any(name in values for name in passwords):
        raise FormError(f"has a form whose password is not among the fields. It asks for {shown}")


def _shows_form(tree: Tree, names: Mapping[str, str]) -> bool:
    """A form that changes a password has two or three such fields."""
    for field in tree.select("input[type=password i]"):
        form = form_of(field) if field.attr("name") in names else None
        if form is not None and len(_passwords(form)) == 1:
            return True
    return False


def _named(form: Element, names: Mapping[str, str]) -> int:
    return len({control.attr("name") for control in controls_of(form)}.intersection(names))


def _passwords(form: Element) -> list[str]:
    return _inputs(form, ("password",))


def _text_inputs(form: Element) -> list[str]:
    return _inputs(form, _TEXT_TYPES)


def _inputs(form: Element, types: tuple[str, ...]) -> list[str]:
    inputs = [control for control in controls_of(form) if control.tag == "input"]
    return [each.attr("name") or "" for each in inputs if (each.attr("type") or "").lower() in types]
