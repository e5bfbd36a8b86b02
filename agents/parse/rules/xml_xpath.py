"""Evaluates XPath with lxml, over an XML body. `elements.py` does it for HTML."""

import copy
import re
from functools import lru_cache
from html import escape
from html.entities import html5
from typing import Any, TypeAlias

from lxml import etree

from crawlstream.agents.parse.rules.elements import scalar_result
from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.schemas.expressions import REGEX_NAMESPACE, check_xpath, xpath_prefixes

Namespaces = tuple[tuple[str, str], ...]
XmlElement: TypeAlias = etree._Element

_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
_CONTROLS = bytes(set(range(0x20)) - set(b"\t\n\r"))
_AMPERSAND = re.compile(rb"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#[0-9]+;|#x[0-9A-Fa-f]+;)(?:(\w+);)?")


def evaluate(expression: str, context: Any, namespaces: dict[str, str]) -> list[Any]:
    """Returns elements, texts, or one number or boolean."""
    # A page that does not declare a prefix has nothing under it.
    bound = tuple((prefix, namespaces.get(prefix) or "urn:undeclared") for prefix in _prefixes(expression))
    found = _compiled(expression, bound)(context)
    return [_element_or_text(each) for each in found] if isinstance(found, list) else scalar_result(found)


def _element_or_text(found: Any) -> Any:
    if isinstance(found, tuple):  # a namespace
        return found[1]
    if etree.iselement(found) and not isinstance(found.tag, str):  # a comment or a processing instruction
        return found.text or ""
    return found


@lru_cache(maxsize=1024)
def _prefixes(expression: str) -> tuple[str, ...]:
    try:
        check_xpath(expression)  # a stored rule may call anything
    except ValueError as error:
        raise RuleError(str(error)) from None
    return tuple(xpath_prefixes(expression) - {"xml"})


@lru_cache(maxsize=1024)
def _compiled(expression: str, bound: Namespaces) -> etree.XPath:
    namespaces = dict(bound)
    if re.search(r"\bre:(?:test|replace)\s*\(", expression):
        namespaces["re"] = REGEX_NAMESPACE
    return etree.XPath(expression, namespaces=namespaces, smart_strings=False)


def take(element: XmlElement, what: str) -> str:
    if what == "markdown":
        raise RuleError("only an element of an HTML page can be taken as Markdown")
    if what == "html":
        return str(etree.tostring(element, encoding="unicode", with_tail=False))
    if what == "inner_html":
        children = (etree.tostring(child, encoding="unicode") for child in element)
        return escape(element.text or "", quote=False) + "".join(children)
    if what == "own_text":
        return " ".join(" ".join([element.text or "", *(child.tail or "" for child in element)]).split())
    return str(etree.tostring(element, method="text", encoding="unicode", with_tail=False)).strip()


class _EmptyResolver(etree.Resolver):  # type: ignore[misc]
    """Answers every request for an external entity or DTD with nothing."""

    def resolve(self, url: Any, public_id: Any, context: Any) -> Any:
        return self.resolve_string("", context)


class XmlDocument:
    """An XML body, parsed as far as possible. `problem` is its first syntax error, if it has one.

    Nothing is loaded from outside it, and libxml2 limits how far its own entities may expand.
    """

    def __init__(self, source: bytes) -> None:
        self.problem: str | None = None
        source = source.lstrip()
        self._root = self._parse(source)
        if self.problem:  # in recovering, libxml2 drops every entity after the first fault
            self._root = self._parse(_AMPERSAND.sub(_escape_ampersand, source.translate(None, _CONTROLS)))
        self.base = None if self._root is None else self._root.get(f"{{{_XML_NAMESPACE}}}base")
        self.prefixes: dict[str, str] = {}
        self._default_namespaces: set[str] = set()
        declared: Any = () if self._root is None else etree.iterwalk(self._root, events=("start-ns",))
        for _, (prefix, uri) in declared:
            if prefix:
                self.prefixes.setdefault(prefix, uri)
            elif uri:
                self._default_namespaces.add(uri)
        self._roots: dict[frozenset[str], XmlElement] = {}

    def root(self, namespaces: Namespaces) -> XmlElement:
        """The root, with default namespaces removed so that `//entry` works, except those that the rule names."""
        if self._root is None:
            raise RuleError("the body is not XML")
        dropped = frozenset(self._default_namespaces - {uri for _, uri in namespaces})
        if not dropped:
            return self._root
        if dropped not in self._roots:
            root = self._roots[dropped] = copy.deepcopy(self._root)
            for uri in dropped:
                for element in root.iter(f"{{{uri}}}*"):
                    if element.prefix is None:
                        element.tag = element.tag.rpartition("}")[2]
        return self._roots[dropped]

    def _parse(self, source: bytes) -> XmlElement | None:
        parser = etree.XMLParser(
            encoding="utf-8", recover=True, resolve_entities="internal", load_dtd=False, no_network=True
        )
        parser.resolvers.add(_EmptyResolver())
        try:
            root = etree.fromstring(source, parser)
        except etree.XMLSyntaxError:
            root = None
        problems = [
            f"{problem.message.strip()}, line {problem.line}" for problem in parser.error_log.filter_from_errors()
        ]
        self.problem = self.problem or next(iter(problems), None)
        return root


def _escape_ampersand(match: re.Match[bytes]) -> bytes:
    """Makes XML of a bare ampersand or an HTML entity, both of which are common in feeds."""
    if match[0].startswith(b"<"):
        return match[0]
    text = match[1] and html5.get(match[1].decode() + ";")
    return b"".join(b"&#%d;" % ord(each) for each in text) if text else b"&amp;" + match[0][1:]
