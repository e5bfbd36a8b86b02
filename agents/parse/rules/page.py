"""One response in the forms that rules ask for. Each is made once, when a rule first needs it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse import mime
from crawlstream.agents.parse.decoders import decode, to_utf8
from crawlstream.agents.parse.document import MAX_HTML_BYTES, html_source, is_xhtml
from crawlstream.agents.parse.resolver import absolute
from crawlstream.agents.parse.rules.jsons import parse_json
from crawlstream.agents.parse.rules.limits import Errors, RuleError, untimed
from crawlstream.agents.parse.rules.orders import Order
from crawlstream.agents.parse.tree import parse_html

if TYPE_CHECKING:
    from crawlstream.agents.parse.rules.xpaths import Mirror, XmlDocument


class Page:
    def __init__(self, order: Order, errors: Errors) -> None:
        self.url, self.headers, self.errors = order.url, order.headers, errors
        self.kind = order.content_type or "an unknown type" if order.body else "an empty body"
        self.partial = False  # what the rules read is not the whole response
        self.builtins: dict[str, Any] = {}
        self._body, self._cut, self._encoding = order.body, order.cut, order.encoding or "utf-8"
        essence = self._essence = order.content_type or "" if order.body else ""
        self.is_text = mime.is_text(essence) or essence.endswith(("/jsonl", "/ndjson", "/x-jsonlines"))
        self.is_html = essence == "text/html" or is_xhtml(essence, order.body)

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
        return self.is_text and start.startswith(("{", "[")) and self._json[1] is None

    @property
    def json(self) -> Any:
        value, problem = self._json
        if problem:
            raise RuleError("the body was cut, so it is not JSON" if self._cut else problem)
        return value

    @cached_property
    def _json(self) -> tuple[Any, str | None]:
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
    def mirror(self) -> "Mirror":
        with untimed():
            from crawlstream.agents.parse.rules.xpaths import Mirror
        return Mirror(self.html)

    @cached_property
    def xml(self) -> "XmlDocument":
        with untimed():
            from crawlstream.agents.parse.rules.xpaths import XmlDocument
        source, whole = to_utf8(self._body, self._encoding, MAX_HTML_BYTES, cut=self._cut)
        document = XmlDocument(source)
        self.partial |= self._cut or not whole
        if document.problem and whole and not self._cut:
            self.errors.note("extract, XML", f"it is not well formed, so rules may miss parts ({document.problem})")
        return document

    def absolute(self, href: str) -> str | None:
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
