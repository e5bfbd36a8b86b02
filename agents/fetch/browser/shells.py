"""Whether a page looks as if its scripts have yet to fill it. It reads the source only until it has seen enough."""

import re
from dataclasses import dataclass, field
from enum import Enum

_SHORT_TEXT = 300
_FULL_TEXT = 1500
_ENOUGH_TEXT = 4000
_MOST_PIECES = 4000
_SCRIPT_BYTES = 16 << 10  # of each script
_SCRIPTS_READ = 32
_SNIPPET_BYTES = 1500  # a longer script does more than start a tracker

_CONTAINERS = (b"div", b"section", b"nav", b"ul", b"ol", b"table", b"tbody")
_ANY_SCRIPT = re.compile(rb"<script|<body[^<>]{0,1024}\sonload", re.IGNORECASE)
_PIECE = re.compile(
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


class Shape(Enum):
    FULL = "full"  # or it has no script that could fill it
    BORDERLINE = "borderline"
    SHELL = "shell"


@dataclass(slots=True)
class _Survey:
    text: list[bytes] = field(default_factory=list)
    size: int = 0  # of the text
    links: set[bytes] = field(default_factory=set)
    scripts: list[tuple[bytes, bytes]] = field(default_factory=list)  # attributes and source
    vacant: bool = False  # an empty mount point, a "Loading…" or a template that is not filled in
    hole: bool = False  # any empty container that has an id
    notice: bool = False  # it asks for JavaScript
    whole: bool = False


def shape_of(html: bytes, thorough: bool = True) -> Shape:
    """Unless `thorough`, it stops once the page can be no shell, so a borderline one may pass for full."""
    if not _ANY_SCRIPT.search(html):
        return Shape.FULL
    page = _survey(html, _ENOUGH_TEXT if thorough else _FULL_TEXT)
    if not page.whole:
        return Shape.FULL
    scripts = [each for each in page.scripts if len(each[1]) > _SNIPPET_BYTES or not _TRACKER.search(b" ".join(each))]
    if not scripts:
        return Shape.FULL
    builders = [source for _, source in scripts if _BUILDS.search(source)]
    if page.size < _SHORT_TEXT and (page.vacant or page.hole or page.notice or builders or not page.links):
        return Shape.SHELL
    if not page.links and any(b"href" in source for source in builders):
        return Shape.SHELL
    if page.size < _FULL_TEXT:
        return Shape.SHELL if page.vacant and (page.notice or not page.links) else Shape.BORDERLINE
    return Shape.BORDERLINE if page.vacant or not page.links else Shape.FULL


def adds_content(served: bytes, rendered: bytes) -> bool:
    """Whether rendering gave a new link, or more new words than a clock or a counter would."""
    before, after = _survey(served), _survey(rendered)
    old, new = (set(b" ".join(each.text).split()) for each in (before, after))
    return len(after.links) > len(before.links) or len(new - old) > len(old) // 10


def _survey(html: bytes, enough_with_links: int = _ENOUGH_TEXT) -> _Survey:
    page = _Survey()
    for count, piece in enumerate(_PIECE.finditer(html)):
        if count == _MOST_PIECES:
            return page
        if text := piece["text"]:
            text = b" ".join(text[: 4 * _ENOUGH_TEXT].split())
            page.text.append(text)
            page.size += len(text)
            if page.size > (enough_with_links if page.links else _ENOUGH_TEXT):
                return page
            page.vacant |= bool(_WAITING.fullmatch(text)) or b"{{" in text
        elif tag := piece["tag"]:
            _read_tag(page, tag.lower(), piece["attributes"][:_SCRIPT_BYTES], piece["empty"] is not None)
        elif raw := piece["raw"]:
            start, end = piece.span("inside")
            _read_raw(page, raw.lower(), piece["about"][:_SCRIPT_BYTES], html[start : min(end, start + _SCRIPT_BYTES)])
    page.whole = True
    return page


def _read_tag(page: _Survey, tag: bytes, attributes: bytes, empty: bool) -> None:
    if tag == b"a":
        if href := _HREF.search(attributes):
            page.links.add(href[1])
    elif tag == b"body" and b"onload" in attributes.lower():
        page.scripts.append((b"", attributes.lower()))
    elif empty and (tag == b"main" or tag.endswith((b"-root", b"-app", b"-view")) or _MOUNT.search(attributes)):
        page.vacant = True
    elif empty and tag in _CONTAINERS and b"id=" in attributes:
        page.hole = True


def _read_raw(page: _Survey, tag: bytes, attributes: bytes, inside: bytes) -> None:
    if tag == b"noscript":
        page.notice |= b"javascript" in inside.lower()
    elif tag == b"script" and len(page.scripts) < _SCRIPTS_READ:
        kind = _TYPE.search(attributes)
        if kind is None or kind[1].lower().endswith((b"script", b"module", b"babel")):
            page.scripts.append((attributes.lower(), inside.lower()))
