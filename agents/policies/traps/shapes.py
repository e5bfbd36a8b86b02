"""What a URL's spelling says: its terms, its page number, its random-looking parts."""

import re

_PAGER = r"page[-_]?(?:no|num|number|index)?|paged|pg|offset|start|skip|cursor|seite|pagina"
_PAGE_NUMBER = re.compile(rf"(?i)[/?&;_-](?:{_PAGER})[=/_-]?-?\d+(?![^/&;.])")
_ITEM = re.compile(
    r"(?i)[?&;](?:[pn]?id|uuid|sku|slug|title|(?:item|products?|article|story|post|event|topic|thread|doc)_?(?:id)?)="
)
_SEPARATOR = re.compile(r"[/?&;,+|]|%2[Cc0]|%7[Cc]")
_PIECE = re.compile(r"[\w~%-]{6,128}", re.ASCII)
_RANDOM = re.compile(r"\d|[a-z][A-Z]|[A-Za-z]{12}")
_NUMBER = re.compile(r"-?\d+")
_INNER_URL = re.compile(r"(?i)=(?:/|%2F|http).*")


def origin_end(url: str) -> int:
    return url.index("/", 8)


def names_item(url: str) -> bool:
    """Whether a parameter says which one thing the page is about."""
    return "=" in url and _ITEM.search(url) is not None


def without_page_number(url: str) -> str:
    return _PAGE_NUMBER.sub("", url)


def list_of(url: str) -> str | None:
    """What all pages of its list have in common, if it has a page number."""
    form, count = _PAGE_NUMBER.subn("#", url)
    return form if count else None


def without_inner_url(url: str) -> str:
    """A link such as `/login?next=...` is new on every page, and still leads to one place."""
    return _INNER_URL.sub("=", url)


def terms(url: str) -> list[str]:
    """Its path segments, parameters and listed values."""
    return [term for term in _SEPARATOR.split(url[origin_end(url) :]) if term]


def tokens(url: str) -> list[str]:
    """The parts that could be random."""
    return [piece for piece in _PIECE.findall(url, origin_end(url)) if _RANDOM.search(piece)]


def shape(url: str) -> str:
    """The URL without its numbers and random parts."""
    end = origin_end(url)
    rest = _PIECE.sub(lambda piece: "#" if _RANDOM.search(piece[0]) else piece[0], url[end:])
    return url[:end] + _NUMBER.sub("#", rest)
