"""Tells from a page's source whether it is an app shell, which is empty until its scripts run.

`--render auto` asks this of every page, so it reads only until it has seen enough.
"""

import re
from dataclasses import dataclass, field
from enum import Enum

_SHORT_TEXT = 300
_FULL_TEXT = 1500
_ENOUGH_TEXT = 4000
_MAX_TOKENS = 4000
_SCRIPT_BYTES = 16 << 10  # of each script
_SCRIPTS_READ = 32
_SNIPPET_BYTES = 1500  # a longer script does more than start a tracker

_CONTAINERS = (b"div", b"section", b"nav", b"ul", b"ol", b"table", b"tbody")
_ANY_SCRIPT = re.compile(rb"<script|<body[^<>]{0,1024}\sonload", re.IGNORECASE)
_TOKEN = re.compile(
    rb"""
    (?: (?P<text> [^<\s] [^<]*+ )
    | <!-- (?: [^-]++ | -(?!->) )*+ (?:-->)?
    | <(?P<raw> script|style|noscript|template|svg|title|textarea ) (?=[\s>]) (?P<about> [^>]*+ ) >?
        (?P<inside> (?: [^<]++ | <(?!/(?P=raw)) )*+ )
    | <(?P<tag> [a-z][^\s/>]*+ ) (?P<attributes> (?: [^>"']++ | "[^"<]*+" | '[^'<]*+' | ["'] )*+ ) >?
        (?P<empty> (?= \s*+ </(?P=tag) ) )?
    | <[/!?] [^>]*+ >?
    ) (?: \s*+ </ [^<>]*+ > )*+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HREF = re.compile(rb"""\shref\s*=\s*["']?(?!javascript:)([^\s"'#]+)""", re.IGNORECASE)
_TYPE = re.compile(rb"""\stype\s*=\s*["']?([^\s"']+)""", re.IGNORECASE)
_MOUNT = re.compile(
    rb"""\sid\s*=\s*["']?(?:root|app|main|content|__next|__nuxt|___gatsby|svelte|q-app|[\w-]{1,30}[-_](?:root|app))"""
    rb"""(?![\w-])|\s(?:ng-view|ui-view|data-reactroot)""",
    re.IGNORECASE,
)
_TRACKER = re.compile(
    rb"googletagmanager|google-analytics|gtag\(|datalayer|_gaq|_paq|matomo|plausible|fbevents|hotjar|cloudflareinsights"
    rb"|adsbygoogle|analytics(?:\.min)?\.js"
)
_BUILDS = re.compile(
    rb"innerhtml|insertadjacent|createelement|document\.write|\.append|replacechildren|\.html\(|fetch\(|xmlhttprequest"
)
_WAITING = re.compile(rb"\W*+(?:loading|please wait)\b.{0,40}", re.IGNORECASE | re.DOTALL)


class PageKind(Enum):
    """How much of its content a page has before its scripts run."""

    FULL = "full"  # it has its content, or no script that could add any
    BORDERLINE = "borderline"  # rendered only on a host where rendering has helped before
    SHELL = "shell"  # nearly empty until its scripts run


@dataclass(slots=True)
class _PageFeatures:
    """What a scan of the source found."""

    text: list[bytes] = field(default_factory=list)
    size: int = 0  # of the text
    links: set[bytes] = field(default_factory=set)
    scripts: list[tuple[bytes, bytes]] = field(default_factory=list)  # attributes and source
    has_placeholder: bool = False  # an empty mount point, a "Loading…" or a template that is not filled in
    has_empty_container: bool = False  # any empty container that has an id
    asks_for_javascript: bool = False  # in a <noscript>
    fully_read: bool = False


def has_script(html: bytes) -> bool:
    return _ANY_SCRIPT.search(html) is not None


def classify_page(html: bytes, thorough: bool = True) -> PageKind:
    """Classifies a page. Unless `thorough`, the scan stops once it can be no shell, so BORDERLINE may pass for FULL."""
    if not has_script(html):
        return PageKind.FULL
    page = _extract_features(html, _ENOUGH_TEXT if thorough else _FULL_TEXT)
    if not page.fully_read:
        return PageKind.FULL
    scripts = [each for each in page.scripts if len(each[1]) > _SNIPPET_BYTES or not _TRACKER.search(b" ".join(each))]
    if not scripts:
        return PageKind.FULL
    builders = [source for _, source in scripts if _BUILDS.search(source)]
    if page.size < _SHORT_TEXT and (
        page.has_placeholder or page.has_empty_container or page.asks_for_javascript or builders or not page.links
    ):
        return PageKind.SHELL
    if not page.links and any(b"href" in source for source in builders):
        return PageKind.SHELL
    if page.size < _FULL_TEXT:
        return (
            PageKind.SHELL
            if page.has_placeholder and (page.asks_for_javascript or not page.links)
            else PageKind.BORDERLINE
        )
    return PageKind.BORDERLINE if page.has_placeholder or not page.links else PageKind.FULL


def adds_content(served: bytes, rendered: bytes) -> bool:
    """Whether rendering gave a new link, or more new words than a clock or a counter would."""
    before = _extract_features(served)
    after = _extract_features(rendered)
    old = set(b" ".join(before.text).split())
    new = set(b" ".join(after.text).split())
    return len(after.links) > len(before.links) or len(new - old) > len(old) // 10


def _extract_features(html: bytes, enough_with_links: int = _ENOUGH_TEXT) -> _PageFeatures:
    page = _PageFeatures()
    for count, token in enumerate(_TOKEN.finditer(html)):
        if count == _MAX_TOKENS:
            return page
        if text := token["text"]:
            text = b" ".join(text[: 4 * _ENOUGH_TEXT].split())
            page.text.append(text)
            page.size += len(text)
            if page.size > (enough_with_links if page.links else _ENOUGH_TEXT):
                return page
            if _WAITING.fullmatch(text) or b"{{" in text:
                page.has_placeholder = True
        elif tag := token["tag"]:
            _read_tag(page, tag.lower(), token["attributes"][:_SCRIPT_BYTES], token["empty"] is not None)
        elif raw := token["raw"]:
            start, end = token.span("inside")
            _read_raw(page, raw.lower(), token["about"][:_SCRIPT_BYTES], html[start : min(end, start + _SCRIPT_BYTES)])
    page.fully_read = True
    return page


def _read_tag(page: _PageFeatures, tag: bytes, attributes: bytes, empty: bool) -> None:
    if tag == b"a":
        if href := _HREF.search(attributes):
            page.links.add(href[1])
    elif tag == b"body" and b"onload" in attributes.lower():
        page.scripts.append((b"", attributes.lower()))
    elif empty and (tag == b"main" or tag.endswith((b"-root", b"-app", b"-view")) or _MOUNT.search(attributes)):
        page.has_placeholder = True
    elif empty and tag in _CONTAINERS and b"id=" in attributes:
        page.has_empty_container = True


def _read_raw(page: _PageFeatures, tag: bytes, attributes: bytes, inside: bytes) -> None:
    if tag == b"noscript":
        if b"javascript" in inside.lower():
            page.asks_for_javascript = True
    elif tag == b"script" and len(page.scripts) < _SCRIPTS_READ:
        kind = _TYPE.search(attributes)
        if kind is None or kind[1].lower().endswith((b"script", b"module", b"babel")):
            page.scripts.append((attributes.lower(), inside.lower()))
