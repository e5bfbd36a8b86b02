"""Finds a response's media type and declared encoding, by Fetch's "extract a MIME type" and WHATWG MIME Sniffing."""

import re
from collections.abc import Mapping
from functools import lru_cache

from crawlstream.agents.parse.charsets import bom_encoding, encoding_of

_MAX_HEADER = 1024
_SNIFF_BYTES = 1445

_VALUE = re.compile(r'(?:[^",\n]++|"(?:[^"\\\n]++|\\.)*+"?)++')
_TOKEN = r"[-!#$%&'*+.^_`|~0-9A-Za-z]+"
# Browsers also end the type at a space, as in "text/html charset=utf-8".
_ESSENCE = re.compile(rf"[\t\r ]*({_TOKEN}/{_TOKEN})(?![^\t\r ;])")
_PARAMETER = re.compile(r';[\t\r ]*([^;=]*)(?:=(?:"((?:[^"\\]|\\.)*)"?[^;]*|([^;]*)))?')
_UNKNOWN = (None, "unknown/unknown", "application/unknown")
# Old Apache servers send these for any file that they do not know.
_APACHE_DEFAULTS = frozenset(
    {"text/plain", "text/plain; charset=ISO-8859-1", "text/plain; charset=iso-8859-1", "text/plain; charset=UTF-8"}
)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SCRIPTABLE = {
    "text/html": rb"[\t\n\f\r ]*<(?i:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p"
    rb"|!--)[\t\n\f\r >]|[\t\n\f\r ]*<!--",
    "text/xml": rb"[\t\n\f\r ]*<\?xml",
    "application/pdf": rb"%PDF-",
}
_IMAGES = {
    "image/x-icon": rb"\x00\x00[\x01\x02]\x00",
    "image/bmp": rb"BM",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBPVP",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
}
_OTHERS = {
    "application/postscript": rb"%!PS-Adobe-",
    "audio/aiff": rb"FORM....AIFF",
    "audio/mpeg": rb"ID3",
    "application/ogg": rb"OggS\x00",
    "audio/midi": rb"MThd\x00\x00\x00\x06",
    "video/avi": rb"RIFF....AVI ",
    "audio/wave": rb"RIFF....WAVE",
    "video/mp4": rb"....ftyp(?:mp4|........(?:....){0,16}mp4)",
    "video/webm": rb"\x1a\x45\xdf\xa3.{0,34}\x42\x82.{1,8}\x00*webm",
    "application/x-gzip": rb"\x1f\x8b\x08",
    "application/zip": rb"PK\x03\x04",
    "application/x-rar-compressed": rb"Rar!\x1a\x07\x00",
}
_SCRIPTS = frozenset({"application/javascript", "application/x-javascript", "application/ecmascript"})


def media_type(headers: Mapping[str, str], body: bytes) -> tuple[str | None, str | None]:
    """The type without its parameters (its essence, such as `text/html`), and the encoding that the header names."""
    header = headers.get("content-type", "")
    essence, encoding = _parse_content_type(header[:_MAX_HEADER])
    if essence == "text/html" or not body:
        return essence, encoding
    first_option = re.split("[,\n]", headers.get("x-content-type-options", ""), maxsplit=1)[0]
    sniff = first_option.strip().lower() != "nosniff"
    head = body[:_SNIFF_BYTES]
    if essence in _UNKNOWN:
        scriptable = _match_signature(_SCRIPTABLE, _after_bom(head)) if sniff else None
        return scriptable or _sniff_unscriptable(head), encoding
    if sniff and header.rpartition("\n")[2] in _APACHE_DEFAULTS and _is_binary(head):
        return _sniff_unscriptable(head), encoding
    if sniff and essence in _IMAGES:
        return _match_signature(_IMAGES, head) or essence, encoding
    return essence, encoding


def is_xml(essence: str) -> bool:
    return essence.endswith("+xml") or essence in ("text/xml", "application/xml")


def is_json(essence: str) -> bool:
    return essence.endswith("+json") or essence in ("application/json", "text/json", "application/x-ndjson")


def is_text(essence: str) -> bool:
    return essence.startswith("text/") or is_xml(essence) or is_json(essence) or essence in _SCRIPTS


@lru_cache(maxsize=256)
def _parse_content_type(header: str) -> tuple[str | None, str | None]:
    essence = label = None
    for value in _VALUE.findall(header):
        match = _ESSENCE.match(value)
        if match is None or match[1] == "*/*":
            continue
        if match[1].lower() != essence:
            essence = match[1].lower()
            label = None
        label = _charset(value) or label
    return essence, encoding_of(label) if label else None


def _charset(value: str) -> str | None:
    for name, quoted, bare in _PARAMETER.findall(value):
        if name.lower() == "charset" and (quoted or bare.strip()):
            return re.sub(r"\\(.)", r"\1", quoted) or str(bare)
    return None


def _match_signature(patterns: dict[str, bytes], head: bytes) -> str | None:
    return next((essence for essence, pattern in patterns.items() if re.match(pattern, head, re.DOTALL)), None)


def _after_bom(head: bytes) -> bytes:
    return head.removeprefix(b"\xef\xbb\xbf")


def _is_binary(head: bytes) -> bool:
    return not bom_encoding(head) and bool(_BINARY.search(head))


def _sniff_unscriptable(head: bytes) -> str:
    if bom_encoding(head):
        return "text/plain"
    known = _match_signature(_IMAGES, head) or _match_signature(_OTHERS, head)
    return known or ("application/octet-stream" if _is_binary(head) else "text/plain")
