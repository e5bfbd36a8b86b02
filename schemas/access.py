"""The options that say how a site is asked, for a job or for one domain. No message quotes a possible secret."""

import re
from collections.abc import Callable, Mapping

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.headers import CONTROL, TOKEN
from crawlstream.schemas.proxies import read_proxies, read_region
from crawlstream.schemas.readers import one_of, optional, seconds, switch, texts
from crawlstream.schemas.secrets import PREFIX, reference

Pairs = tuple[tuple[str, str], ...]
CRAWLER_ID = "X-Crawler-Id"
SPELLINGS = {"header": "headers", "cookie": "cookies", "proxy": "proxies"}
RENDERING = ("auto", "always")  # the modes that use the browser

_LONGEST = 8000
_OTHER_OPTIONS = {"cookie": "cookies", "user-agent": "user_agent", "proxy-authorization": "proxies"}
_OURS = (
    *("host", "connection", "keep-alive", "proxy-connection", "upgrade", "expect"),
    *("content-length", "transfer-encoding", "te", "trailer", "accept-encoding"),
)


def user_agent(value: object) -> str:
    if isinstance(value, list | tuple):
        raise ValueError("must be one text (user_agents takes a list)")
    return _line(value)


def _line(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[!-~][ -~]{0,999}", value.strip()):
        raise ValueError("must be one line of ASCII text, at most 1,000 characters")
    return value.strip()


def split_secret(value: str) -> tuple[str, str | None]:
    """A stored header or cookie as its plain start, such as `Token `, and the name of the secret that ends it."""
    match = re.fullmatch(f"(.* |){PREFIX}(.*)", value)
    return (match[1], match[2]) if match else (value, None)


def _user_agents(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(user_agent(text) for text in texts(value) if text.strip().lower() != "none"))


def _pairs(value: object, mark: str, example: str, between: str | None = None) -> list[tuple[str, str]]:
    try:
        if isinstance(value, Mapping):
            found = [(str(name), texts(_as_text(text))) for name, text in value.items()]
        else:
            lines = [part for text in texts(value) for part in (text.split(between) if between else (text,))]
            split = [line.split(mark, 1) for line in lines if line.strip().lower() not in ("", "none")]
            found = [(name, (text,)) for name, text in split]
        pairs = [(name.strip(), text.strip()) for name, [text] in found]
    except ValueError:
        raise InputError(f" must give each name one text, as in {example}") from None
    if not all(TOKEN.fullmatch(name) for name, _ in pairs):
        raise InputError(f" has a name with a space or another character that HTTP forbids. Write {example}")
    return [(name, _value(name, text)) for name, text in pairs]


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


def _value(name: str, text: str) -> str:
    if len(text) > _LONGEST or CONTROL.search(text):
        raise InputError(f": {name} must be one line of at most {_LONGEST:,} characters")
    try:
        match = re.fullmatch(f"(.*? |)({PREFIX}.*)", text, re.IGNORECASE)
        return f"{match[1]}{reference(match[2])}" if match else text
    except ValueError as error:
        raise InputError(f": in {name}, {error}") from None


def _headers(value: object) -> Pairs:
    found = {}
    for name, text in _pairs(value, ":", "'Accept-Language: de'"):
        if (key := name.lower()) in _OTHER_OPTIONS:
            raise InputError(f": {name} is set by the option {_OTHER_OPTIONS[key]}")
        if key in _OURS:
            raise InputError(f": {name} is set by crawlstream itself")
        if key == "authorization" and split_secret(text)[1] is None:
            raise InputError(f": {name} would be written to Kafka. Set its value aside, and write secret:NAME")
        if key in found:
            raise InputError(f": {name} is given twice. Join its values with a comma")
        found[key] = name, text
    return tuple(found.values())


def _cookies(value: object) -> Pairs:
    pairs = _pairs(value, "=", "currency=EUR", ";")
    for name, text in pairs:
        if ";" in text:
            raise InputError(f": {name} cannot hold a semicolon")
    return tuple(dict(pairs).items())


def _secret(what: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        try:
            if isinstance(value, str) and (found := reference(value)):
                return found
        except ValueError:
            pass
        raise InputError(f" must be secret:NAME, where the variable CRAWLSTREAM_SECRET_NAME holds {what}")

    return read


def _profile(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,40}", value.strip().lower()):
        raise ValueError("must be a browser such as chrome, firefox or safari")
    return value.strip().lower()


def _selector(value: object) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError  # most commands need no parser

    try:
        [text] = texts(value)
        LexborHTMLParser("").css(text)
    except (ValueError, SelectolaxError):
        raise ValueError("must be a CSS selector") from None
    return text.strip()


ACCESS_READERS: dict[str, Callable[[object], object]] = {
    "headers": _headers,
    "user_agents": _user_agents,
    "cookies": _cookies,
    "basic_auth": optional(_secret("user:password")),
    "bearer_auth": optional(_secret("the token")),
    "crawler_id": optional(_line),
    "http2": switch,
    "proxies": read_proxies,
    "proxy_region": optional(read_region),
    "tls_profile": optional(_profile),
    "render": one_of("never", *RENDERING),
    "render_wait": optional(_selector),
    "render_timeout": seconds(positive=True),
}
