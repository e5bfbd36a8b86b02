"""Makes a page's links absolute, with a cache that the pages of one directory share, as they share most links."""

import re

from crawlstream.schemas.urls import canonical

_CACHE_BYTES = 8 << 20
_ENTRY_BYTES = 160
_MAX_CACHED_CHARS = 512
_BLANKS = "".join(map(chr, range(0x21)))

# What resolves alike from every page of a directory. "", "?q" and "http:?q" do not, nor may their spellings with tabs.
_SAME_IN_DIRECTORY = re.compile(r"[^\0- ?:][^:]*\Z|[a-z]+:[^\0- ?]|[./]")


# No name this long can be looked up, and Punycode takes quadratic time.
MAX_AUTHORITY_CHARS = 300
_LONG_HOST = re.compile(
    r"[\0- ]*+(?:[a-zA-Z][a-zA-Z0-9+.\t\n\r-]*+:|[/\\][\t\n\r]*+[/\\])[/\\\t\n\r]*+"
    rf"[^/\\?#]{{{MAX_AUTHORITY_CHARS}}}[\0- ]*+[^/\\?#]"
)


def absolute(href: str, base: str, encoding: str = "utf-8") -> str | None:
    """The canonical URL of a link, or None if it is not a valid http(s) URL."""
    if len(href) > MAX_AUTHORITY_CHARS and _LONG_HOST.match(href):
        return None
    return canonical(href, base, encoding)


def without_fragment(href: str) -> str:
    """The same link as `Resolver` takes it."""
    href, mark, _ = href.partition("#")
    if mark and href and href[-1] <= " ":  # blanks before a fragment are part of the URL, unless they are all of it
        return href + "#" if href.strip(_BLANKS) else ""
    return href


class _Cache:
    """Resolved links by directory and encoding. It is emptied when it is full.

    Threads share it without a lock: a race can only lose an entry or miscount the size a little.
    """

    def __init__(self) -> None:
        self.directories: dict[tuple[str, str], dict[str, str]] = {}
        self.size = 0

    def charge(self, size: int) -> None:
        self.size += size + _ENTRY_BYTES
        if self.size > _CACHE_BYTES:
            self.directories = {}
            self.size = 0


_cache = _Cache()


class Resolver:
    """Resolves the links of one page.

    Look an href up in `known` first, which saves a call, and pass it to `resolve` if it is not there. Both take an
    href with no fragment, and give "" for one that is not a valid http(s) URL.
    """

    __slots__ = ("_base", "_encoding", "_page_only", "known")

    def __init__(self, base: str, encoding: str) -> None:
        self._base = base
        self._encoding = encoding
        self._page_only: dict[str, str] = {}  # the links that are too long to share, or resolve differently elsewhere
        directory = base[: base.partition("?")[0].rindex("/")]
        key = directory, encoding
        known = _cache.directories.get(key)
        if known is None:
            known = _cache.directories[key] = {}
            _cache.charge(len(directory) + _ENTRY_BYTES)
        self.known = known

    def absolute(self, href: str) -> str | None:
        """As the function of this name, for any href."""
        href = without_fragment(href)
        return self.known.get(href) or self.resolve(href) or None

    def resolve(self, href: str) -> str:
        url = self._page_only.get(href)
        if url is None:
            url = absolute(href, self._base, self._encoding) or ""
            if len(url) + len(href) <= _MAX_CACHED_CHARS and _SAME_IN_DIRECTORY.match(href):
                self.known[href] = url
                _cache.charge(len(url) + len(href))
            else:
                self._page_only[href] = url
        return url
