"""Readers for the options that say how a site is asked: headers, cookies, logins, TLS profile and rendering.

They raise InputError where `errors_named` would otherwise quote a value that may hold a secret.
"""

import re
from collections.abc import Callable, Mapping

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.headers import CONTROL, TOKEN
from crawlstream.schemas.readers import texts
from crawlstream.schemas.secrets import PREFIX, reference

Pairs = tuple[tuple[str, str], ...]
CRAWLER_ID = "X-Crawler-Id"
RENDERING = ("auto", "always")  # the modes that use the browser

_MAX_VALUE_LENGTH = 8000
_OPTION_FOR_HEADER = {"cookie": "cookies", "user-agent": "user_agent", "proxy-authorization": "proxies"}
_RESERVED_HEADERS = (
    *("host", "connection", "keep-alive", "proxy-connection", "upgrade", "expect"),
    *("content-length", "transfer-encoding", "te", "trailer", "accept-encoding"),
)


def read_user_agent(value: object) -> str:
    if isinstance(value, list | tuple):
        raise ValueError("must be one text (user_agents takes a list)")
    return read_line(value)


def read_line(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[!-~][ -~]{0,999}", value.strip()):
        raise ValueError("must be one line of ASCII text, at most 1,000 characters")
    return value.strip()


def split_secret(value: str) -> tuple[str, str | None]:
    """A stored header or cookie as its plain start, such as `Token `, and the name of the secret that ends it."""
    match = re.fullmatch(f"(.* |){PREFIX}(.*)", value)
    return (match[1], match[2]) if match else (value, None)


def read_user_agents(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(read_user_agent(text) for text in texts(value) if text.strip().lower() != "none"))


def _pairs(value: object, mark: str, example: str, between: str | None = None) -> list[tuple[str, str]]:
    """Names and values, from a table or from texts. `mark` follows a name, and `between` separates pairs in a text."""
    try:
        if isinstance(value, Mapping):
            found = [(str(name), texts(_as_text(text))) for name, text in value.items()]
        else:
            lines = texts(value)
            if between:
                lines = tuple(part for line in lines for part in line.split(between))
            split = [line.split(mark, 1) for line in lines if line.strip().lower() not in ("", "none")]
            found = [(name, (text,)) for name, text in split]
        pairs = [(name.strip(), text.strip()) for name, [text] in found]
    except ValueError:
        raise InputError(f" must give each name one text, as in {example}") from None
    if not all(TOKEN.fullmatch(name) for name, _ in pairs):
        raise InputError(f" has a name with a space or another character that HTTP forbids. Write {example}")
    return [(name, _checked_value(name, text)) for name, text in pairs]


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


def _checked_value(name: str, text: str) -> str:
    if len(text) > _MAX_VALUE_LENGTH or CONTROL.search(text):
        raise InputError(f": {name} must be one line of at most {_MAX_VALUE_LENGTH:,} characters")
    try:
        match = re.fullmatch(f"(.*? |)({PREFIX}.*)", text, re.IGNORECASE)
        return f"{match[1]}{reference(match[2])}" if match else text
    except ValueError as error:
        raise InputError(f": in {name}, {error}") from None


def read_headers(value: object) -> Pairs:
    found = {}
    for name, text in _pairs(value, ":", "'Accept-Language: de'"):
        key = name.lower()
        if key in _OPTION_FOR_HEADER:
            raise InputError(f": {name} is set by the option {_OPTION_FOR_HEADER[key]}")
        if key in _RESERVED_HEADERS:
            raise InputError(f": {name} is set by crawlstream itself")
        if key == "authorization" and split_secret(text)[1] is None:
            raise InputError(f": {name} would be written to Kafka. Set its value aside, and write secret:NAME")
        if key in found:
            raise InputError(f": {name} is given twice. Join its values with a comma")
        found[key] = name, text
    return tuple(found.values())


def read_cookies(value: object) -> Pairs:
    pairs = _pairs(value, "=", "currency=EUR", ";")
    for name, text in pairs:
        if ";" in text:
            raise InputError(f": {name} cannot hold a semicolon")
    return tuple(dict(pairs).items())


def secret_holding(what: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        try:
            found = reference(value) if isinstance(value, str) else None
        except ValueError:
            found = None
        if found is None:
            raise InputError(f" must be secret:NAME, where the variable CRAWLSTREAM_SECRET_NAME holds {what}")
        return found

    return read


def read_tls_profile(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,40}", value.strip().lower()):
        raise ValueError("must be a browser such as chrome, firefox or safari")
    return value.strip().lower()


def read_selector(value: object) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError  # most commands need no parser

    try:
        [text] = texts(value)
        LexborHTMLParser("").css(text)
    except (ValueError, SelectolaxError):
        raise ValueError("must be a CSS selector") from None
    return text.strip()
