"""Takes URLs apart for the trap rules, and makes URL templates. In a template, `#` stands for the part that varies.

Every URL here is absolute and canonical, so it has a path and no fragment.
"""

import re

ROOT_SLASHES = 3  # as in http://site.test/

_PAGE_PARAMETER = r"page[-_]?(?:no|num|number|index)?|paged|pg|offset|start|skip|cursor|seite|pagina"
_PAGE_NUMBER = re.compile(rf"(?i)[/?&;_-](?:{_PAGE_PARAMETER})[=/_-]?-?\d+(?![^/&;.])")
_ITEM_PARAMETER = re.compile(
    r"(?i)[?&;](?:[pn]?id|uuid|sku|slug|title|(?:item|products?|article|story|post|event|topic|thread|doc)_?(?:id)?)="
)
_SEPARATOR = re.compile(r"[/?&;,+|]|%2[Cc0]|%7[Cc]")
_TOKEN = re.compile(r"[\w~%-]{6,128}", re.ASCII)
_LOOKS_RANDOM = re.compile(r"\d|[a-z][A-Z]|[A-Za-z]{12}")
_NUMBER = re.compile(r"-?\d+")
_INNER_URL = re.compile(r"(?i)=(?:/|%2F|http).*")


def origin_end(url: str) -> int:
    """The index of the slash that starts the path."""
    return url.index("/", 8)  # 8 is past "https://"


def origin(url: str) -> str:
    return url[: origin_end(url)]


def has_item_id(url: str) -> bool:
    """Whether a parameter, such as `?id=17` or `?sku=a1`, says which one thing the page is about."""
    return "=" in url and _ITEM_PARAMETER.search(url) is not None


def without_page_number(url: str) -> str:
    return _PAGE_NUMBER.sub("", url)


def without_inner_url(url: str) -> str:
    """`/login?next=/a/b` becomes `/login?next=`. Such a link is new on every page, yet always leads to one place."""
    return _INNER_URL.sub("=", url)


def terms(url: str) -> list[str]:
    """The path segments, parameters and listed values: `/shop/hats?c=red,blue` has `shop`, `hats`, `c=red`, `blue`."""
    return [term for term in _SEPARATOR.split(url[origin_end(url) :]) if term]


def random_tokens(url: str) -> list[str]:
    """The parts of the path and query that could be random, such as `a1b2c3d4` in `/cart?s=a1b2c3d4`."""
    return [token for token in _TOKEN.findall(url, origin_end(url)) if _LOOKS_RANDOM.search(token)]


def url_template(url: str) -> str:
    """The URL without its numbers and random tokens: `/item/17?s=a1b2c3d4` becomes `/item/#?s=#`."""
    end = origin_end(url)
    target = _TOKEN.sub(_mask_if_random, url[end:])
    return url[:end] + _NUMBER.sub("#", target)


def _mask_if_random(token: re.Match[str]) -> str:
    return "#" if _LOOKS_RANDOM.search(token[0]) else token[0]


def pagination_template(url: str) -> str | None:
    """What all pages of a list share: `/news/page/7` becomes `/news#`. None if the URL has no page number."""
    template, page_numbers = _PAGE_NUMBER.subn("#", url)
    return template if page_numbers else None
