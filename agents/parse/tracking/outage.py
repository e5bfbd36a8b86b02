"""Recognises a page that says only that the site is down, although its status is 2xx."""

import re
from functools import cache
from itertools import islice

from crawlstream.agents.parse.dom import Tree
from crawlstream.agents.parse.obstacles import phrases
from crawlstream.agents.parse.obstacles.outline import Outline, has_prose, read_outline
from crawlstream.agents.parse.source import Source
from crawlstream.agents.parse.tracking import outage_wording as wording

# Sizes of a page's own text, in bytes of UTF-8
_LONG_TEXT = 900  # the most that a notice has, if both a headline and a sentence announce it
_SHORT_TEXT = 300  # the most that it has if only one does

_MAX_NODES = 1000
_FEW_LINKS = 10
_FEW_IMAGES = 2
_TRACE_CHARS = 3000
_TRACE_STRINGS = 100

# Each is compiled on first use, since most processes track nothing.
_SENTENCE = cache(lambda: phrases.compile_wording(wording.SENTENCES))
_HEADLINE = cache(lambda: phrases.compile_wording(wording.HEADLINES, wording.SENTENCES))
_TOPIC = cache(lambda: phrases.compile_wording(wording.TOPICS))
_TRACE = re.compile("|".join(wording.TRACES.strip().splitlines()))
_DEBUG_HEADING = re.compile(r"Server Error in '.{1,100}' Application\.?|Whitelabel Error Page")


def is_outage_page(tree: Tree, title: str | None) -> bool:
    """It does not change the tree."""
    headings = [heading.text.strip() for heading in tree.find_all("h1", limit=3)]
    if any(map(_DEBUG_HEADING.fullmatch, headings)) and tree.find("a") is None:
        return True
    if not title and not headings and _starts_with_trace(" ".join(islice(tree.stripped_strings, _TRACE_STRINGS))):
        return True
    if has_prose(tree, _LONG_TEXT):
        return False
    page = read_outline(tree, _LONG_TEXT, _MAX_NODES)
    return page is not None and _is_notice(page, title)


def is_outage_text(source: Source) -> bool:
    """For a response without a tree. An empty HTML page is what a script that crashed leaves."""
    if not source.body:
        return source.content_type == "text/html"
    if not source.is_plain_text:
        return False
    if _starts_with_trace(source.text):
        return True
    if len(source.body) > _SHORT_TEXT:
        return False
    first_line = source.text.strip().partition("\n")[0]
    return phrases.has_sentence(_HEADLINE(), [first_line])


def _starts_with_trace(text: str) -> bool:
    return bool(_TRACE.match(" ".join(text[:_TRACE_CHARS].split())))


def _is_notice(page: Outline, title: str | None) -> bool:
    if page.links > _FEW_LINKS or page.images > _FEW_IMAGES:
        return False
    if not page.headings and _starts_with_trace(" ".join(page.lines)):
        return True
    headlines = [title or "", *(page.headings[:2] or page.lines[:1])]
    is_announced = phrases.has_headline(_HEADLINE(), headlines)
    if page.has_code:  # the reference page of an error, unless the code is the error's trace
        return is_announced and any(map(_starts_with_trace, page.lines[:2]))
    is_named = is_announced or phrases.has_headline(_TOPIC(), headlines)
    if is_named and phrases.has_sentence(_SENTENCE(), page.lines):
        return True
    if page.size > _SHORT_TEXT:
        return False
    return is_announced or (len(page.headings) <= 1 and _has_only_the_notice(page))


def _has_only_the_notice(page: Outline) -> bool:
    """Whether the notice opens the page and is most of it. A banner above a short page is not."""
    notices = [line for line in page.lines if phrases.has_sentence(_SENTENCE(), [line])]
    if not notices or notices[0] != page.lines[0]:
        return False
    others = [line for line in page.lines if line not in notices]
    return not any(char.isdigit() for line in others for char in line) and len(others) <= 2
