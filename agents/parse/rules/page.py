"""One response in the forms that rules read: text, JSON, an HTML tree or an XML tree."""

import re
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from crawlstream.agents.parse import charsets, mime
from crawlstream.agents.parse.dom import Tree
from crawlstream.agents.parse.main_document import MainDocument
from crawlstream.agents.parse.resolver import absolute
from crawlstream.agents.parse.rules.elements import visible_text
from crawlstream.agents.parse.rules.json_values import parse_json
from crawlstream.agents.parse.rules.limits import FieldErrors, RuleError, cpu_timer_paused
from crawlstream.agents.parse.source import MAX_HTML_BYTES, Source

if TYPE_CHECKING:
    from crawlstream.agents.parse.rules.xml_xpath import XmlDocument

_CLOCK = re.compile(r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b\d+(?:[.,]\d+)? ?(?:ms|seconds)\b")


class Page:
    """A `Source` as rules see it. Its JSON and its XML tree are built once, when a rule first needs them."""

    def __init__(self, source: Source, main: MainDocument, errors: FieldErrors) -> None:
        self.source = source
        self.main = main
        self.url = source.url
        self.headers = source.headers
        self.errors = errors
        self.partial = False  # what the rules read is not the whole response
        self.builtins: dict[str, Any] = {}  # the values of the builtin fields that were read so far
        self._cut = source.cut
        self._encoding = source.encoding or "utf-8"
        if source.body:
            essence = source.content_type or ""
            self.kind = essence or "an unknown type"  # for messages
        else:
            essence = ""
            self.kind = "an empty body"
        self._essence = essence
        self.is_text = mime.is_text(essence) or essence.endswith(("/jsonl", "/ndjson", "/x-jsonlines"))
        self.is_html = source.tree is not None

    @property
    def text(self) -> str:
        self.partial |= self._cut
        return self.source.text

    @cached_property
    def is_xml(self) -> bool:
        if self._essence == "text/plain":
            return self.text.lstrip().startswith("<?xml")
        return not self.is_html and mime.is_xml(self._essence)

    @cached_property
    def is_json(self) -> bool:
        """Many APIs call their JSON text/html or text/plain."""
        if mime.is_json(self._essence):
            return True
        start = charsets.decode(self.source.body[:256], self._encoding, cut=True).lstrip()
        return self.is_text and start.startswith(("{", "[")) and self._parsed_json[1] is None

    @property
    def json(self) -> Any:
        value, problem = self._parsed_json
        if problem:
            raise RuleError("the body was cut, so it is not JSON" if self._cut else problem)
        return value

    @cached_property
    def _parsed_json(self) -> tuple[Any, str | None]:
        """The value, or why there is none. A failure is cached too."""
        try:
            return parse_json(self.text, lines=self._essence.endswith(("ndjson", "jsonl", "jsonlines"))), None
        except RuleError as error:
            return None, f"the body {error}"

    @property
    def html(self) -> Tree:
        assert self.source.tree is not None
        self.partial |= self._cut or self.source.problem is not None
        return self.source.tree

    @cached_property
    def xml(self) -> "XmlDocument":
        with cpu_timer_paused():
            from crawlstream.agents.parse.rules.xml_xpath import XmlDocument
        whole = len(self.source.text) <= MAX_HTML_BYTES
        document = XmlDocument(self.source.text[:MAX_HTML_BYTES].encode())
        self.partial |= self._cut or not whole
        if document.problem and whole and not self._cut:
            self.errors.add("extract, XML", f"it is not well formed, so rules may miss parts ({document.problem})")
        return document

    @cached_property
    def content(self) -> bytes:
        """A hash of what an HTML page shows: its text without clocks, its images, and what its forms are set to."""
        root = self.html.root
        assert root is not None
        shown = [_CLOCK.sub("", visible_text(root))]
        shown += [(image.attr("src") or "").partition("?")[0] for image in root.select("img")]
        for control in root.select("input:not([type=hidden i]), option[selected]"):
            shown.append(f"{control.attr('value')} {'checked' in control.attrs}")
        return blake2b("\0".join(shown).encode(errors="replace"), digest_size=16).digest()

    def absolute(self, href: str) -> str | None:
        """The canonical URL of a link on this page, or None if it is not an http(s) URL."""
        if self.is_xml and self.xml.base:
            return absolute(href, absolute(self.xml.base, self.url, self._encoding) or self.url)
        return self.source.absolute(href)
