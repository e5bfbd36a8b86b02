"""POST requests of seeds and rules: their method, body and limit.

A body is always UTF-8 text, so a record can hold it whole, and its first characters tell its type.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec

from crawlstream.schemas.http import Request
from crawlstream.schemas.urls import origin_of

# As a JSON string. With its URLs, `meta` and carried values, a task or a record then fits a topic that takes 1 MB.
MAX_BODY_BYTES = 512 * 1024
METHODS = ("GET", "POST")
_MULTIPART = re.compile(rb"--([-\w]{1,70})(?:--)?\r\n")


def read_method(value: object) -> str:
    method = value.strip().upper() if isinstance(value, str) else None
    if method is None or method not in METHODS:
        raise ValueError(f"method must be GET or POST, not {str(value)[:40]!r}")
    return method


def post_request(url: str, body: bytes, page: str | None = None) -> Request:
    """`page` is the one whose rule asks. Sites check a form's Origin or Referer, so both are sent, as by a browser."""
    headers = [("Content-Type", content_type_of(body))]
    if page:
        origin = origin_of(page)
        headers.append(("Origin", origin))
        headers.append(("Referer", page if origin == origin_of(url) else origin + "/"))
    return Request(url, "POST", tuple(headers), body)


def content_type_of(body: bytes) -> str:
    if body.startswith((b"{", b"[")):
        return "application/json"
    multipart = _MULTIPART.match(body)
    if multipart:
        return f"multipart/form-data; boundary={multipart[1].decode()}"
    return "application/x-www-form-urlencoded"


def request_fields(request: Request | None) -> dict[str, str | None]:
    """Those of a Page or an Unfetched. None stands for a plain GET."""
    if request is None:
        return {"method": "GET", "request_body": None}
    return {"method": request.method, "request_body": request.body.decode(errors="replace") or None}


def check_size(body: bytes) -> bytes:
    if len(body) > MAX_BODY_BYTES or len(msgspec.json.encode(body.decode())) > MAX_BODY_BYTES + len('""'):
        raise ValueError(f"the request's body is over {MAX_BODY_BYTES // 1024} KiB")
    return body


def encode_json(value: Any) -> bytes:
    """Takes an object or an array, or its text."""
    try:
        value = msgspec.json.decode(value) if isinstance(value, str) else value
        if isinstance(value, Mapping | list | tuple):
            return msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise ValueError(f"json cannot be written as JSON ({error})") from None
    raise ValueError("json must be an object or an array")


def encode_form(form: Any) -> bytes:
    """Takes a table of names and values, or text that is already encoded."""
    if isinstance(form, str):
        return form.encode()
    if not isinstance(form, Mapping):
        raise ValueError("form must be an object of names and values")
    return urlencode([(name, text) for name, value in form.items() for text in form_values(value)]).encode()


def form_values(value: Any) -> list[str]:
    """A list repeats its field, and null or an empty list leaves it out."""
    values = [each for each in (value if isinstance(value, list | tuple) else [value]) if each is not None]
    if not all(isinstance(each, str | int | float) for each in values):
        raise ValueError("a value of form must be text, a number or a list of those")
    return [str(each).lower() if isinstance(each, bool) else str(each) for each in values]
