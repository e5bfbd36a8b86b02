"""The HTML tree from which links, text, Markdown, metadata and rules are read. No other module imports turbohtml."""

import turbohtml
from turbohtml import Document as Tree
from turbohtml import Element, Node, Text

__all__ = ["Element", "Node", "Text", "Tree", "parse_html"]


def parse_html(html: str) -> Tree:
    """Parses as a browser without scripts does. A declarative shadow root stays a `template` element."""
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
