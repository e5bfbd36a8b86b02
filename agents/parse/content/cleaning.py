"""Removes what is never content, and rewrites code, formulas and lazy images in their plain forms.

Each step may be run again on its own result, and none guesses what the main content is.
"""

import re
from functools import cache
from itertools import islice

from crawlstream.agents.parse.content.code_blocks import rewrite_code_blocks
from crawlstream.agents.parse.content.deferred import place_deferred_content
from crawlstream.agents.parse.content.formulas import rewrite_formulas, rewrite_script_formulas
from crawlstream.agents.parse.content.widgets import rewrite_widgets
from crawlstream.agents.parse.dom import Element, Text
from crawlstream.agents.parse.fractions import may_have_joined_fraction, separate_fractions

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_NOT_TEXT = (
    "script, style, template, svg, iframe, canvas, audio, video, select, datalist, textarea, noembed, noframes,"
    " title, meta, link, rp"
)
# Icons that are drawn from their names, and what stands inside a sentence but is not shown there.
_NOT_WORDS = (
    "span:is(.material-icons, .material-icons-outlined, .material-symbols-outlined, .mw-editsection), i.material-icons,"
    ' [itemprop]:is([style*="display:none"], [style*="display: none"]),'
    ' span:is([role="tooltip"], .tooltiptext, [hidden=""]:not([id])):is(p *)'
)
# A word that shows a card when the pointer is over it has that card as its next sibling.
_HOVER_NAME = re.compile("tooltip|popover|rollover|hover-?card")
_PERMALINK_TEXT = re.compile(
    r"[\s¶§#🔗⚓\u200b\ue000-\uf8ff]*"
    r"|\s*(?:permalink|anchor|(?:permalink|direct link|copy link|link) to .*|section titled .*)\s*",
    re.IGNORECASE | re.DOTALL,
)
_PERMALINK_CLASS = re.compile("anchor|headerlink|permalink|hash-link")
_LAZY_SOURCES = (
    "data-src",
    "data-lazy-src",
    "data-original",
    "data-lazy",
    "data-lazyload",
    "data-original-src",
    "data-actualsrc",
    "data-echo",
)
_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_PLACEHOLDER = re.compile(
    r"^\s*(?:data:|$)|(?:spacer|placeholder|1x1)\.\w+$|(?:blank|pixel|transparent)\.gif$"
    r"|(?:^|/)(?:blank|pixel|transparent|lazy|lazyload)\.\w+$",  # "logo-transparent.png" is a picture
    re.IGNORECASE,
)
_SCRIPT_NOTICE_CHARS = 300
_MAX_PICTURE_NODES = 8


def remove_unseen(root: Element) -> None:
    """Leaves the text that a reader can get to see, in the place where it is shown."""
    place_deferred_content(root)
    rewrite_script_formulas(root)
    rewrite_widgets(root)
    root.remove(_NOT_TEXT)
    for fallback in root.find_all("noscript"):
        if len(fallback.text) < _SCRIPT_NOTICE_CHARS and "javascript" in fallback.text.lower():
            fallback.extract()


def simplify_text(root: Element) -> None:
    rewrite_formulas(root)
    rewrite_code_blocks(root)
    root.remove(_NOT_WORDS)
    _remove_permalinks(root)
    _remove_controls(root)
    if may_have_joined_fraction(root.text):
        separate_fractions(root, in_exponents=False)
    _remove_spans(root)


def finish_cleaning(root: Element) -> None:
    """The steps of `simplify_text` that find more once spans and other blocks have gone, and the last one."""
    _remove_controls(root)
    _separate_neighbours(root.select("a + a"))
    _load_images(root)


def _remove_permalinks(root: Element) -> None:
    title = cache(lambda heading: heading.text.strip())
    for link in root.select('a[href*="#"]'):
        text = link.text
        if not _PERMALINK_TEXT.fullmatch(text) or link.select_one("img"):
            continue
        heading = link.closest(", ".join(HEADINGS))
        beside_title = heading is not None and title(heading) != text.strip() and not _is_wording(link, heading)
        marked = heading is None and _PERMALINK_CLASS.search(link.attr("class") or "")
        if beside_title or marked or text.strip() in {"¶", "#"}:
            link.extract()


def _is_wording(link: Element, heading: Element) -> bool:
    """Whether it is words of the title, as in "The anchor element": plain text that does not lead to this heading."""
    text = link.text.lower()
    if not any(map(str.isalpha, text)) or text.strip().startswith("permalink to"):
        return False
    if _PERMALINK_CLASS.search(link.attr("class") or "") or link.attr("aria-hidden") or link.select_one("span"):
        return False
    target = (link.attr("href") or "").partition("#")[2]
    places = (link, heading, heading.parent)
    return not any(isinstance(each, Element) and target in (each.attr("id"), each.attr("name")) for each in places)


def _remove_controls(root: Element) -> None:
    """A button is content when it is the title of something that it unfolds, or a word of a sentence."""
    for button in root.find_all("button"):
        words = button.text.lower().split()
        label = f"{button.attr('class')} {button.attr('aria-label')}".lower()
        if button.closest("h1, h2, h3, h4, h5, h6, dt, summary, th"):
            keep = "copy" not in label.replace("-", " ").split()
        elif words[:1] in (["copy"], ["copied"], ["copied!"]) and len(words) <= 3:
            keep = False
        else:
            unfolds = button.matches('[aria-expanded], [aria-controls], [role="tab"], [class*="accordion"]')
            is_title = unfolds and button.attr("aria-haspopup") is None
            keep = is_title or len(words) > 3 or "?" in button.text or bool(button.closest("p, [role='tablist']"))
            keep = keep or bool(button.select_one("img, h2, h3, h4, h5")) or "tab" in re.split(r"[\W_]s?", label)
        if not keep:
            button.extract()


def _remove_spans(root: Element) -> None:
    """Spans mean nothing in Markdown, and the later steps are faster without them."""
    _separate_neighbours(root.select("span + span, a + a, a + span"))
    root.strip_tags("span")
    root.normalize()


def _separate_neighbours(elements: list[Element]) -> None:
    for element in elements:
        before = element.previous_sibling
        if not isinstance(before, Element):
            continue
        if _is_hover_card(element, before):
            element.clear()
        elif _needs_space(before, element) and element.closest("code, kbd, samp, tt") is None:
            element.insert_before(Text(" "))


def _is_hover_card(element: Element, before: Element) -> bool:
    return before.tag == "a" and all(_HOVER_NAME.search(each.attr("class") or "") for each in (before, element))


def _needs_space(before: Element, element: Element) -> bool:
    """Whether they are in a row of links or labels, which only a style sheet keeps apart."""
    end = before.text[-1:]
    start = element.text[:1]
    if element.tag == "a":
        return end.isalnum() and start.isalnum() and before.attr("href") != element.attr("href")
    return (end.islower() or end.isdigit()) and (start.isupper() or start in {"$", "€", "£"})


def _load_images(root: Element) -> None:
    """Gives each image its real address in `src`. Tracking pixels go, as does the copy that a `noscript` holds."""
    previous = None
    for image in root.find_all("img"):
        source = _image_source(image)
        is_copy = source == previous and image.closest("noscript") is not None
        if not source or is_copy or (source == image.attr("src") and image.attr("width") in {"0", "1"}):
            image.extract()
        else:
            image.attrs["src"] = source
            previous = source


def _image_source(image: Element) -> str | None:
    for name in (*_LAZY_SOURCES, "src", "data-url"):  # beside a real `src`, the last is often a page's address
        source = image.attr(name)
        if source and not _PLACEHOLDER.search(source):
            return source
    nearby = islice(image.previous_siblings, _MAX_PICTURE_NODES)
    alternatives = [node for node in nearby if isinstance(node, Element) and node.tag == "source"]
    for element in (image, *alternatives):
        for name in _SOURCE_SETS:
            candidates = (element.attr(name) or "").split()
            if candidates and not _PLACEHOLDER.search(candidates[0]):
                return candidates[0].rstrip(",")
    return None
