"""Finds the entries among the tags of a sitemap, a sitemap index, or an RSS, RDF or Atom feed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlstream.agents.parse.sitemaps.decoding import SitemapError
from crawlstream.agents.parse.sitemaps.lenient_xml import (
    CDATA,
    END,
    ENTITY_DECLARED,
    START,
    TEXT,
    Tokenizer,
    attributes_of,
    unescape,
)
from crawlstream.schemas.urls import MAX_URL_LENGTH, canonical

# Longer than any URL that is fetched, so that the caller sees those that are too long and can report them.
MAX_LOCATION_LENGTH = 4 * MAX_URL_LENGTH

_ENTRY_NAMES = {
    "urlset": ("url", "sitemap"),
    "sitemapindex": ("url", "sitemap"),
    "rss": ("item",),
    "rdf": ("item",),
    "feed": ("entry",),
}
_DATES = ("lastmod", "updated", "modified", "pubdate", "date", "published", "issued", "publication_date")  # best first
_ALTERNATE = ("", "alternate", "http://www.iana.org/assignments/relation/alternate")
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)[\w.:-]++;")
_CHARACTERS_PER_STEP = 8
ABSOLUTE_URL = re.compile(r"https?://", re.ASCII | re.IGNORECASE)


class RawEntry(NamedTuple):
    """An entry as it is written, before `read_sitemap` resolves its URL and reads its dates."""

    location: str
    base: str
    is_sitemap: bool = False
    dates: tuple[str, ...] = ()


class WorkBudget:
    """Bounds the work between two entries, since the caller can yield to the event loop only at an entry."""

    MAX_STEPS = 100_000

    def __init__(self) -> None:
        self.steps = 0
        self.overlong = 0  # locations that were skipped

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.MAX_STEPS:
            raise SitemapError("too much content with no URL in it; the rest was not read")

    def spend_on(self, url: str) -> None:
        self.spend(1 + (len(url) // _CHARACTERS_PER_STEP if url.isascii() else len(url)))  # punycode is slow


@dataclass(slots=True)
class _Entry:
    """The entry that is being read, such as a `url` or an `item` element."""

    tag: str
    prefix: str  # children with another one, such as image:loc, belong to an extension
    base: str
    fields: dict[str, str] = field(default_factory=dict)
    child: str = ""  # the open child element; what is nested in it is no field of the entry


class XmlEntries:
    """Is fed a document's text in chunks, and yields its entries.

    It goes by the local names of elements, since namespaces are often wrong or missing.
    """

    def __init__(self, url: str, budget: WorkBudget) -> None:
        self.root = ""
        self._base = url
        self._budget = budget
        self._tokenizer = Tokenizer()
        self._has_entities = False
        self._entry: _Entry | None = None
        self._field = ""  # the field whose text is being collected
        self._parts: list[tuple[int, str]] = []
        self._length = 0

    def feed(self, chunk: str, *, last: bool = False) -> Iterator[RawEntry]:
        spend = self._budget.spend
        for kind, value, attributes in self._tokenizer.feed(chunk, last=last):
            spend(1)
            entry = self._entry
            if kind in (TEXT, CDATA):
                if self._field:
                    self._collect(kind, value)
            elif kind == ENTITY_DECLARED:
                self._has_entities = True
            elif entry is None:
                if kind == START:
                    self._start_outside_entry(value, attributes)
            elif kind in (START, END):
                if self._field:
                    self._keep_field(entry)
                if value == entry.tag and (kind == END or not entry.child):
                    yield from self._finish(entry)
                    if kind == START:  # the one before was never closed
                        self._start_outside_entry(value, attributes)
                elif kind == START:
                    self._start_inside_entry(entry, value, attributes)
                elif value == entry.child:
                    entry.child = ""
        if last and self._entry:
            yield from self._finish(self._entry)  # without the field that was cut

    def _start_outside_entry(self, tag: str, attributes: str) -> None:
        prefix, _, name = tag.rpartition(":")
        if not self.root:
            if name == "html":
                raise SitemapError("an HTML page, not a sitemap")
            if name in _ENTRY_NAMES:
                self.root = name
                self._base = self._with_xml_base(self._base, attributes)
        elif name in _ENTRY_NAMES[self.root] or (tag == "loc" and self.root in ("urlset", "sitemapindex")):
            entry = _Entry(tag, prefix, self._with_xml_base(self._base, attributes))
            self._entry = entry
            if self.root == "rdf":
                entry.fields["about"] = self._attributes(attributes).get("rdf:about", "")
            self._field = "loc" if name == "loc" else "text"

    def _start_inside_entry(self, entry: _Entry, tag: str, attributes: str) -> None:
        prefix, _, name = tag.rpartition(":")
        if entry.child:
            if name == "publication_date" and entry.child.endswith("news"):
                self._field = name
            return
        entry.child = tag
        if name in _DATES:
            self._field = name
        elif prefix and prefix != entry.prefix:
            return
        elif name == "link" and self.root == "feed":
            found = self._attributes(attributes)
            if found.get("rel", "").strip().lower() in _ALTERNATE and found.get("href") and "loc" not in entry.fields:
                entry.fields["loc"] = found["href"].strip()
                entry.base = self._with_xml_base(entry.base, attributes)
        elif name == ("link" if self.root in ("rss", "rdf") else "loc"):
            self._field = "loc"
        elif name == "id" and self.root == "feed":
            self._field = "guid"
        elif name == "guid" and self._attributes(attributes).get("ispermalink", "").lower() != "false":
            self._field = name

    def _attributes(self, attributes: str) -> dict[str, str]:
        self._budget.spend(len(attributes) // 2)
        return attributes_of(attributes)

    def _with_xml_base(self, base: str, attributes: str) -> str:
        if "xml:base" not in attributes:
            return base
        written = self._attributes(attributes).get("xml:base", "")
        self._budget.spend_on(written + base)
        url = canonical(written, base)
        return url if url and len(url) <= MAX_URL_LENGTH else base

    def _collect(self, kind: int, text: str) -> None:
        if not self._parts:
            text = text.lstrip()
        self._length += len(text)
        if not text or self._length > MAX_LOCATION_LENGTH:
            return
        if self._parts and self._parts[-1][0] == kind:  # a reference may lie across two chunks
            text = self._parts.pop()[1] + text
        self._parts.append((kind, text))

    def _keep_field(self, entry: _Entry) -> None:
        parts = self._parts
        if self._length > MAX_LOCATION_LENGTH:
            if self._field == "loc":
                self._budget.overlong += 1
        elif parts and not (self._has_entities and self._uses_declared_entity()):
            self._budget.spend(self._length // _CHARACTERS_PER_STEP)
            text = "".join([unescape(part) if kind == TEXT else part for kind, part in parts])
            entry.fields.setdefault(self._field, text.strip())
        self._field = ""
        self._parts = []
        self._length = 0

    def _uses_declared_entity(self) -> bool:
        """Entities are never expanded, so a field that uses one would be wrong."""
        return any(kind == TEXT and _ENTITY.search(text) for kind, text in self._parts)

    def _finish(self, entry: _Entry) -> Iterator[RawEntry]:
        self._entry = None
        fields = entry.fields
        # A guid, an Atom id, or the entry's own text, is an address only if it looks like one.
        others = (fields.get(name, "") for name in ("guid", "about", "text"))
        location = fields.get("loc") or next(filter(ABSOLUTE_URL.match, others), None)
        if location:
            is_sitemap = self.root == "sitemapindex" or entry.tag.endswith("sitemap")
            yield RawEntry(location, entry.base, is_sitemap, tuple([fields[name] for name in _DATES if name in fields]))
