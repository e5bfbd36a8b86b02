"""Reads a `cookies.txt`, the Netscape format that browsers' extensions, curl, wget and yt-dlp save.

    domain  covers subdomains  path  secure  expiry  name  value

`http.cookiejar` would refuse a file without its first comment, and take a session cookie for an expired one.
"""

import re
from collections import defaultdict
from hashlib import blake2b
from typing import NamedTuple

from crawlstream.agents.fetch.cookies import CookieJar
from crawlstream.schemas.domain_tables import covering_names
from crawlstream.schemas.headers import CONTROL
from crawlstream.schemas.urls import domain_name, hostname_of

_HTTP_ONLY = "#httponly_"
# Copying from a terminal or an editor turns the tabs into spaces.
_LINE = re.compile(
    r"(?P<domain>\S+)\s+(?P<subdomains>TRUE|FALSE)\s+(?P<path>/[^\t]*?|)\s*(?P<secure>TRUE|FALSE)"
    r"(?:\s+(?P<expiry>-?[0-9]{1,20})(?:\.[0-9]*)?|\t)(?:\t(?P<name>[^\t]*)| +(?P<word>\S+))(?:\s+(?P<value>.*))?",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(?!https?[:%]|/)(?=.*[0-9])\S{16,}")
_SENT_IN_FORMS = re.compile("csrf|xsrf", re.IGNORECASE)


class _Row(NamedTuple):
    """One cookie. Its name and value are Latin-1, as in headers."""

    host: str
    covers_subdomains: bool
    path: str
    secure: bool
    expiry: int | None
    name: str
    value: str
    http_only: bool

    @property
    def is_secret(self) -> bool:
        """A browser's export also has languages and time zones, which must not vanish from the pages' text."""
        return not _SENT_IN_FORMS.search(self.name) and (self.http_only or bool(_TOKEN.fullmatch(self.value)))


class CookieFile:
    """The cookies of --cookies-from. They are added to each request, and are never stored. Raises ValueError."""

    def __init__(self, text: str) -> None:
        self.digest = blake2b(text.encode(errors="surrogateescape"), digest_size=4).digest()
        self._rows: defaultdict[str, list[_Row]] = defaultdict(list)
        self._jars: dict[str, CookieJar] = {}
        if text.lstrip("\ufeff \t\r\n").startswith(("[", "{")):
            raise ValueError("holds JSON. Export the cookies in the Netscape format")
        for number, line in enumerate(re.split("\r\n|\r|\n", text), 1):
            try:
                row = _read_line(line.strip("\ufeff \t"))
            except ValueError:
                raise ValueError(f"is no cookies.txt: line {number} lacks its seven columns") from None
            if row and not CONTROL.search(row.name + row.value):
                self._rows[row.host].append(row)
        if not self._rows:
            raise ValueError("holds no cookies")

    def has_live_cookie(self, now: float) -> bool:
        return any(row.expiry is None or row.expiry > now for rows in self._rows.values() for row in rows)

    def header(self, url: str, domain: str, now: float) -> str | None:
        """The value of the Cookie header. `domain` is the URL's registrable one."""
        host = hostname_of(url)
        rows = self._rows_for(host, domain)
        if rows and host not in self._jars:
            jar = self._jars[host] = CookieJar(domain)
            for row in rows:
                scope = f".{row.host}" if row.covers_subdomains else row.host
                jar.add(row.name, row.value, scope, row.path, secure=row.secure, expiry=row.expiry)
        return self._jars[host].header(url, now) if rows else None

    def secrets(self, url: str, domain: str) -> list[str]:
        """The values that are to be taken out of the responses of this URL's host."""
        return [row.value for row in self._rows_for(hostname_of(url), domain) if row.is_secret]

    def _rows_for(self, host: str, domain: str) -> list[_Row]:
        names = [name for name in covering_names(host, self._rows) if len(name) >= len(domain.rstrip("."))]
        return [row for name in names for row in self._rows[name]]


def _read_line(line: str) -> _Row | None:
    """None for a comment, an empty line, or the cookie of something that is no site, such as an extension."""
    http_only = line.lower().startswith(_HTTP_ONLY)
    if http_only:
        line = line[len(_HTTP_ONLY) :]
    elif not line or line.startswith("#"):
        return None
    match = _LINE.fullmatch(line)
    if match is None:
        raise ValueError
    written = match["domain"]
    is_bare_ipv6 = written.count(":") > 1 and not written.startswith("[")
    try:
        host = domain_name(f"[{written}]" if is_bare_ipv6 else written)  # without the port that wget adds
    except ValueError:
        return None
    expiry = int(match["expiry"] or 0)
    return _Row(
        host,
        match["subdomains"].upper() == "TRUE",
        match["path"] or "/",
        match["secure"].upper() == "TRUE",
        expiry if expiry > 0 else None,
        _on_wire(match["name"] or match["word"] or ""),
        _on_wire(match["value"] or ""),
        http_only,
    )


def _on_wire(text: str) -> str:
    return text.encode(errors="surrogateescape").decode("latin-1")
