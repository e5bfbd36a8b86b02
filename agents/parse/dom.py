"""The HTML tree from which links, text, Markdown, metadata and rules are read. No other module imports turbohtml.

The tree keeps an index by tag until it is changed. A search of the whole tree uses it, if it is `find_all` with one tag
or a selector that ends in one. Any other search visits every node.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import turbohtml
import turbohtml.detect
from turbohtml import Comment, DocumentFragment, Element, Namespace, Node, Text
from turbohtml import Document as Tree

__all__ = ["Comment", "Element", "Node", "Text", "Tree", "parse_html", "trigram_language"]

N = TypeVar("N", bound=Node)

_DEFAULT_ENCODING = "windows-1252"


def parse_html(html: str) -> Tree:
    """Parses as a browser without scripts does. A declarative shadow root stays a `template` element."""
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)


def parse_undeclared(html: bytes) -> tuple[Tree, str]:
    """As `parse_html`, for a page whose headers name no encoding. It also returns the one that it found."""
    tree = turbohtml.parse(html, detect_encoding=True, positions=False, allow_declarative_shadow_roots=False)
    return tree, (tree.encoding or _DEFAULT_ENCODING).lower()


def detect_encoding(html: bytes) -> str:
    return (turbohtml.detect.detect(html).encoding or _DEFAULT_ENCODING).lower()


def decode(data: bytes, encoding: str) -> str:
    """Decodes by the WHATWG Encoding Standard, with the codecs that `turbohtml.detect` registers."""
    # Python's own UTF-8 decoder replaces bad bytes just as the standard says, and is three times as fast.
    return data.decode("utf-8" if encoding == "utf-8" else f"whatwg-{encoding}", "replace")


def trigram_language(text: str) -> str | None:
    """The ISO 639-3 code of the language whose trigrams fit the text, if one clearly fits best."""
    match = turbohtml.detect.detect_language(text)
    return match.language if match.confidence == 1 else None


def copy_of(node: N) -> N:
    """A copy with all its descendants, in a tree of its own."""
    return copy.copy(node)


def spare_nodes(pattern: Element, near: Element) -> Iterator[Node]:
    """Endless copies of the children of `pattern`, already in the tree of `near`, but not yet placed.

    Most of the cost of inserting a new node is in bringing it into the tree, so they are brought in a batch at a time.
    """
    while True:
        batch = copy_of(pattern)
        near.append(batch)
        yield from batch.extract().children


def is_html_element(element: Element) -> bool:
    """SVG and MathML have elements of their own with names such as `title`."""
    return element.namespace is Namespace.HTML


class InertTemplates:
    """Takes the content out of each `template` that is no shadow root, since a browser neither shows nor selects it."""

    def __init__(self, tree: Tree) -> None:
        self._contents: dict[Element, list[Node]] = {}
        outermost_first = tree.find_all("template")
        for template in outermost_first:
            is_shadow_root = "shadowrootmode" in template.attrs or "shadowroot" in template.attrs
            if not is_shadow_root and is_html_element(template):
                self._contents[template] = [node.extract() for fragment in template for node in list(fragment)]

    @contextmanager
    def restored(self, element: Element) -> Iterator[None]:
        """Puts the content of the templates within an element back for a while, so that it can be serialized."""
        pending: list[Node] = [element] if self._contents else []
        restored = []
        for node in pending:
            for template in list(node.iter_elements("template", include_self=True)):
                fragment = next(iter(template), None)
                if template in self._contents and isinstance(fragment, DocumentFragment):
                    content = self._contents[template]
                    for child in content:
                        fragment.append(child)
                    restored += content
                    pending += content
        try:
            yield
        finally:
            for node in restored:
                node.extract()
