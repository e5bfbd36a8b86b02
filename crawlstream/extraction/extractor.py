"""Gives a stored page the fields that a crawl with these rules would have given it."""

import re

import msgspec

from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.rules.extractor import Extractor
from crawlstream.agents.parse.rules.urls import UrlPatterns
from crawlstream.export.rows import PageRow
from crawlstream.extraction.bodies import BodyState, as_received, body_state, document_of
from crawlstream.extraction.counts import FieldCounter
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.rules import Field, Rule, all_fields

NOT_KEPT = "extract: the body was not kept"
CUT = "extract: the body was cut, so the rules saw only its start"
# Whether an entry of a page's `errors` came from its rules.
is_rule_error = re.compile(r"extract[,:]|rule .+[,:]|the rules could not|\d+ more fields failed").match
_read_page = msgspec.json.Decoder(PageRow).decode
_read_parts = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class StoredPageExtractor:
    """Applies rules to page records, one at a time, and counts the outcomes. `extract` uses it."""

    def __init__(self, extract: tuple[Field, ...] = (), rules: tuple[Rule, ...] = ()) -> None:
        self.fields = all_fields(extract, rules)
        if not self.fields:
            raise InputError("There are no rules with fields to apply")
        self.field_counter = FieldCounter(self.fields)
        self.counts = self.field_counter.counts
        self.with_body = 0  # of the pages that matched
        self.irreplaceable = 0  # pages that had fields, from more of their body than they hold
        self.first_failure: str | None = None
        self._extractor = Extractor(extract, rules)
        self._patterns = UrlPatterns([()] if extract else [rule.urls for rule in rules if rule.fields])

    def apply(self, record: bytes) -> bytes:
        """The record with new `fields`. Its other keys keep their order and text, those of a later release too."""
        page = _read_page(record)
        self.counts.pages += 1
        result = self._extract(page) if self._matches(page) else Document(b"")
        errors = [note for note in page.errors or () if not is_rule_error(note)] + result.errors
        changes: dict[str, object] = {"fields": result.fields, "errors": errors or None}
        truncated = [name for name in page.truncated or () if name != "fields"]
        if "fields" in result.truncated:
            truncated.append("fields")
        if truncated != (page.truncated or []):
            changes["truncated"] = truncated or None
        return msgspec.json.encode(_read_parts(record) | changes)

    def _matches(self, page: PageRow) -> bool:
        return 200 <= page.status < 300 and any(self._patterns.matching(page.url))

    def _extract(self, page: PageRow) -> Document:
        body = page.payload or b""
        headers = as_received(page.headers or {})
        state = body_state(page, body)
        cut = "body" in (page.truncated or ())
        self._count(page, body, state)
        # A body that the crawl left unread was empty for its rules too, and they still had the headers.
        if state == "missing" and (cut or page.body_bytes):
            return Document(b"", errors=[NOT_KEPT])
        document = document_of(page, headers, body, cut=cut)
        self._extractor.apply(page.url, page.status, headers, document, want_link_text=False, cut=cut)
        self.field_counter.add(document.fields or {})
        if document.errors and state != "missing":
            self.counts.failed += 1
            self.first_failure = self.first_failure or f"{page.url}: {document.errors[0]}"
        if state != "whole":
            document.errors.append(CUT if state == "cut" else NOT_KEPT)
        return document

    def _count(self, page: PageRow, body: bytes, state: BodyState) -> None:
        self.counts.matched += 1
        if state == "cut":
            self.counts.cut += 1
        elif state == "missing":
            self.counts.not_kept += 1
        if body:
            self.with_body += 1
        if state != "whole" and len(body) < page.body_bytes and bytes(page.fields) != b"null":
            self.irreplaceable += 1
