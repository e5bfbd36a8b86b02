"""Builds the request of a `follow` that has a method, a form or JSON: where it goes, and what it sends."""

import json
import re
from typing import Any
from urllib.parse import parse_qsl

import webencodings

from crawlstream.agents.parse import forms
from crawlstream.agents.parse.document import RuleRequest
from crawlstream.agents.parse.dom import Element
from crawlstream.agents.parse.request import ReadRequest
from crawlstream.agents.parse.rules import bodies
from crawlstream.agents.parse.rules.follow import url_from
from crawlstream.agents.parse.rules.identity import FormIdentities, json_identity
from crawlstream.agents.parse.rules.limits import RuleError, quoted, without_surrogates
from crawlstream.agents.parse.rules.page import Page
from crawlstream.agents.parse.rules.templates import as_text, parameter, with_parameter
from crawlstream.schemas.posts import check_size, form_values
from crawlstream.schemas.rules import Follow

_EVENT_ARGUMENT = "__EVENTARGUMENT"
_POSTBACK = re.compile(r"""(?:__doPostBack|WebForm_PostBackOptions)\(\s*\\?(['"])(.+?)\\?\1\s*,\s*\\?\1(.*?)\\?\1""")
_PAGER = re.compile(r"(?i)pag(?:e|ing|ina)")
_PAGE_NUMBER = re.compile(r"(?:Page\$)?([0-9]{1,9})")
_URL_START = ("http://", "https://", "/", "?")
_FORM_PARTS = ("form", "input", "button", "select", "option", "textarea")

Fields = list[tuple[str, str]]


class Submitter:
    """Makes one follow's requests on one page. `own` is that page, with the request that gave it."""

    def __init__(self, follow: Follow, page: Page, own: ReadRequest) -> None:
        self._follow = follow
        self._page = page
        self._own_body = own.request_body
        self._identities = FormIdentities(page, own.identity)
        self._is_json = follow.json is not None
        self._template = json.loads(follow.json or follow.form or "{}")
        self._repeats_own_body = bool(follow.param) and follow.json is None and follow.form is None
        self._uses_value = bool(follow.param) or bodies.has_placeholder(self._template)
        self._is_own_url = (follow.url or follow.template or "").lower().startswith(("http://", "https://"))

    def request(self, value: Any, owner: Any, field_values: list[Any]) -> RuleRequest | None:
        """For one selected value. `owner` is its element, if it has one. Raises RuleError and MissingValueError."""
        follow = self._follow
        element = owner if isinstance(owner, Element) else None
        if element is not None and "disabled" in element.attrs:
            return None
        if follow.increment:
            value = self._next_number()
        elif value is True and self._uses_value:
            raise RuleError("says only that there is more; select the cursor, or use increment")
        url = self._own_target(value, element, field_values)
        body = bodies.fill_body(self._template, value, field_values)
        is_json = self._is_json
        form = None if is_json or element is None else forms.form_of(element)
        if element is not None and url and element.tag not in _FORM_PARTS and not _postback(element):
            form = None  # a link that only happens to stand in a form
        if self._repeats_own_body and form is None:
            body, is_json = bodies.read_body(self._own_body)
        if follow.param and self._is_param_in_url():
            url = with_parameter(url or self._page.url, follow.param, as_text(value))
        elif follow.param:
            body = bodies.with_value_at(body, _path(follow.param, is_json=is_json), value)

        if is_json:
            return self._post(url or self._page.url, bodies.to_json(body), json_identity(body))
        overrides = _as_overrides(body)
        if form is not None and element is not None:
            return self._submit_form(form, element, overrides, url)
        fields = forms.with_overrides([], overrides)
        if follow.method == "GET":
            url = url or self._page.url
            query = parse_qsl(url.partition("?")[2], keep_blank_values=True)
            return self._get(url, forms.with_overrides(query, overrides)) if fields else RuleRequest(url)
        return self._post(url or self._page.url, forms.encode_fields(fields)[1], self._identities.of_values(fields))

    def _own_target(self, value: Any, element: Element | None, field_values: list[Any]) -> str | None:
        """The URL that the rule or the selected link names. None leaves it to the form, or else it is the page's."""
        follow = self._follow
        page = self._page
        if follow.template or follow.url:
            url = url_from(value, follow, page) if follow.template else page.absolute(follow.url or "")
            if url is None and follow.url:
                raise RuleError(f"its url, {quoted(follow.url)}, is not an http(s) URL")
            if url is None:
                raise bodies.MissingValueError
            return url
        if self._uses_value or value in field_values:
            return None
        if isinstance(value, str) and value.startswith(_URL_START) and (element is None or follow.field.attribute):
            return page.absolute(value)
        href = None if element is None else element.attr("href")
        return page.absolute(href) if href and not href.startswith("#") else None

    def _is_param_in_url(self) -> bool:
        return self._follow.url is None and parameter(self._page.url, self._follow.param or "") is not None

    def _next_number(self) -> int | str:
        """The parameter of the page's own request, raised. It stays text if it was text."""
        follow = self._follow
        assert follow.param
        assert follow.increment
        if self._is_param_in_url():
            current = parameter(self._page.url, follow.param)
        else:
            body, is_json = bodies.read_body(self._own_body)
            current = bodies.value_at(body, _path(follow.param, is_json=is_json))
        if current is None or current == "":
            return follow.start + follow.increment
        if not re.fullmatch(r"[0-9]{1,18}", str(current)):
            raise RuleError(f"{follow.param} is {quoted(current)} in the page's request, which is not a whole number")
        number = int(current) + follow.increment
        return str(number) if isinstance(current, str) else number

    def _submit_form(
        self, form: Element, element: Element, overrides: dict[str, list[str]], url: str | None
    ) -> RuleRequest | None:
        overrides = _postback(element) | overrides
        button = element if forms.is_submit_button(element) else None
        filled = forms.fill_form(form, overrides, button)
        url = url or (self._page.absolute(filled.action) if filled.action else self._page.url)
        if url is None:
            raise RuleError(f"the form's action, {quoted(filled.action)}, is not an http(s) URL")
        encoding = _encoding_for(form, self._page)
        if (self._follow.method or filled.method) == "GET":
            return self._get(url, filled.fields, encoding)

        event = dict(filled.fields)
        target = event.get(forms.EVENT_TARGET, "")
        argument = event.get(_EVENT_ARGUMENT, "")
        if _PAGER.search(target) or argument.startswith("Page$"):
            number = _PAGE_NUMBER.fullmatch(argument) or _PAGE_NUMBER.fullmatch(element.text.strip())
            if number and int(number[1]) == 1 and self._identities.is_step:  # the list was entered there
                return None
            identity = self._identities.of_pager(filled.fields, int(number[1]) if number else None)
        elif button is None and not target and _is_typed_into(form, overrides):
            identity = self._identities.of_search(filled.fields)
        else:
            identity = self._identities.of_click(filled.fields)
        if filled.enctype == forms.MULTIPART:
            encoding = "utf-8"  # its values are not escaped, and a body must be UTF-8
        return self._post(url, forms.encode_fields(filled.fields, filled.enctype, encoding)[1], identity)

    def _get(self, url: str, fields: Fields, encoding: str = "utf-8") -> RuleRequest | None:
        query = forms.encode_fields(fields, encoding=encoding)[1].decode()
        target = self._page.absolute(f"{url.partition('?')[0]}?{query}")
        return RuleRequest(target) if target else None

    def _post(self, url: str, body: bytes, identity: bytes) -> RuleRequest:
        try:
            return RuleRequest(url, check_size(body), identity, self._is_own_url)
        except ValueError as error:
            raise RuleError(str(error)) from None


def _path(param: str, *, is_json: bool) -> list[str]:
    return param.split(".") if is_json else [param]


def _as_overrides(body: dict[str, Any]) -> dict[str, list[str]]:
    try:
        return {name: list(map(without_surrogates, form_values(value))) for name, value in body.items()}
    except ValueError as error:
        raise RuleError(str(error)) from None


def _postback(element: Element) -> dict[str, list[str]]:
    """The fields that an ASP.NET link's script would set."""
    call = _POSTBACK.search(element.attr("href") or "")
    if call is None and not forms.is_submit_button(element):  # a button's script only validates
        call = _POSTBACK.search(element.attr("onclick") or "")
    return {forms.EVENT_TARGET: [call[2]], _EVENT_ARGUMENT: [call[3]]} if call else {}


def _is_typed_into(form: Element, overrides: dict[str, list[str]]) -> bool:
    """Whether the rule sets a control that a visitor could, and names no button."""
    controls = [control for control in forms.controls_of(form) if overrides.get(control.attr("name") or "")]
    is_visible = any((control.attr("type") or "").lower() != "hidden" for control in controls)
    return is_visible and not any(map(forms.is_submit_button, controls))


def _encoding_for(form: Element, page: Page) -> str:
    """The Python codec of the form's `accept-charset`, or else of the page."""
    labels = [*(form.attr("accept-charset") or "").replace(",", " ").split(), page.source.encoding or ""]
    known = next(filter(None, map(webencodings.lookup, labels)), None)
    if known is None or known.name in ("utf-16le", "utf-16be", "replacement", "x-user-defined"):
        return "utf-8"
    return str(known.codec_info.name)
