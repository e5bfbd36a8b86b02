"""Removes what is never content, and rewrites code, formulas and lazy images in their plain forms.

Both steps may be run again on their own result, and neither guesses what the main content is.
"""

import re

from crawlstream.agents.parse.content.code_blocks import rewrite_code_blocks
from crawlstream.agents.parse.content.deferred import place_deferred_content
from crawlstream.agents.parse.content.formulas import rewrite_formulas, rewrite_script_formulas
from crawlstream.agents.parse.dom import Element

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_NOT_TEXT = (
    "script, style, template, svg, iframe, canvas, audio, video, select, datalist, textarea, noembed, noframes,"
    " title, meta, link, rp"
)
_ICONS = ".material-icons, .material-icons-outlined, .material-symbols-outlined, .mw-editsection"
_PERMALINK_TEXT = re.compile(
    r"[\s¶§#🔗⚓\u200b\ue000-\uf8ff]*"
    r"|\s*(?:permalink|anchor|(?:permalink|direct link|copy link|link) to .*|section titled .*)\s*",
    re.IGNORECASE | re.DOTALL,
)
_PERMALINK_CLASS = re.compile("anchor|headerlink|permalink|hash-link")
_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-lazyload", "data-url")
_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_PLACEHOLDER = re.compile(r"^\s*(?:data:|$)|(?:blank|spacer|placeholder|pixel|transparent|1x1)\.\w+$", re.IGNORECASE)
_SCRIPT_NOTICE_CHARS = 300


def remove_unseen(root: Element) -> None:
    """Leaves the text that a reader can get to see, in the place where it is shown."""
    place_deferred_content(root)
    rewrite_script_formulas(root)
    root.remove(_NOT_TEXT)
    for fallback in list(root.iter_elements("noscript")):
        if len(fallback.text) < _SCRIPT_NOTICE_CHARS and "javascript" in fallback.text.lower():
            fallback.extract()


def simplify(root: Element) -> None:
    rewrite_formulas(root)
    rewrite_code_blocks(root)
    root.remove(_ICONS)
    _remove_permalinks(root)
    _remove_controls(root)
    _load_images(root)


def _remove_permalinks(root: Element) -> None:
    for link in root.select('a[href*="#"]'):
        text = link.text
        if not _PERMALINK_TEXT.fullmatch(text) or link.select_one("img"):
            continue
        heading = link.closest(", ".join(HEADINGS))
        beside_title = heading is not None and heading.text.strip() != text.strip()
        marked = heading is None and _PERMALINK_CLASS.search(link.attr("class") or "")
        if beside_title or marked or text.strip() in {"¶", "#"}:
            link.extract()


def _remove_controls(root: Element) -> None:
    """A button is content when it is the title of something that it unfolds, or a word of a sentence."""
    for button in list(root.iter_elements("button")):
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


def _load_images(root: Element) -> None:
    """Gives each image its real address in `src`. Tracking pixels go, as does the copy that a `noscript` holds."""
    previous = None
    for image in list(root.iter_elements("img")):
        source = _image_source(image)
        is_copy = source == previous and image.closest("noscript") is not None
        if not source or is_copy or (source == image.attr("src") and image.attr("width") in {"0", "1"}):
            image.extract()
        else:
            image.attrs["src"] = source
            previous = source


def _image_source(image: Element) -> str | None:
    for name in (*_LAZY_SOURCES, "src"):
        source = image.attr(name)
        if source and not _PLACEHOLDER.search(source):
            return source
    parent = image.parent
    alternatives = parent.select("source") if isinstance(parent, Element) and parent.tag == "picture" else []
    for element in (image, *alternatives):
        for name in _SOURCE_SETS:
            candidates = (element.attr(name) or "").split()
            if candidates and not _PLACEHOLDER.search(candidates[0]):
                return candidates[0].rstrip(",")
    return None
