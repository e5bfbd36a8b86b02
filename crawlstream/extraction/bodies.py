"""A stored page's body and headers, as the crawl had them."""

from collections.abc import Mapping
from typing import Literal

from crawlstream.agents.parse.charsets import encoding_of
from crawlstream.agents.parse.mime import is_text
from crawlstream.export.rows import PageRow

BodyState = Literal["whole", "cut", "missing"]
_EMPTY_WHEN_CODED = 32  # no coding takes more bytes than this to say nothing


def body_state(page: PageRow, body: bytes) -> BodyState:
    """How much of its body a record holds. An empty body is whole."""
    if "body" in (page.truncated or ()):
        return "cut" if body else "missing"
    return "missing" if not body and (page.body_bytes or _was_not_read(page)) else "whole"


def _was_not_read(page: PageRow) -> bool:
    """A record does not say that --content-types left its body unread, so this goes by the headers."""
    headers = page.headers or {}
    if page.status in (204, 205, 304) or page.redirect_to or "content-type" not in headers:
        return False
    length = headers.get("content-length", "").partition(",")[0].strip()
    if length.isascii() and length.isdigit():
        return float(length) > (_EMPTY_WHEN_CODED if "content-encoding" in headers else 0)
    return page.content_type != "text/html"  # which is seldom the type that a crawl leaves out


def stored_type(page: PageRow) -> tuple[str, str | None] | None:
    """The type and encoding that the crawl found, which hold although a cut or rendered body could suggest others."""
    if page.content_type and (page.encoding or not is_text(page.content_type)):
        return page.content_type, encoding_of(page.encoding or "")
    return None


def as_received(headers: Mapping[str, str]) -> dict[str, str]:
    """Headers as the parsers take them, which is their bytes as Latin-1. A record has them as text."""
    return {name: value if value.isascii() else value.encode().decode("latin-1") for name, value in headers.items()}


def body_fields(body: bytes) -> dict[str, str | bytes | None]:
    """A record's `body` and `body_base64`. The JSON encoder writes bytes in base64."""
    try:
        return {"body": body.decode() or None, "body_base64": None}
    except UnicodeDecodeError:
        return {"body": None, "body_base64": body}
