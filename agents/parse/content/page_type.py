"""What a page declares itself to be, in its Open Graph tags or its JSON-LD."""

import re
from enum import Enum

from crawlstream.agents.parse.dom import Tree

_JSON_LD_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w+)"')
_PRODUCT_TYPES = frozenset({"Product", "ProductGroup"})
_ARTICLE_TYPES = frozenset({"Article", "NewsArticle", "BlogPosting", "ReportageNewsArticle"})
_LIST_TYPES = frozenset({"ItemList", "CollectionPage"})
_THREAD_TYPES = frozenset({"DiscussionForumPosting", "QAPage"})


class PageType(Enum):
    """The kinds of page whose content is chosen differently."""

    OTHER = 0
    ARTICLE = 1
    PRODUCT = 2


def declared_type(tree: Tree) -> PageType:
    open_graph = ""
    types: set[str] = set()
    for meta in tree.select('meta[property="og:type"]'):
        open_graph = (meta.attr("content") or "").lower()
    for script in tree.select('script[type="application/ld+json"]'):
        types.update(_JSON_LD_TYPE.findall(script.text))
    if open_graph.endswith("product") or (types & _PRODUCT_TYPES and not types & (_ARTICLE_TYPES | _LIST_TYPES)):
        return PageType.PRODUCT
    if ("article" in open_graph or types & _ARTICLE_TYPES) and not types & _THREAD_TYPES:
        return PageType.ARTICLE
    return PageType.OTHER
