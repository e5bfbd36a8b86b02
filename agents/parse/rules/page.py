"""One response in the forms that rules read: text, JSON, an HTML tree or an XML tree."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse import mime
from crawlstream.agents.parse.decoders import decode, to_utf8
from crawlstream.agents.parse.document import MAX_HTML_BYTES, html_source, is_xhtml
from crawlstream.agents.parse.resolver import absolute
from crawlstream.agents.parse.rules.json_values import parse_json
from crawlstream.agents.parse.rules.limits import FieldErrors, RuleError, cpu_timer_paused
from crawlstream.agents.parse.rules.protocol import ExtractionRequest
from crawlstream.agents.parse.tree import parse_html

if TYPE_CHECKING:
    from crawlstream.agents.parse.rules.xpath import LxmlCopy, XmlDocument


class Page:
    """The response of an `ExtractionRequest`. Each form of it is built once, when a rule first needs it."""

    def __init__(self, request: ExtractionRequest, errors: FieldErrors) -> None:
        self.url = request.url
        self.headers = request.headers
        self.errors = errors
        self.partial = False  # what the rules read is not the whole response
        self.builtins: dict[str, Any] = {}  # the values of the builtin fields that were read so far
        self._body = request.body
        self._cut = request.cut
        self._encoding = request.encoding or "utf-8"
        if request.body:
            essence = request.content_type or ""
            self.kind = essence or "an unknown type"  # for messages
        else:
            essence = ""
            self.kind = "an empty body"
        self._essence = essence
        self.is_text = mime.is_text(essence) or essence.endswith(("/jsonl", "/ndjson", "/x-jsonlines"))
        self.is_html = essence == "text/html" or is_xhtml(essence, request.body)

    @cached_property
    def text(self) -> str:
        self.partial |= self._cut
        return "".join(decode(self._body, self._encoding, cut=self._cut))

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
        start = "".join(decode(self._body[:256], self._encoding, cut=True)).lstrip()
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

    @cached_property
    def html(self) -> LexborNode:
        source, whole = html_source(self._body, self._essence, self._encoding, self._cut)
        root, problem = parse_html(source)
        self.partial |= self._cut or not whole or problem is not None
        return root

    @cached_property
    def lxml_copy(self) -> "LxmlCopy":
        with cpu_timer_paused():
            from crawlstream.agents.parse.rules.xpath import LxmlCopy
        return LxmlCopy(self.html)

    @cached_property
    def xml(self) -> "XmlDocument":
        with cpu_timer_paused():
            from crawlstream.agents.parse.rules.xpath import XmlDocument
        source, whole = to_utf8(self._body, self._encoding, MAX_HTML_BYTES, cut=self._cut)
        document = XmlDocument(source)
        self.partial |= self._cut or not whole
        if document.problem and whole and not self._cut:
            self.errors.add("extract, XML", f"it is not well formed, so rules may miss parts ({document.problem})")
        return document

    def absolute(self, href: str) -> str | None:
        """The canonical URL of a link on this page, or None if it is not an http(s) URL."""
        return absolute(href, self._base, self._encoding if self.is_html else "utf-8")

    @cached_property
    def _base(self) -> str:
        href = None
        if self.is_html:
            node = self.html.css_first("base[href]:not(svg *, math *)")
            href = node and node.attributes["href"]
        elif self.is_xml:
            href = self.xml.base
        return (href and absolute(href, self.url, self._encoding)) or self.url
