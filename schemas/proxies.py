"""The proxies that a job names, and their URLs."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from urllib.parse import unquote, urlsplit

import msgspec

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.readers import texts
from crawlstream.schemas.secrets import reference

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_LABEL = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"


class Proxy(msgspec.Struct, frozen=True, omit_defaults=True):
    """A proxy as a job stores it."""

    url: str  # without a password, or a reference to a secret that holds one or more URLs
    region: str | None = None


@dataclass(frozen=True, slots=True)
class ProxyAddress:
    """A proxy as a worker connects to it, with any secret resolved. Its `str` has no credentials."""

    scheme: str
    host: str
    port: int
    user: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    trusted: bool = False  # the operator named it, in a secret

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def credentials(self) -> tuple[bytes, bytes]:
        """The user and the password, with the very bytes that their URL had escaped."""
        user, password = ((part or "").encode(errors="surrogateescape") for part in (self.user, self.password))
        return user, password

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"


def proxy_address(url: str, *, trusted: bool = False) -> ProxyAddress:
    """Parses a proxy's URL. Its ValueError never quotes the URL, which may hold a password."""
    try:
        parts = urlsplit(url if "://" in url else "http://" + url)
        host = parts.hostname
        port = parts.port
    except ValueError:
        host = None
    # A bare / ? or # in a password ends the host early, and part of the password would pass for the port.
    if not host or port == 0 or not re.fullmatch(r"[a-z0-9._:-]+", host) or "".join(parts[2:]).strip("/"):
        raise ValueError("must be a URL such as http://host:3128 or socks5://host:1080")
    if parts.scheme not in _PORTS:
        raise ValueError(f"must start with one of {', '.join(f'{scheme}://' for scheme in _PORTS)}")
    user, password = (part and unquote(part, errors="surrogateescape") for part in (parts.username, parts.password))
    proxy = ProxyAddress(parts.scheme, host, port or _PORTS[parts.scheme], user, password, trusted)
    if proxy.is_socks and max(map(len, proxy.credentials)) > 255:
        raise ValueError("must have a user and a password of at most 255 bytes each, for SOCKS")
    return proxy


def read_trusted_proxies(text: str) -> tuple[str, ...]:
    """Reads the operator's list. Each entry becomes a network, a host's name, or a proxy's URL with its port."""
    try:
        return tuple(_trusted_proxy(item) for item in re.split(r"[,\s]+", text) if item)
    except ValueError:
        raise ValueError("must be hosts, host:port or networks, with commas between them and no password") from None


def _trusted_proxy(item: str) -> str:
    with contextlib.suppress(ValueError):
        return str(ip_network(item.strip("[]"), strict=False))
    proxy = proxy_address(item)
    # The setting is no switch. Taken for a host, `true` would silently match no proxy.
    if proxy.user is not None or item.lower() in ("true", "yes", "on", "all", "1", "false", "no", "off", "0"):
        raise ValueError
    return str(proxy) if ":" in item else proxy.host


def is_among(proxy: ProxyAddress, trusted: Sequence[str]) -> bool:
    """Whether an entry of `read_trusted_proxies` names the proxy. Its host counts as written, and is not resolved."""
    for entry in trusted:
        if "://" in entry:
            named = proxy_address(entry)
            if (named.host, named.port) == (proxy.host, proxy.port):
                return True
        elif "/" in entry:
            with contextlib.suppress(ValueError):
                if ip_address(proxy.host) in ip_network(entry):
                    return True
        elif entry == proxy.host:
            return True
    return False


def read_region(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(_LABEL, value.strip()):
        raise ValueError("must be a label of letters, digits, dashes and underscores")
    return value.strip().lower()


def read_proxies(value: object) -> tuple[Proxy, ...]:
    """Reads `[REGION=]URL` texts, or a table of regions. No message quotes a value, which may hold a password."""
    pairs: list[tuple[str | None, str]]
    try:
        if isinstance(value, Mapping):
            pairs = [(read_region(region), url) for region, urls in value.items() for url in _items(urls)]
        else:
            items = [] if value in (None, [], ()) else _items(value)
            if [item.lower() for item in items] == ["none"]:
                return ()
            pairs = [_labelled(item) for item in items]
        return tuple(dict.fromkeys(Proxy(_stored(url), region) for region, url in pairs))
    except ValueError as error:
        raise InputError(f": each {error}") from None


def _items(value: object) -> list[str]:
    items = [item for text in texts(value) for item in re.split(r"[,\s]+", text) if item]
    if not items:  # an unset variable of the shell must not turn the proxies off
        raise ValueError("must be a URL, not empty; write none for no proxy")
    return items


def _labelled(item: str) -> tuple[str | None, str]:
    match = re.fullmatch(f"({_LABEL})=(.+)", item)
    return (match[1].lower(), match[2]) if match else (None, item)


def _stored(url: str) -> str:
    if found := reference(url):
        return found
    if url.lower() == "none":
        raise ValueError("must be a URL: none can only stand alone")
    if "@" in url:
        raise ValueError("URL with a user or password must be set aside as a secret, and given as secret:NAME")
    return str(proxy_address(url))
