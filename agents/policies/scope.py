"""Which links a job follows: those within their seed's scope that also pass --include and --exclude.

Every task carries its seed's scope, as text:

    a.example          a host or a domain, as `--scope` says
    a.example/docs/    a folder
    a.example/docs     that page, with any query, and all below it
    >b.example         any of these after a `>`: the seed has moved there from another domain
"""

import re
from collections.abc import Iterable

from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import MOVED
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.patterns import PatternTimeoutError, UrlPattern
from crawlstream.schemas.urls import host_of, origin_of

NO_SCOPE = ""  # no link is followed: a seed's passing redirect to another domain, or a feed's entry elsewhere
_ANY_SITE = "*"
_WWW = "www."
_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|avif|pdf|zip|xml|rss|atom|json|md|txt)$", re.IGNORECASE)


def scope_of(options: JobOptions, url: str, partitioner: Partitioner) -> str:
    """The scope that this URL sets when it is a seed."""
    match options.scope:
        case "host":
            return host_of(url)
        case "domain":
            return partitioner.domain_of(origin_of(url))
        case "prefix":
            return folder_of(url)
    return _ANY_SITE


def in_scope(options: JobOptions, scope: str, url: str, partitioner: Partitioner, *, any_www: bool) -> bool:
    """The scheme never matters. With `any_www`, nor does a `www.` before the host."""
    scope = scope.removeprefix(MOVED)
    if options.scope in ("domain", "any") and "/" not in scope:
        return scope == scope_of(options, url, partitioner)
    if scope == NO_SCOPE:
        return False
    address = url.partition("://")[2]
    if any_www:
        address = address.removeprefix(_WWW)
        scope = scope.removeprefix(_WWW)
    if not address.startswith(scope):
        return False
    return scope.endswith("/") or address[len(scope) : len(scope) + 1] in ("", "/", "?", "#")


def scopes_holding(options: JobOptions, url: str, partitioner: Partitioner, *, any_www: bool) -> list[str]:
    """Every scope for which `in_scope` holds."""
    scopes = []
    for spelling in (url, www_twin(url)) if any_www else (url,):
        place = place_of(spelling)
        slashes = [index for index, character in enumerate(place) if character == "/"]
        scopes += [scope_of(options, spelling, partitioner), place]
        scopes += [place[: index + 1] for index in slashes]
        scopes += [place[:index] for index in slashes[1:]]
    return [mark + scope for scope in dict.fromkeys(scopes) for mark in ("", MOVED)]


def place_of(url: str) -> str:
    """`a.example/docs/intro`: the host and the path."""
    return url.partition("://")[2].partition("#")[0].partition("?")[0]


def folder_of(url: str) -> str:
    """`a.example/docs/`, from the URL of that folder or of a page in it."""
    place = place_of(url)
    return place[: place.rindex("/") + 1]


def www_twin(url: str) -> str:
    """The same URL with `www.` before its host, or without it if it has one."""
    scheme, _, address = url.partition("://")
    other = address.removeprefix(_WWW) if address.startswith(_WWW) else _WWW + address
    return f"{scheme}://{other}"


def links_below_itself(url: str, links: Iterable[str]) -> bool:
    """Whether a URL with no slash at its end, such as `/docs`, is a folder. A page's own files do not make it one."""
    place = place_of(url).removeprefix(_WWW)
    if place.endswith("/"):
        return False
    folder = place + "/"
    places = (place_of(link).removeprefix(_WWW) for link in links)
    return any(each.startswith(folder) and each != folder and not _ATTACHMENT.search(each) for each in places)


class UrlFilter:
    """A job's --include, --exclude and --weights, compiled. No pattern can take long: see UrlPattern."""

    def __init__(self, options: JobOptions) -> None:
        self._include = [UrlPattern(source) for source in options.include]
        self._exclude = [UrlPattern(source) for source in options.exclude]
        self._weights = [(UrlPattern(source), weight) for source, weight in options.weights]

    def rule_against(self, url: str) -> tuple[str, str] | None:
        """The option that keeps the URL out and how, if one does. Raises PatternTimeoutError."""
        if self._include and not any(pattern.search(url) for pattern in self._include):
            return "include", "it matches no --include"
        for pattern in self._exclude:
            if pattern.search(url):
                return "exclude", f"it matches --exclude {pattern.source}"
        return None

    def weight_of(self, url: str) -> int:
        """That of the first pattern that matches."""
        for pattern, weight in self._weights:
            try:
                if pattern.search(url):
                    return weight
            except PatternTimeoutError:
                continue  # a weight only sets the order, so the URL is not worth losing over it
        return 0
