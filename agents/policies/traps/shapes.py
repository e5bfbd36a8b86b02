"""Gives a link its *shape*: what it shares with the same link on other pages. `*` and `#` stand for what varies.

Most shapes are *views*: URLs that name the page that links to them, which is their *subject*. On `/wiki/Oak`, the link
`/index.php?title=Oak&action=edit` is a view of the shape `/index.php?title=*&action=edit`. Any other URL has a shape
only if it has several parameters. So `/item/17` and `/item?id=17`, which is how real pages are spelt, have none.
"""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from crawlstream.agents.policies.traps.urls import origin_end, pagination_template

_PARAMETER_SEPARATOR = re.compile(r"[&;]")
_EXTENSION = re.compile(r"\.[a-z]{2,5}$")
_NUMBER = re.compile(r"\d+")
# A number, a hash, or a single letter such as a sort key.
_OPAQUE_VALUE = re.compile(r"-?\d+|[0-9a-f]{16,}|[A-Za-z]")
_KEYWORD = re.compile(r"[a-z_/.-]*")


class Shape(NamedTuple):
    """The shape of one link."""

    origin: str
    pattern: str
    subject: str  # the URL of the page that it is a view of, or ""
    parameters: int  # how many its query has

    @property
    def name(self) -> str:
        return self.origin + self.pattern


def shape_of(url: str, parent: str) -> Shape | None:
    """None for most URLs, and for every one with a page number: a list's later pages are never cut for their shape."""
    start = origin_end(url)
    if "?" not in url and "?" not in parent and _mask(_last_segment(parent), url) == url:
        return None
    origin = url[:start]
    if not parent.startswith(url[: start + 1]):
        return None
    shape = _view(origin, url[start:], parent[start:]) or _by_parameters(origin, url[start:])
    return shape if shape and not pagination_template(url) else None


def _view(origin: str, target: str, parent: str) -> Shape | None:
    path, _, query = target.partition("?")
    parent_path, _, parent_query = parent.partition("?")
    parameters = _parameters(query)
    is_same_page = path == parent_path and (not parent_query or path.endswith("/"))
    if query and is_same_page and path != "/":
        return Shape(origin, _spell(_top_folder(path) + "*", parameters), origin + path, len(parameters))

    names = _names_of(parent)
    if not names:
        return None
    path = _plain(path)
    values = [_plain(value) for _, value in parameters]
    for name in names:
        # A parameter's value is looked for first, since a number may also be in the path for another reason.
        masked = [_mask(name, value) for value in values]
        masked_path = _mask(name, path) if masked == values else path
        if masked == values and masked_path == path:
            return None
        values = masked
        path = masked_path
    if _NUMBER.search(path.rpartition("*")[2]) and "*" in path:
        return None  # an item in the parent's folder
    parameters = [
        (name, _NUMBER.sub("#", new) if "*" in new else old)
        for (name, old), new in zip(parameters, values, strict=True)
    ]
    return Shape(origin, _spell(_NUMBER.sub("#", path), parameters), origin + parent, len(parameters))


def _by_parameters(origin: str, target: str) -> Shape | None:
    """Lower-case words stay in the shape, as they tend to choose the kind of page: `?view=article`, `?view=login`."""
    path, _, query = target.partition("?")
    if not _PARAMETER_SEPARATOR.search(query):
        return None
    parameters = [(name, _keyword_or_mask(value)) for name, value in _parameters(query)]
    return Shape(origin, _spell(_NUMBER.sub("#", path), parameters), "", len(parameters))


def _keyword_or_mask(value: str) -> str:
    if _KEYWORD.fullmatch(value):
        return value
    return "#" if _OPAQUE_VALUE.fullmatch(value) else "*"


@lru_cache(maxsize=256)  # a page is the parent of many links
def _names_of(target: str) -> tuple[str, ...]:
    """What a view must repeat to name this page: all the values of its query, or else the last segment of its path."""
    if pagination_template(target):
        return ()  # an item's id may equal the page number by chance
    path, _, query = target.partition("?")
    names = [value for _, value in _parameters(query)] if query else [_last_segment(path)]
    return tuple(dict.fromkeys(_plain(name) for name in names if name.strip("/")))


def _mask(name: str, text: str) -> str:
    """Puts `*` for the name where it stands whole: `Talk:Oak` becomes `Talk:*`, and `Oakland` stays."""
    if not name or name not in text:
        return text
    before, _, after = text.rpartition(name)
    is_whole = before[-1:] in "/:=" and after[:1] in "/.&"
    return f"{before}*{after}" if is_whole else text


@lru_cache(maxsize=256)
def _last_segment(url: str) -> str:
    return _EXTENSION.sub("", url.rstrip("/").rpartition("/")[2])


def _top_folder(path: str) -> str:
    """`/shop/` for `/shop/hats/red`, and `/` for `/shop/`."""
    folder, _, below = path[1:].partition("/")
    return f"/{_NUMBER.sub('#', folder)}/" if below else "/"


def _plain(text: str) -> str:
    """Sites spell one name as `Old_oak` in a path, and as `Old+oak` in a query."""
    return unquote(text).replace("+", "_").replace(" ", "_")


def _parameters(query: str) -> list[tuple[str, str]]:
    pairs = (parameter.partition("=") for parameter in _PARAMETER_SEPARATOR.split(query) if parameter)
    return [(name, value) for name, _, value in pairs]


def _spell(path: str, parameters: list[tuple[str, str]]) -> str:
    query = "&".join(f"{name}={'#' if _OPAQUE_VALUE.fullmatch(value) else value}" for name, value in parameters)
    return f"{path}?{query}" if query else path
