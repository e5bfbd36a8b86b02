"""The HTML tree from which links, text, Markdown, metadata and rules are read. No other module imports turbohtml."""

import turbohtml
import turbohtml.detect
from turbohtml import Comment, Element, Node, Text
from turbohtml import Document as Tree

__all__ = ["Comment", "Element", "Node", "Text", "Tree", "parse_html", "trigram_language"]


def parse_html(html: str) -> Tree:
    """Parses as a browser without scripts does. A declarative shadow root stays a `template` element."""
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)


def trigram_language(text: str) -> str | None:
    """The ISO 639-3 code of the language whose trigrams fit the text, if one clearly fits best."""
    match = turbohtml.detect.detect_language(text)
    return match.language if match.confidence == 1 else None
