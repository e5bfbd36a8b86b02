"""The rules that label a page as a challenge, a login wall, a soft 404 or an empty shell.

All four have little text of their own. That dismisses most pages early, and keeps articles about them unlabelled.
"""

import re
from collections.abc import Mapping

from crawlstream.agents.parse.dom import Tree
from crawlstream.agents.parse.obstacles import phrases, protection
from crawlstream.agents.parse.obstacles.outline import Outline, has_prose, read_outline
from crawlstream.agents.parse.obstacles.wording import WAITING
from crawlstream.schemas.obstacles import CHALLENGE, LOGIN, NEEDS_JS, SOFT_404

# Sizes of a page's own text, in bytes of UTF-8, which differ less between languages than characters do.
_LONG_TEXT = 1500  # the most that an obstacle has, if its title, heading or status gives it away
_SHORT_TEXT = 400  # the most that any other has
_FEW_SENTENCES = 240
_FEW_WORDS = 120

_MANY_NODES = 4000
_FEW_NODES = 500
_FEW_LINKS = 10
_FEW_IMAGES = 2
_HEADINGS_READ = 3
_MORE_THAN_A_NOTICE = (("p", 6), ("td", 10), ("a", 40))
_NO_PAGE_STATUSES = (204, 205, 404, 410)  # the status says all that there is to say
_REFUSALS = (401, 403, 405, 406, 412, 418, 429, 503)
_TRACKER = re.compile(r"analytics|googletagmanager|gtag|matomo|piwik|plausible|beacon|adsbygoogle|pixel")
_REDIRECTS = re.compile(r"location(?:\.href)?\s*=[^=]|location\.(?:replace|assign)\(")
_BUILDS = re.compile(r"innerHTML|insertAdjacent|document\.write|document\.body\.append|\bimport\b|\brender\(")


def find_obstacle(
    tree: Tree | None, status: int, headers: Mapping[str, str], url: str, title: str | None
) -> str | None:
    """Gives `challenge`, `login`, `soft_404`, `needs_js` or None. It does not change the tree.

    `tree` is None for a body that is not HTML. `headers` has lower-case names.
    """
    if 300 <= status < 400:  # the page that it leads to is judged
        return None
    if protection.header_says_challenge(headers):
        return CHALLENGE
    if status in _NO_PAGE_STATUSES:
        return None
    obstacle = None if tree is None else _obstacle_in_page(tree, status, headers, url, title)
    if obstacle is None and status == 401:
        return LOGIN
    return obstacle


def _obstacle_in_page(tree: Tree, status: int, headers: Mapping[str, str], url: str, title: str | None) -> str | None:
    is_success = status < 300
    headlines = {heading.text for heading in tree.find_all("h1", limit=_HEADINGS_READ)}
    if title:
        headlines.add(title)
    announced = phrases.kinds_of_headlines(headlines)
    is_suspect = bool(announced) or not is_success
    if not is_suspect and _is_static_document(tree):
        return None
    max_size = _LONG_TEXT if is_suspect else _SHORT_TEXT
    if has_prose(tree, max_size):
        return None
    page = read_outline(tree, max_size, _MANY_NODES if is_suspect else _FEW_NODES)
    if page is None:
        return None

    # The first line is a headline too, on a page that has no better one.
    if not page.has_h1:
        announced |= phrases.kinds_of_headlines(page.headings[:1] or page.lines[:1])
    said = phrases.kinds_of_sentences([*page.headings, *page.lines, *page.noscript])
    if _is_challenge(tree, page, status, announced, said):
        return CHALLENGE
    if (is_success or status in (401, 403)) and _is_login_wall(page, url, announced, said):
        return LOGIN
    if not is_success:
        return None
    if _is_soft_404(page, announced, said):
        return SOFT_404
    if "refresh" not in headers and _is_empty_shell(tree, page):
        return NEEDS_JS
    return None


def _is_static_document(tree: Tree) -> bool:
    """Without a script or a field, only its words could make it an obstacle, and it has more than a notice does."""
    if tree.find("script") is not None or tree.find("input") is not None:
        return False
    if tree.find("pre") is not None:
        return True
    return any(len(tree.find_all(tag, limit=count)) == count for tag, count in _MORE_THAN_A_NOTICE)


def _is_challenge(tree: Tree, page: Outline, status: int, announced: set[str], said: set[str]) -> bool:
    is_refusal = status in _REFUSALS
    if protection.has_challenge_mark(tree):
        return True
    if page.is_blank and protection.has_browser_test(tree, is_refusal):
        return True
    if page.passwords or page.has_message_form:  # a CAPTCHA here guards the form, not the page
        return False
    if CHALLENGE in said and (CHALLENGE in announced or status >= 400):
        return True
    if is_refusal and phrases.mentions_bots([*page.headings, *page.lines]):
        return True
    has_captcha = protection.has_captcha(tree)
    if CHALLENGE in announced:
        if LOGIN in said:
            return False
        is_bare = page.size < _FEW_WORDS and _has_little_else(page)
        return is_refusal or has_captcha or (is_bare and WAITING not in announced)
    if CHALLENGE in said:
        return _has_little_else(page) and (has_captcha or not page.has_h1 or page.size < _FEW_SENTENCES)
    return has_captcha and (is_refusal or (page.size < _FEW_WORDS and not page.has_h1 and _has_little_else(page)))


def _is_login_wall(page: Outline, url: str, announced: set[str], said: set[str]) -> bool:
    """The login page itself counts, however it was reached: it is what a redirect puts in the content's place."""
    if LOGIN in said and (LOGIN in announced or CHALLENGE in announced):
        return True
    is_login_url = phrases.is_login_url(url)
    if page.passwords:
        if LOGIN in announced or is_login_url:
            return True
        if not page.has_login_form or page.has_password_above_h1 or not _has_little_else(page):
            return False
        has_login_heading = LOGIN in phrases.kinds_of_headlines(page.headings)
        return LOGIN in said or page.size < (_FEW_SENTENCES if has_login_heading else _FEW_WORDS)
    if LOGIN in announced:  # it asks for the name first, or offers only other sites' accounts
        is_bare = page.size < _FEW_WORDS and _has_little_else(page)
        return page.size < _SHORT_TEXT and (page.fields > 0 or is_login_url or is_bare)
    return LOGIN in said and page.size < _FEW_SENTENCES and _has_little_else(page)


def _is_soft_404(page: Outline, announced: set[str], said: set[str]) -> bool:
    if page.has_code:  # the reference page of an error
        return False
    if SOFT_404 in announced:
        return SOFT_404 in said or page.size < _SHORT_TEXT
    if SOFT_404 not in said:
        return False
    opening = phrases.kinds_of_sentences([*page.headings[:2], *page.lines[:2]])
    return SOFT_404 in opening


def _is_empty_shell(tree: Tree, page: Outline) -> bool:
    if page.has_media or page.has_code or page.fields > 1 or tree.select_one("meta[http-equiv=refresh i]"):
        return False
    scripts = protection.scripts_of(tree)
    if not scripts:
        return False
    if sum(map(len, page.noscript)) > _SHORT_TEXT:  # the content is there, for readers without scripts
        return False
    notices = [line for line in page.lines if phrases.is_placeholder(line)]
    size = page.hidden_size + sum(len(line) for line in page.lines if line not in notices)
    asks_for_scripts = any("javascript" in notice.lower() for notice in [*notices, *page.noscript])
    signs = page.has_empty_mount + bool(notices) + asks_for_scripts
    if signs > 1:
        return size < _FEW_WORDS and _has_little_else(page) and (not size or bool(notices) or not page.has_h1)
    if size or page.images > signs or page.links > 2 * signs:  # a notice may have a spinner, and a link to help
        return False
    if any(_REDIRECTS.search(script) for script in scripts) and not page.has_empty_mount:
        return False
    if signs:
        return True
    if page.headings or page.fields or tree.select_one("a[href]"):
        return False
    return any(map(_may_add_content, scripts))


def _may_add_content(script: str) -> bool:
    """`script` is the source of an inline script, or the address of another."""
    if _TRACKER.search(script):
        return False
    is_address = len(script.split(maxsplit=1)) == 1 and "(" not in script
    return is_address or bool(_BUILDS.search(script))


def _has_little_else(page: Outline) -> bool:
    """Whether it is no list of links, gallery or video, which are content without much text."""
    return page.links <= _FEW_LINKS and page.images <= _FEW_IMAGES and not page.has_code
