"""Parses the pieces of HTML that a JSON value holds, so that CSS and XPath can read them."""

import re
from functools import lru_cache
from typing import Any

from crawlstream.agents.parse.dom import Element, parse_html

_MARK = "data-crawlstream-fragment"
_TABLE_PART = re.compile(r"(?i)\s*+(?:<!--.*?-->\s*+)*+<(?:tr|td|th|tbody|thead|tfoot)[\s>]")


def html_in(value: Any) -> list[Element]:
    """The root of each text in a value or a list of them."""
    texts = value if isinstance(value, list) else [value]
    return [_parse(text) for text in texts if isinstance(text, str)]


def is_in_fragment(element: Element) -> bool:
    return element.closest(f"html[{_MARK}]") is not None


@lru_cache(maxsize=4)
def _parse(html: str) -> Element:
    """Rows outside a table would lose their tags."""
    root = parse_html(f"<table>{html}</table>" if _TABLE_PART.match(html) else html).root
    assert root is not None
    root.attrs[_MARK] = ""
    return root
