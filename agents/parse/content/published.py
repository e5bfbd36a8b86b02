"""Finds the date on which a page was published. A date of modification, or of another page, is not taken for it."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from typing import Any

from crawlstream.agents.parse.content.declarations import Declarations, listed, plain_text, short_lines
from crawlstream.agents.parse.dom import Element

_PUBLISHED_META = (
    *("article:published_time", "og:article:published_time", "og:published_time", "article:published"),
    *("citation_publication_date", "citation_date", "dcterms.issued", "dc.date.issued", "datepublished"),
    *("pubdate", "publishdate", "publish-date", "publish_date", "published_time", "published_at", "published-date"),
    *("publication_date", "article.published", "parsely-pub-date", "sailthru.date"),
)
_VAGUE_META = ("dcterms.created", "dc.date.created", "dcterms.date", "dc.date", "date")
_MARKED_AS_PUBLISHED = "[itemprop~=datePublished], time[pubdate], .published, .dt-published"
_MARKED_AS_DATE = "time, [class*=date i], [class*=publish], [class*=-meta]"
_MAX_TEXT_CHARS = 120
_MAX_WORDS_BESIDE = 6
_MAX_AUTHOR_ELEMENTS = 5
_MAX_BYLINE_LINES = 8
_EARLIEST = date(1800, 1, 1)
# What programs write for a date that was never set, in any zone.
_PLACEHOLDERS = (date(1970, 1, 1), date(1969, 12, 31), date(1900, 1, 1), date(1899, 12, 30))

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?: ?(?:st|nd|rd|th))?"
_YEAR = r"(?P<year>\d{4})(?!\d)"
_DAY_FORMS = [
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (
        rf"\b{_YEAR} ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)(?!\d)",
        rf"\b{_MONTH}[. ]+{_DAY}[, ]+{_YEAR}",
        rf"\b{_DAY}(?: of)?[-. ]+{_MONTH}[-,. ]+{_YEAR}",
        rf"\b{_MONTH} {_DAY} \d\d:\d\d:\d\d (?:\S+ )?{_YEAR}",
        rf"\b(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",  # with dots, the day comes first
        rf"\b(?P<one>\d\d?)[-/](?P<other>\d\d?)[-/]{_YEAR}",
    )
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]* ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)|(?:19|20)\d{6}")
_DAY_IN_URL = re.compile(r"/((?:19|20)\d\d)[-/](\d\d)[-/](\d\d)[-/]")
_OTHER_EVENT = re.compile(
    r"(?i)updat|modifi|edited|revis|reviewed|aktualis|actualiz|atualiz|mis à jour|aggiorn|обновл|更新"
    r"|expir|deadline|effective|until|retrieved|accessed|event|today|current"
)
_PUBLICATION = re.compile(r"(?i)publi|posted|created")


def find_published(page: Declarations) -> str | None:
    latest = datetime.now(UTC).date() + timedelta(days=1)  # it is tomorrow in some zones
    for candidate in _candidates(page):
        moment = _read(plain_text(candidate)[:_MAX_TEXT_CHARS])
        if moment is None:
            continue
        day = moment.date() if isinstance(moment, datetime) else moment
        if _EARLIEST <= day <= latest and day not in _PLACEHOLDERS:
            return moment.isoformat()
    return None


def _candidates(page: Declarations) -> Iterator[Any]:
    """Texts that may hold the date, the most trusted first."""
    for subject in page.subjects:
        yield from listed(subject.get("datePublished"))[:1]
    yield from page.meta(*_PUBLISHED_META)
    if page.is_shop_page:
        return
    for element in page.marked(_MARKED_AS_PUBLISHED):
        yield _value(element)
    for subject in page.subjects:
        yield subject.get("dateCreated")
    yield from page.meta(*_VAGUE_META)
    yield from _dates_in_lines(page.lines_by_title)
    for url in (page.url, *page.meta("og:url")):
        in_url = _DAY_IN_URL.search(url)
        if in_url:
            yield "-".join(in_url.groups())
    yield from _only_marked_date(page)
    yield from _dates_by_author(page)


def _dates_by_author(page: Declarations) -> Iterator[str]:
    """The date in the box that names the author, if the page has one such box and is not a list of them."""
    texts: set[str] = set()
    for element in page.author_elements[:_MAX_AUTHOR_ELEMENTS]:
        boxes = (each for each in (element, *islice(element.ancestors, 2)) if isinstance(each, Element))
        for lines in map(short_lines, boxes):
            if len(lines) <= _MAX_BYLINE_LINES:
                texts.update(_dates_in_lines(lines))
    if len(texts) == 1:
        yield from texts


def _value(element: Element) -> str:
    stated = element.attr("datetime") or element.attr("content")
    return stated or next(_dates_in_lines(short_lines(element)), "")


def _only_marked_date(page: Declarations) -> Iterator[str]:
    """The date in elements that are marked as one, if they agree. Several days are those of a list's entries."""
    texts: dict[str, str] = {}
    for element in page.marked(_MARKED_AS_DATE):
        if _is_other_event(_label(element)):
            continue
        text = _value(element)[:_MAX_TEXT_CHARS]
        found = _find_day(text)
        if found:
            texts.setdefault(found[0].isoformat(), text)
        if len(texts) > 1:
            return
    yield from texts.values()


def _label(element: Element) -> str:
    """What says which date an element holds: its own names, its parent's, and the words before it."""
    words = [element.attr("class"), element.attr("itemprop")]
    if isinstance(element.parent, Element):
        words.append(element.parent.attr("class"))
        words += short_lines(element.parent)[:1]
    return " ".join(word[:_MAX_TEXT_CHARS] for word in words if word)


def _dates_in_lines(lines: list[str]) -> Iterator[str]:
    """Dates that stand nearly alone, as in a byline, unless the words before them name another event."""
    previous = ""
    for line in lines:
        found = _find_day(line) if len(line) <= _MAX_TEXT_CHARS else None
        if found:
            before = line[: found[1].start()]
            label = before if _is_label(before) else previous[-30:]
            is_alone = len(before.split()) <= _MAX_WORDS_BESIDE or line.startswith(("By ", "Posted ", "Published "))
            if is_alone and not _is_other_event(label):
                yield found[1][0]
        if found:
            previous = ""
        elif _is_label(line):
            previous = line


def _is_label(text: str) -> bool:
    """A word such as "on", in an element of its own, leaves the label before it in force."""
    return sum(map(str.isalpha, text)) > 2 or (not text.isascii() and any(map(str.isalpha, text)))


def _is_other_event(label: str) -> bool:
    return bool(_OTHER_EVENT.search(label)) and not _PUBLICATION.search(label)


def _read(text: str) -> date | None:
    """A moment if the text has a zone, and else only the day, since RFC 3339 has no time without a zone."""
    if _ISO.fullmatch(text):
        try:
            moment = datetime.fromisoformat(re.sub(r" (?=[-+Z])", "", text.replace("UTC", "Z")))
        except ValueError:
            return None
        return moment.replace(microsecond=0) if moment.tzinfo else moment.date()
    found = _find_day(text)
    return found[0] if found else None


def _find_day(text: str) -> tuple[date, re.Match[str]] | None:
    """The first day in the text, and where it stands. None if it could be either of two."""
    if not re.search(r"\d{4}", text):
        return None
    matches = filter(None, (form.search(text) for form in _DAY_FORMS))
    match = min(matches, key=re.Match.start, default=None)
    if match is None:
        return None
    if "one" in match.re.groupindex:
        month, day = sorted((int(match["one"]), int(match["other"])))
        if day <= 12 and day != month:
            return None
    else:
        name = match["month"].lower()
        month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
        day = int(match["day"])
    try:
        return date(int(match["year"]), month, day), match
    except ValueError:
        return None
