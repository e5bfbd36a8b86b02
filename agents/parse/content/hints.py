"""What an element's tag, role, class and id suggest that it is. A hint is evidence for the model, never a verdict."""

import re
from functools import lru_cache

# Whole words of a class, id, role or itemprop, or two neighbouring words run together.
_WORDS = {
    "article_body": "articlebody articlecontent articletext entrycontent postcontent postbody storybody posttext"
    " bodytext blogcontent richtext prose markdown rte wysiwyg",
    "content": "content contents body text",
    "main": "main maincontent primary",
    "article": "article post entry story blog",
    "description": "description desc details detail specs specifications features overview summary",
    "product": "product products pdp",
    "price": "price prices pricing",
    "card": "card cards tile teaser item grid",
    "hero": "hero intro lead subtitle headline",
    "title": "title heading",
    "message": "message thread topic answer question forum",
    "panel": "faq faqs accordion tab tabs tablist tabpanel tabbed collapse collapsible",
    "note": "note admonition callout warning tip footnote footnotes docs doc documentation",
    "caption": "caption credit credits gallery slideshow photo",
    "slider": "carousel slider swiper slick slide",
    "testimonial": "testimonial testimonials quote",
    "widget": "widget module",
    "header": "header masthead banner topbar",
    "byline": "byline meta date time timestamp published",
    "action": "cta button btn actions tools controls",
    "author": "author bio profile user avatar signature",
    "comment": "comment comments commentlist disqus respond replies",
    "review": "review reviews rating ratings",
    "menu": "nav navbar navigation menu submenu megamenu dropdown toolbar navheader navfooter skip drawer",
    "breadcrumb": "breadcrumb breadcrumbs crumbs pagination pager prev previous next",
    "contents_list": "toc tableof ofcontents",
    "footer": "footer copyright colophon contentinfo",
    "sidebar": "sidebar aside rail complementary secondary",
    "related": "related relatedposts recommended recommendations popular trending recent latest similar upsell more"
    " readmore outbrain taboola",
    "share": "share sharing sharedaddy social follow like likes",
    "tags": "tags tag categories",
    "advert": "ad ads advert advertisement advertising sponsor sponsored promo promotion",
    "signup": "newsletter subscribe subscription signup login register paywall form search",
    "consent": "cookie cookies consent gdpr onetrust cookiebot",
    "legal": "disclaimer disclosure legal",
    "popup": "modal popup overlay dialog tooltip popover lightbox offcanvas",
    "filter": "filter filters facet facets sort cart minicart",
    "unseen": "hidden hide sronly screenreader visuallyhidden dnone noprint nocontent",
}
_TAGS = (
    "main",
    "article",
    "section",
    "header",
    "footer",
    "aside",
    "form",
    "figure",
    "blockquote",
    "li",
    "details",
    "dl",
)

NAMES = (*_WORDS, *(f"<{tag}>" for tag in _TAGS), "hidden", "section_of_prose")
BIT = {name: 1 << number for number, name in enumerate(NAMES)}
_OF_TAG = {tag: BIT[f"<{tag}>"] for tag in _TAGS}

_OF_WORD = {word: BIT[name] for name, words in _WORDS.items() for word in words.split()}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Classes that tell of the page's state or subject, and utility classes that only set a style.
_SAYS_NOTHING = re.compile(r"(?:tag|category|has|no|with|is|overflow|text|bg|js)-|.*[:\[]")


def mask(names: str) -> int:
    return sum(BIT[name] for name in names.split())


CLUTTER = mask(
    "author comment menu breadcrumb contents_list footer sidebar related share tags advert signup consent legal popup"
    " filter unseen byline action <footer> <form>"
)


@lru_cache(maxsize=2048)
def of_element(tag: str, names: str) -> int:
    """The hints, as bits, in a tag and in the value of a class attribute or the like."""
    hints = _OF_TAG.get(tag, 0)
    for name in names.split():
        hints |= _of_name(name)
    if hints & BIT["panel"]:  # the titles of tabs are often styled as a menu
        hints &= ~BIT["menu"]
    return hints


@lru_cache(maxsize=8192)
def _of_name(name: str) -> int:
    if _SAYS_NOTHING.match(name):
        return 0
    hints = 0
    previous = ""
    for word in _WORD.findall(name):
        word = word.lower()
        hints |= _OF_WORD.get(word, 0) | _OF_WORD.get(previous + word, 0)
        previous = word
    return hints
