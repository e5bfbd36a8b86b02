"""Reads a page's `Metadata` straight from its tags, at a fraction of the cost of building its tree.

`read_document` tries this when it needs no text. It is HTML's tokenizer written as one regular expression. It gives up
wherever the tree decides what a tag means: in frames, templates, MathML, SVG that is not simple, and scripts that write
scripts.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from crawlstream.agents.parse.metadata import Metadata, read_element, read_link
from crawlstream.agents.parse.tags import ANY_ATTRIBUTE, REST_OF_TAG, attribute_value, text_value, written_attributes

# One search holds the GIL throughout. A page of this size also cannot reach the limit on links.
MAX_SCAN_BYTES = 1 << 20

_CACHED_BYTES = 256
_WANTED_TAGS = "a|area|base|embed|link|meta|object"
_RAW_TEXT_TAGS = "noembed|noframes|style|textarea|xmp"
_NAMES = f"{_WANTED_TAGS}|{_RAW_TEXT_TAGS}|iframe|script|title|frame|frameset|math|plaintext|svg|template"
_END_OF_NAME = r"(?=[\t\n\f\r />])"
_NAME = r"[a-zA-Z][^\t\n\f\r />]*+"
_QUOTED = r'[a-z-]++ = "[^"]*+"'
_COMMENT = r"!-- (?: -?> | (?: [^-]*+ - (?! -!?> ) )*+ [^-]*+ --!?> )"


def _named(names: str) -> str:
    return f"(?i:{names}){_END_OF_NAME}"


def _raw_text(name: str, stop: str = "") -> str:
    """An element that holds no markup, from its name to just before its end tag."""
    end = f"/{_named(name)}"
    return f"{_named(name)} {REST_OF_TAG} (?: [^<]*+ < (?! {end} {stop} ) )*+ [^<]*+ (?= <{end} )"


def _attribute(name: str) -> str:
    """From a tag's name to the first attribute of this name. The group is its value, with any opening quote."""
    start = rf"[\t\n\f\r /]*+ (?i:{name})"
    value = r"""[\t\n\f\r ]*+ = [\t\n\f\r ]*+ ( "[^"]*+ | '[^']*+ | [^\t\n\f\r >]*+ )"""
    return rf"(?: (?! {start} [\t\n\f\r />=] ) {ANY_ATTRIBUTE} )*+ {start} {value}"


# The common spellings come first, as they are matched much faster than the general ones that also cover them.
_SKIPPED = rf"""
      /[a-z0-9]*+>
    | p>
    | (?: [cdghjkqruvwyz] | sp | t[abdhr] | li(?!n) | p(?!l) | em(?!b) | im | br ) [a-z0-9]*+
      (?: > | [ ]class="[^"]*+"> | (?: [ ]{_QUOTED} )*+ > | {_END_OF_NAME} {REST_OF_TAG} )
    | (?! a[ ] | link[ ] | meta[ ] ) (?:
          (?: / | (?! {_named(_NAMES)} ) ) {_NAME} {REST_OF_TAG}
        | {_COMMENT} | (?: !(?!--) | /(?![a-zA-Z]) | \? ) [^>]*+ >
        | (?![a-zA-Z!/?])
        | {_raw_text("script", "| " + _named("script"))}
        | {" | ".join(map(_raw_text, _RAW_TEXT_TAGS.split("|")))}
    )
"""
# This markup means the same whether or not the parser takes it for SVG, and leaves open nothing that holds HTML.
_SIMPLE_SVG = rf"""
    {_named("svg")} {REST_OF_TAG}
    (?: [^<]*+ < (?:
          /? (?! {_named(_NAMES + "|desc|foreignobject")} ) {_NAME} {REST_OF_TAG}
        | {_COMMENT}
        | {" | ".join(f"{name} {_END_OF_NAME} {REST_OF_TAG} [^<]*+ </{name}>" for name in ("title", "desc", "style"))}
    ) )*+ [^<]*+ </svg>
"""
# The groups are the href of a plain link as far as its "#", any other element that matters, and an unreadable rest.
_NEXT = re.compile(
    rf"""
    (?: [^<]*+ < (?: {_SKIPPED} ) )*+ [^<]*+
    (?: <a (?: [ ](?!href=|rel=) {_QUOTED} )*+
        (?: [ ]href=" (?!") ( [^"\#]*+ (?: (?<=&) [^"]*+ | \#? ) ) [^"]*+ " (?: [ ](?!rel=) {_QUOTED} )*+ )? >
      | < ( {_named(_WANTED_TAGS)} {REST_OF_TAG} | {_raw_text("title")} | {_raw_text("iframe")} | {_SIMPLE_SVG} )
      | (<) .*
      | \Z
    )
    """.encode(),
    re.VERBOSE | re.DOTALL,
)
_ANCHOR = re.compile(rf"[aA] {_END_OF_NAME} (?: (?= {_attribute('rel')} ) )? {_attribute('href')}".encode(), re.VERBOSE)
_PLAIN_LINK = re.compile(rb'link rel="([a-z ]++)" href="([!#-%(-~]++)"(?: title="[^"]*+")?(?: /)?>')
_START_TAG = re.compile(rf"({_NAME}) ({REST_OF_TAG})", re.VERBOSE)


def scan_metadata(html: bytes, token: str) -> Metadata | None:
    """The metadata of UTF-8 HTML, whose references have no nodes, or None if the page needs its tree."""
    if len(html) > MAX_SCAN_BYTES or b"\0" in html:
        return None
    found = _NEXT.findall(html)
    if len(found) > 1 and found[-2][2]:  # the last match is the empty one at the end
        return None
    metadata = Metadata()
    references = metadata.references
    for href, source, _ in dict.fromkeys(found):
        if href:
            href = href.decode("utf-8", "replace")
            references.append((attribute_value(href) if "&" in href else href, None, None))
        elif link := _PLAIN_LINK.fullmatch(source):
            read_link(metadata, link[2].decode(), link[1].decode(), None)
        elif anchor := _ANCHOR.match(source):
            references.append((_value(anchor[2]), _value(anchor[1]) if anchor[1] else None, None))
        elif source:
            tag, attributes, content = (_cached_element if len(source) <= _CACHED_BYTES else _element)(source)
            # A table can put the second title or base before the first, and a title inside an SVG may be the page's.
            if tag == "title":
                if metadata.title is not None:
                    return None
                metadata.title = text_value(content) if "&" in content else content
            elif tag == "svg":
                if metadata.title is None and "<title" in content:
                    return None
            elif tag == "base" and metadata.base is not None:
                return None
            else:
                read_element(metadata, tag, attributes, token)
    return metadata


def _value(written: bytes) -> str:
    value = (written[1:] if written[:1] in b"\"'" else written).decode("utf-8", "replace")
    return attribute_value(value) if "&" in value else value


def _element(source: bytes) -> tuple[str, Mapping[str, str], str]:
    text = source.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")
    start = _START_TAG.match(text)
    assert start is not None
    attributes = written_attributes(start[2])
    if "&" in start[2]:
        attributes = {name: attribute_value(value) for name, value in attributes.items()}
    return start[1].lower(), attributes, text[start.end() :]


_cached_element = lru_cache(maxsize=1024)(_element)  # the pages of a site share most of their heads
