"""A page's main text, without its navigation, footers and other boilerplate. Trafilatura finds it."""

import re
from typing import Any

import lxml.html
from trafilatura import extract
from trafilatura.settings import Extractor

from crawlstream.agents.parse.rules.page import Page

_BOILERPLATE = (
    "//body//*[self::nav or @role='navigation' or @role='banner' or @role='contentinfo'"
    " or ((self::footer or self::aside or (self::header and not(.//h1[not(.//a)])))"
    " and not(ancestor::article or ancestor::main))][not(.//main or .//*[@role='main'])]"
)
_SPACES = re.compile(r"[\t\n\f\r ]+")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SHORT_CHARS = 1000


def article(page: Page, *, markdown: bool) -> str | None:
    """Trafilatura is given a tree, so it has nothing to decode, decompress or fetch."""
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    tree = lxml.html.document_fromstring(_NOT_XML.sub(" ", page.html.html or "").encode(), parser)
    # When it finds little, it falls back on the whole page. So what is marked as boilerplate is removed first.
    for element in tree.xpath(_BOILERPLATE):
        element.drop_tree()
    _normalize_whitespace(tree)
    if markdown:
        _resolve_links(tree, page)
    output_format = "markdown" if markdown else "txt"
    options = Extractor(
        output_format=output_format, comments=False, formatting=markdown, links=markdown, images=markdown
    )
    if sum(map(len, tree.xpath("//body//text()[not(ancestor::script or ancestor::style)]"))) < _SHORT_CHARS:
        options.min_extracted_size = 1  # or a short page would lose its structure
    return extract(tree, options=options) or None


def _normalize_whitespace(tree: Any) -> None:
    """Markdown would take the source's line breaks and indents for its own, and `pre` without `code` for prose."""
    verbatim = set(tree.xpath("//pre | //pre//* | //script"))
    for element in tree.iter():
        if element.text and element not in verbatim:
            element.text = _SPACES.sub(" ", element.text)
        if element.tail and element.getparent() not in verbatim:
            element.tail = _SPACES.sub(" ", element.tail)
    for block in tree.xpath("//pre[not(ancestor::pre)]"):
        for line_break in block.iter("br"):
            line_break.text = "\n"
        code = block.makeelement("code")
        code.text = block.text_content().strip("\n")
        block.text = None
        block[:] = [code]


def _resolve_links(tree: Any, page: Page) -> None:
    for element in tree.iter("a", "img"):
        name = "href" if element.tag == "a" else "src"
        if (href := element.get(name)) and (url := page.absolute(href)):
            element.set(name, url + "".join(href.partition("#")[1:]))
        elif href and not href.startswith(("mailto:", "tel:")):
            del element.attrib[name]
