"""Cookies (RFC 6265) for one job and one registrable domain."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

import orjson

from crawlstream.schemas.urls import hostname_of, target_of

MAX_COOKIES = 180
MAX_COOKIE = 4096  # its name and value
MAX_PATH = 1024
MAX_ATTRIBUTES = 32
MAX_JAR = 64 << 10
MAX_HEADER = 8000  # servers commonly refuse a line over 8 KiB
MAX_AGE = 400 * 86400

_LONGEST_DATE = 100
_CONTROL = re.compile(r"[^\t\x20-\x7e\x80-\xff]")
_SECONDS = re.compile(r"(-?)([0-9]+)")
_DATE_TOKEN = re.compile(r"[^\t\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)", re.ASCII),
    "day": re.compile(r"\d\d?(?!\d)", re.ASCII),
    "month": re.compile("|".join(_MONTHS), re.ASCII | re.IGNORECASE),
    "year": re.compile(r"\d{2,4}(?!\d)", re.ASCII),
}


class _Key(NamedTuple):
    """What identifies a cookie. A new cookie replaces one with the same key."""

    name: str
    domain: str  # with a leading dot if it covers subdomains
    path: str


class _Cookie(NamedTuple):
    """A cookie's value and attributes. `expiry` is Unix time, or None for a session cookie."""

    value: str
    secure: bool
    expiry: int | None

    def is_live(self, now: float) -> bool:
        return self.expiry is None or self.expiry > now


class CookieJar:
    """The cookies of one job for one registrable domain.

    The downloader asks it for each request's `header`, gives it each response's cookies with `update`, and stores
    `dumps`. Text is Latin-1, as in headers. `now` is Unix time. A cookie with no expiry lasts as long as the jar.
    """

    def __init__(self, domain: str, stored: bytes | None = None) -> None:
        self._domain = domain.removesuffix(".")
        self._cookies = {_Key(*row[:3]): _Cookie(*row[3:]) for row in orjson.loads(stored or b"[]")}  # oldest first

    def header(self, url: str, now: float) -> str | None:
        """The value of the Cookie header for a canonical URL."""
        if not self._cookies:
            return None
        host, path, secure = _parts(url)
        matching = [
            (key, cookie)
            for key, cookie in self._cookies.items()
            if _covers(key.domain, host)
            and _is_under(path, key.path)
            and (secure or not cookie.secure)
            and cookie.is_live(now)
        ]
        kept = []
        room = MAX_HEADER + 2
        for key, cookie in reversed(matching):  # the newest are those that a redirect is waiting for
            pair = f"{key.name}={cookie.value}" if key.name else cookie.value
            if len(pair) + 2 <= room:
                room -= len(pair) + 2
                kept.append((len(key.path), pair))
        kept.sort(key=lambda item: item[0])
        return "; ".join(pair for _, pair in reversed(kept)) or None  # longer paths first, then older cookies

    def update(self, url: str, set_cookies: list[str], now: float) -> bool:
        """Take the Set-Cookie values of a response from `url`. True if `dumps` has changed."""
        if not set_cookies:
            return False
        host, path, secure = _parts(url)
        if not _covers("." + self._domain, host):
            return False
        before = list(self._cookies.items())
        cookies = {key: cookie for key, cookie in before if cookie.is_live(now)}
        for line in set_cookies[-MAX_COOKIES:]:
            parsed = self._parse(line, host, path, now)
            if parsed is None:
                continue
            key, cookie = parsed
            old = cookies.get(key)
            if not secure and (cookie.secure or (old is not None and old.secure)):
                continue
            if old is not None and old.value != cookie.value:
                del cookies[key]  # a new value makes it the newest, and so the last to be left out
            if cookie.is_live(now):
                cookies[key] = cookie
            else:
                cookies.pop(key, None)
        self._cookies = cookies
        if list(cookies.items()) == before:
            return False
        self._evict()
        return list(cookies.items()) != before

    def add(self, name: str, value: str, domain: str, path: str, *, secure: bool, expiry: int | None) -> None:
        """Takes a cookie as a browser had stored it. `domain` has a leading dot if it covers subdomains."""
        self._cookies[_Key(name, domain, path)] = _Cookie(value, secure, expiry)

    def dumps(self) -> bytes:
        """The jar as JSON, in the form that the constructor takes as `stored`."""
        return orjson.dumps([key + cookie for key, cookie in self._cookies.items()])

    def _evict(self) -> None:
        cookies = self._cookies
        sizes = {key: len(orjson.dumps(key + cookie)) + 1 for key, cookie in cookies.items()}
        total = sum(sizes.values()) + 1
        for key, size in sizes.items():
            if total <= MAX_JAR and len(cookies) <= MAX_COOKIES:
                return
            del cookies[key]
            total -= size

    def _parse(self, line: str, host: str, request_path: str, now: float) -> tuple[_Key, _Cookie] | None:
        if _CONTROL.search(line):
            return None
        pair, *rest = line.split(";", MAX_ATTRIBUTES + 1)[: MAX_ATTRIBUTES + 1]
        name, value = _split(pair) if "=" in pair else ("", pair.strip(" \t"))
        if not 0 < len(name) + len(value) <= MAX_COOKIE or (not name and "=" in value):
            return None
        attributes = {key.lower(): text for key, text in map(_split, rest) if len(text) <= MAX_PATH}
        domain = attributes.get("domain", "")
        path = attributes.get("path", "")
        secure = "secure" in attributes
        scope = domain and "." + domain.lower().removeprefix(".").removesuffix(".")
        if scope and not (_covers(scope, host) and _covers("." + self._domain, scope[1:])):
            return None
        if name.lower().startswith(("__secure-", "__host-")) and not secure:
            return None
        if name.lower().startswith("__host-") and (scope or path != "/"):
            return None
        if not path.startswith("/"):
            path = request_path.rpartition("/")[0] or "/"
        if len(path) > MAX_PATH:
            return None
        return _Key(name, scope or host, path), _Cookie(value, secure, _expiry(attributes, int(now)))


def _expiry(attributes: dict[str, str], now: int) -> int | None:
    if seconds := _SECONDS.fullmatch(attributes.get("max-age", "")):
        return now if seconds[1] else now + min(int(seconds[2]), MAX_AGE)
    date = _parse_date(attributes.get("expires", "")[:_LONGEST_DATE])
    return None if date is None else min(date, now + MAX_AGE)


def _parts(url: str) -> tuple[str, str, bool]:
    return hostname_of(url).removesuffix("."), target_of(url).partition("?")[0], url.startswith("https:")


def _split(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(" \t"), value.strip(" \t")


def _covers(domain: str, host: str) -> bool:
    return ("." + host).endswith(domain) if domain.startswith(".") else host == domain


def _is_under(path: str, scope: str) -> bool:
    return path.startswith(scope) and (scope.endswith("/") or path[len(scope) : len(scope) + 1] in ("", "/"))


def _parse_date(text: str) -> int | None:
    """RFC 6265 section 5.1.1: the parts may come in any order, among anything else."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text):
        for part, pattern in _DATE_PARTS.items():
            match = None if part in found else pattern.match(token)
            if match:
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year = int(found["year"][0])
    if year < 70:
        year += 2000
    elif year < 100:
        year += 1900
    month = _MONTHS.index(found["month"][0].lower()) + 1
    hour, minute, second = map(int, found["time"].groups())
    try:
        moment = datetime(year, month, int(found["day"][0]), hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    return int(moment.timestamp()) if year > 1600 else None
