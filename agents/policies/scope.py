"""Which links a job follows: those within their seed's scope that also pass --include and --exclude.

A scope is the seed's host, domain or path prefix, as `--scope` says. Every task carries its seed's.
"""

from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.patterns import PatternTimeoutError, UrlPattern
from crawlstream.schemas.urls import host_of, origin_of

NO_SCOPE = ""  # of a seed that redirected to another domain: no link is followed from it
_ANY_SITE = "*"


def scope_of(options: JobOptions, url: str, partitioner: Partitioner) -> str:
    """The scope that this URL sets when it is a seed."""
    match options.scope:
        case "host":
            return host_of(url)
        case "domain":
            return partitioner.domain_of(origin_of(url))
        case "prefix":
            path = url.partition("://")[2].partition("#")[0].partition("?")[0]
            return path[: path.rindex("/") + 1]
    return _ANY_SITE


def in_scope(options: JobOptions, scope: str, url: str, partitioner: Partitioner) -> bool:
    """The scheme never matters."""
    if options.scope == "prefix":
        return scope != NO_SCOPE and url.startswith(scope, url.index("/") + 2)
    return scope == scope_of(options, url, partitioner)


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
