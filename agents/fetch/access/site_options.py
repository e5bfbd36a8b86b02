"""A job's options for one host: its own, under those of the host's domain tables."""

import zlib
from typing import Any

import msgspec
from msgspec.structs import replace

from crawlstream.schemas.access import Pairs, split_secret
from crawlstream.schemas.headers import product_token
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.overrides import ACCESS_FIELDS, DomainOptions
from crawlstream.schemas.proxies import Proxy

_PLAIN = JobOptions()
_AUTH = ("basic_auth", "bearer_auth")


class Credentials(msgspec.Struct, frozen=True):
    """What must not be sent to every site that a crawl comes upon."""

    headers: Pairs = ()  # those that hold a secret
    cookies: Pairs = ()
    basic_auth: str | None = None
    bearer_auth: str | None = None


class Style(msgspec.Struct, frozen=True):
    headers: Pairs
    user_agents: tuple[str, ...]
    crawler_id: str | None
    http2: bool
    proxies: tuple[Proxy, ...]
    proxy_region: str | None
    tls_profile: str | None
    render: str
    render_wait: str | None
    at_home: Credentials  # for the site of a URL's seed
    abroad: Credentials = Credentials()  # only those that a domain table names
    tokens: str = ""  # every name under which robots.txt must allow a URL, with spaces between

    def user_agent_for(self, url: str) -> str | None:
        """The same on every try and visit."""
        return self.user_agents[zlib.crc32(url.encode()) % len(self.user_agents)] if self.user_agents else None


class Styles:
    def __init__(self, options: JobOptions) -> None:
        self._token = product_token(options.user_agent)
        self._tables = {own.name: own for own in options.domains if _says_how(own)}
        self._usual = Style(
            tuple(pair for pair in options.headers if not _is_secret(pair)),
            options.user_agents,
            options.crawler_id,
            options.http2,
            options.proxies,
            options.proxy_region,
            options.tls_profile,
            options.render,
            options.render_wait,
            Credentials(
                tuple(filter(_is_secret, options.headers)), options.cookies, options.basic_auth, options.bearer_auth
            ),
        )
        self._known: dict[tuple[str, ...], Style] = {}

    @classmethod
    def needed_by(cls, options: JobOptions) -> "Styles | None":
        own = any(getattr(options, name) != getattr(_PLAIN, name) for name in ACCESS_FIELDS)
        return cls(options) if own or any(map(_says_how, options.domains)) else None

    def of(self, hostname: str, domain: str) -> Style:
        """A table covers its name and the subdomains of it, and the longer name has the last word."""
        names: tuple[str, ...] = ()
        name = hostname.rstrip(".") if self._tables else ""
        while name and len(name) >= len(domain):
            if name in self._tables:
                names = (name, *names)
            name = name.partition(".")[2]
        if (style := self._known.get(names)) is None:
            style = self._usual
            for name in names:
                style = _under(style, self._tables[name])
            tokens = dict.fromkeys((self._token, *map(product_token, style.user_agents)))
            style = self._known[names] = replace(style, tokens=" ".join(tokens))
        return style


def _says_how(table: DomainOptions) -> bool:
    return any(getattr(table, name) is not None for name in ACCESS_FIELDS)


def _is_secret(pair: tuple[str, str]) -> bool:
    return split_secret(pair[1])[1] is not None


def _under(style: Style, table: DomainOptions) -> Style:
    changes: dict[str, Any] = {
        name: None if value == "" else value
        for name in ACCESS_FIELDS
        if name not in Credentials.__struct_fields__ and (value := getattr(table, name)) is not None
    }
    if table.proxies is not None and table.proxy_region is None:
        changes["proxy_region"] = None
    return replace(
        style,
        headers=_headers_under(style.headers, table, secret=False),
        at_home=_credentials_under(style.at_home, table),
        abroad=_credentials_under(style.abroad, table),
        **changes,
    )


def _headers_under(headers: Pairs, table: DomainOptions, *, secret: bool) -> Pairs:
    if not table.headers:
        return headers if table.headers is None else ()
    names = {name.lower() for name, _ in table.headers}
    own = (pair for pair in table.headers if _is_secret(pair) == secret)
    return (*(pair for pair in headers if pair[0].lower() not in names), *own)


def _credentials_under(credentials: Credentials, table: DomainOptions) -> Credentials:
    headers, cookies = credentials.headers, credentials.cookies
    if table.cookies is not None:
        cookies = tuple(dict((*cookies, *table.cookies)).items()) if table.cookies else ()
    auth = {name: getattr(credentials, name) for name in _AUTH}
    # All three make the Authorization header, so a table's takes the place of whichever came before.
    if table.basic_auth or table.bearer_auth or any(name.lower() == "authorization" for name, _ in table.headers or ()):
        auth, headers = dict.fromkeys(_AUTH), tuple(pair for pair in headers if pair[0].lower() != "authorization")
    auth |= {name: value or None for name in _AUTH if (value := getattr(table, name)) is not None}
    return Credentials(_headers_under(headers, table, secret=True), cookies, **auth)
