"""Removes what a page's own markup declares not to be its content: menus, dialogs, banners, footers and comments."""

import re
from itertools import islice

from crawlstream.agents.parse.dom import Element

_MAIN = 'main, [role="main"]'
_MENUS = '[role="navigation"], [role="menu"], [role="menubar"], [role="search"], [role="contentinfo"], nav, footer'
_DIALOGS = 'dialog, [role="dialog"], [role="alertdialog"], [aria-modal="true"]'
_CONSENT_NAME = re.compile(
    r"cookie|consent|gdpr|onetrust|didomi|cmp(?:box|\b)|privacy-?(?:banner|notice)", re.IGNORECASE
)
_CONSENT_SUBJECT = re.compile(r"cookie|consent|privacy|partners|personal data|datenschutz", re.IGNORECASE)
_CONSENT_ANSWER = re.compile(
    r"\W*(?:i |yes,? (?:i )?|alle[ns]? |tout )?(?:acc?ept|accett|aceit|agree|allow|reject|decline|got it|ok\b|okay"
    r"|understand|akzept|zustimm|ablehn|einverstanden|j.accept|refuser)",
    re.IGNORECASE,
)
_COMMENTS = "#comments, .comments, .comments-area, .comment-list, .commentlist"
_COMMENT_PARTS = 'li.comment, div.comment, article.comment, [id^="comment-"]:not(section, span), .comment-body'
_ARTICLE_BODY = '[itemprop="articleBody"], .entry-content, .post-content, .post-body, .article-body, .article-content'
_ARTICLE_CHARS = 200
_BUTTONS = 'button, a:is([role="button"], [href="#"], :not([href]), [class*="accept"])'
# A heading, the title of a panel or a word of an article may also begin with "Accept" or "Allow".
_NOT_ANSWERS = 'a[name], [aria-expanded], [role="tab"], :is(h1, h2, h3, h4, h5, h6, summary, dt) *, article p *'
_MAY_BE_BANNER = 'div:is([id*="ookie"], [class*="ookie"], [id*="onsent"], [class*="onsent"])'
_BANNER_NAME = re.compile(r"(?:cookies?|consent)[-_]*(?:banner|bar|box|notice|popup|consent|wall|law)", re.IGNORECASE)
_MAX_ANSWERS = 20  # each is a search of the boxes around it
_BANNER_LEVELS = 5
_BANNER_CHARS = 4000


def remove_overlays(body: Element) -> None:
    for menu in body.select(_MENUS):
        # An article's footer has its notes, and a quotation's its source. An unclosed menu holds the whole page.
        is_inner_footer = menu.tag == "footer" and menu.closest("article, blockquote, figure") is not None
        holds_tabs = menu.matches('[role="tablist"]') or menu.select_one('[role="tab"]') is not None
        if not is_inner_footer and not holds_tabs and not _holds_page(menu):
            menu.extract()
    dialogs = body.select(_DIALOGS)
    page_chars = len(body.text) if dialogs else 0
    for dialog in dialogs:
        is_page = _holds_page(dialog) and len(dialog.text) * 2 > page_chars
        if not is_page or any(_is_consent_answer(button) for button in dialog.select("button")):
            dialog.extract()
    for button in islice(filter(_is_consent_answer, body.select(_BUTTONS)), _MAX_ANSWERS):
        _remove_banner(button)
    for element in body.select(_MAY_BE_BANNER):
        is_apart = element.closest("main, article") is None and element.select_one("h1, main, article") is None
        if is_apart and _BANNER_NAME.search(_names(element)) and _CONSENT_SUBJECT.search(element.text):
            element.extract()


def _names(element: Element) -> str:
    return f"{element.attr('id')} {element.attr('class')}"


def remove_comments(body: Element) -> None:
    """Removes readers' comments from below an article. On a forum, which has no article's body, they are content."""
    threads = [each for each in body.select(_COMMENTS) if each.select_one(_COMMENT_PARTS) and not _holds_page(each)]
    if not threads:
        return
    articles = (each for each in body.select(_ARTICLE_BODY) if each.closest(_COMMENTS) is None)
    if any(len(article.text) > _ARTICLE_CHARS for article in articles):
        for thread in threads:
            thread.extract()


def _holds_page(element: Element) -> bool:
    if element.select_one(_MAIN) is not None:
        return True
    return element.select_one("h1") is not None and any(len(each.text) > 150 for each in element.iter_elements("p"))


def _is_consent_answer(button: Element) -> bool:
    text = button.text.strip()
    return len(text) < 40 and _CONSENT_ANSWER.match(text) is not None and not button.matches(_NOT_ANSWERS)


def _remove_banner(button: Element) -> None:
    """The banner is the outermost box around the button that is named as one, or else the first that reads as one."""
    banner = None
    for level, ancestor in enumerate(button.ancestors):
        if (
            not isinstance(ancestor, Element)
            or ancestor.tag in {"body", "main", "article"}
            or level > 2 * _BANNER_LEVELS
        ):
            break
        if ancestor.select_one("h1, main, article, pre") is not None:
            break
        if _CONSENT_NAME.search(_names(ancestor)):
            banner = ancestor
        elif banner is None and level < _BANNER_LEVELS:
            text = ancestor.text
            if 60 < len(text) < _BANNER_CHARS and _CONSENT_SUBJECT.search(text):
                banner = ancestor
    if banner is not None:
        banner.extract()
