"""Finds who wrote a page. The site's own name, an address or a label is not taken for an author."""

import re
from collections.abc import Iterator
from typing import Any

from crawlstream.agents.parse.content.declarations import Declarations, listed, plain_text, short_lines
from crawlstream.agents.parse.dom import Element

MAX_AUTHOR_CHARS = 300
_MAX_NAME_CHARS = 120
_MAX_NAMES = 20

_AUTHOR_META = (
    *("citation_author", "author", "article:author", "og:article:author", "parsely-author", "sailthru.author"),
    *("dc.creator", "dcterms.creator"),
)
_BY = r"(?:(?:written|posted|published|words|story|text|article|reported|authored) )?by|authors?(?:\(s\))?(?=:|$)"
# "Von" and the like are also first names, so they are labels only before two more words, or none.
_BY_ABROAD = r"(?:von|par|por|door)(?=:|$| \S+ \S)|(?:autor|autore|auteur|автор)(?=:|$)"
_LABEL = re.compile(rf"(?i)^[\W\d]*(?:(?:about|meet) the authors?|{_BY}|{_BY_ABROAD})(?![\w'’-])[:\s]*")
_BYLINE = re.compile(rf"(?i)(?:^\W*|[|·•–—] ?|\d{{4}},? )(?:{_BY})\b[:\s]*")
_OTHER_ROLE = re.compile(r"(?i)review|edited|checked|photo|image|illustrat|sponsor|powered|translat")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_AFTER_NAME = re.compile(
    r"(?i)\s*[|·•]| [-–—/] |,? (?:(?-i:on|in|at)|published|posted|updated|last updated)\b"
    rf"|,? {_MONTH} \d|,? \d"
)
_DATE_FIRST = re.compile(rf"(?i)(?:\w+day,? )?(?:{_MONTH} \d|\d\w* {_MONTH})")
_NOT_A_NAME = re.compile(
    r"(?i)://|www\.|\S@|[{}<>=]|\.(?:com|org|net|author|name)\b"
    r"|^\W*(?:admin(?:istrat\w+|\w?\d*)|super user|webmaster|user|guest|root|editor"
    r"|unknown|anonymous|null|none|undefined|n/a|name|authors?|staff|team|and)\W*$"
)
_INTERFACE_WORD = re.compile(
    r"(?i)\b(?:about|all|view|more|read|follow|share|posts?|posted|published|updated|written|by|articles?|authors?"
    r"|bio|profile|comments?|subscribe|contact|home|blog|our|your|this|is|log ?in|sign|date|category|contents)\b"
)
_PARTICLES = frozenset({"and", "with", "de", "da", "del", "der", "den", "di", "van", "von", "la", "le", "bin", "und"})


def find_author(page: Declarations) -> str | None:
    """The names from the most trusted place that has any, with commas between them."""
    site_names = _site_names(page)
    for candidates in _candidates(page):
        names = [_name(candidate) for candidate in candidates[:_MAX_NAMES]]
        names = [name for name in dict.fromkeys(names) if name and _key(name) not in site_names]
        while len(", ".join(names)) > MAX_AUTHOR_CHARS:
            names.pop()
        if names:
            return ", ".join(names)
    return None


def _candidates(page: Declarations) -> Iterator[list[Any]]:
    for subject in page.subjects:
        authors = listed(subject.get("author") or subject.get("creator"))[:_MAX_NAMES]
        yield [_declared_name(author, page) for author in authors]
    for name in _AUTHOR_META:
        yield page.meta(name)
    if page.is_shop_page:
        return
    yield _byline(page.lines_by_title)
    for element in page.author_elements:
        yield _marked_name(element)
    if page.meta("twitter:label1") == ["Written by"]:
        yield page.meta("twitter:data1")


def _declared_name(author: Any, page: Declarations) -> Any:
    """A JSON-LD author is a name, an object with a name, or a reference to such an object."""
    if not isinstance(author, dict):
        return author
    if "name" not in author and isinstance(author.get("@id"), str):
        author = page.named_objects.get(author["@id"], author)
    name = next(iter(listed(author.get("name"))), None)
    return name or f"{plain_text(author.get('givenName'))} {plain_text(author.get('familyName'))}"


def _byline(lines: list[str]) -> list[str]:
    """The names after "By", in the same piece of text or in the next."""
    for index, line in enumerate(lines):
        label = _BYLINE.search(line)
        if label and not (index and len(lines[index - 1]) < 25 and _OTHER_ROLE.search(lines[index - 1])):
            names = _leading_names([line[label.end() :], *lines[index + 1 :]])
            if names:
                return names
    return []


def _marked_name(element: Element) -> list[str]:
    if element.tag == "meta":
        return [element.attr("content") or ""]
    if element.tag in ("body", "html", "article", "main") or _OTHER_ROLE.search(element.attr("class") or ""):
        return []
    lines = short_lines(element)
    return _leading_names([_LABEL.sub("", line) for line in lines])


def _leading_names(lines: list[str]) -> list[str]:
    """The name in the first piece of text, and those that are joined to it by "and" or a comma."""
    lines = [line for line in lines if line.strip(": ")]
    names = []
    for index in range(0, len(lines), 2):
        name = _name(lines[index])
        if not _looks_like_a_name(name):
            break
        names.append(name)
        if lines[index + 1 : index + 2] not in (["and"], ["&"], [","], [", and"]):
            break
    return names


def _name(value: Any) -> str:
    """A name without the label before it and the date or section after it. Empty if it is none."""
    text = _LABEL.sub("", plain_text(value))
    if _DATE_FIRST.match(text):
        return ""
    name = _AFTER_NAME.split(text, maxsplit=1)[0].strip(" ,:;-–—")
    if len(name) > _MAX_NAME_CHARS or _NOT_A_NAME.search(name) or sum(map(str.isalpha, name)) < 2:
        return ""
    return name


def _looks_like_a_name(name: str) -> bool:
    """Text that is shown can be anything, so it must be one word, or a few that begin with capitals."""
    words = name.split()
    if not 0 < len(words) <= 10 or name[0].isdigit() or _INTERFACE_WORD.search(name) or _OTHER_ROLE.match(name):
        return False
    return len(words) == 1 or all(word in _PARTICLES or not word[0].islower() for word in words)


def _site_names(page: Declarations) -> set[str]:
    """The names of the site, but for a person's own site, which bears the name of its author."""
    names = page.meta("og:site_name", "application-name")
    people = []
    for each in page.objects:
        types = listed(each.get("@type"))
        if "Person" in types and "Organization" in types:
            people.append(each.get("name"))
        elif "WebSite" in types:
            names.append(each.get("name"))
    for subject in page.subjects:
        for publisher in listed(subject.get("publisher"))[:1]:
            is_person = isinstance(publisher, dict) and publisher.get("@type") == "Person"
            (people if is_person else names).append(_declared_name(publisher, page))
    return {_key(plain_text(name)) for name in names} - {_key(plain_text(name)) for name in people}


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
