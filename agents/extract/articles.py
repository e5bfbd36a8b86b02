"""A page's main text, without its navigation, footers and other furniture. Trafilatura finds it."""

import lxml.html
import trafilatura

from crawlstream.agents.extract.page import Page


def article(page: Page, *, markdown: bool) -> str | None:
    # Given a tree, it has nothing to decode, decompress or fetch.
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    tree = lxml.html.document_fromstring((page.html.html or "").encode(), parser)
    if markdown:
        for element in tree.iter("a", "img"):
            name = "href" if element.tag == "a" else "src"
            if (href := element.get(name)) and (url := page.absolute(href)):
                element.set(name, url + "".join(href.partition("#")[1:]))
            elif href and not href.startswith(("mailto:", "tel:")):
                del element.attrib[name]
    text: str | None = trafilatura.extract(
        tree,
        output_format="markdown" if markdown else "txt",
        include_comments=False,
        include_formatting=markdown,
        include_links=markdown,
        include_images=markdown,
    )
    return text or None
