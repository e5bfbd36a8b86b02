"""Reads a DOCX file. mammoth makes HTML of it, from which the text, links and Markdown are taken."""

import io
import logging
import zipfile
import zlib
from datetime import datetime
from functools import partial
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

import mammoth

from crawlstream.agents.parse.content.markdown import to_markdown
from crawlstream.agents.parse.dom import Element, Text, parse_html
from crawlstream.agents.parse.files.content import FileContent, UnreadableFileError, one_line
from crawlstream.schemas.urls import canonical

log = logging.getLogger(__name__)

MAX_XML_BYTES = 32 << 20
_MAX_MEDIA_RATIO = 100  # of a large image's size to its size in the zip
_STYLE_MAP = """
p[style-name='Title'] => h1:fresh
p[style-name='Quote'] => blockquote > p:fresh
p[style-name='Intense Quote'] => blockquote > p:fresh
p[style-name='Code'] => pre:separator('\\n')
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name='Preformatted Text'] => pre:separator('\\n')
"""
_LINE_TAGS = ("p", "h1", "h2", "h3", "h4", "h5", "h6", "li", "pre", "tr", "br")
# What mammoth adds to a footnote, to lead back to its mark.
_BACK_LINKS = 'a[href^="#footnote-ref-"], a[href^="#endnote-ref-"]'
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ExpatError, ElementTree.ParseError, KeyError)


def read_docx(body: bytes, url: str) -> FileContent:
    if "EncryptedPackage".encode("utf-16-le") in body:
        raise UnreadableFileError("is encrypted, and cannot be read without its password")
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            _check_entries(archive.infolist())
            content = _read_properties(archive)
            has_images = any("/media/" in name for name in archive.namelist())
        html = _to_html(body)
    except UnreadableFileError:
        raise
    except _DAMAGE:
        raise UnreadableFileError("is damaged, cut short or of another format, and cannot be read") from None
    except MemoryError:
        raise
    except Exception as error:  # mammoth has no error of its own for XML that it does not expect
        log.exception("The DOCX at %s could not be read", url)
        raise UnreadableFileError(f"is damaged, and cannot be read: {type(error).__name__}") from None

    root = _body_of(html)
    links = (link for link in root.select("a[href]") if not str(link.attrs["href"]).startswith("#"))
    content.links = [(str(link.attrs["href"]), one_line(link.text)) for link in links]
    if content.title is None and (heading := root.select_one("h1")) is not None:
        content.title = one_line(heading.text)
    content.text = _take_text(root)
    content.markdown = to_markdown(_body_of(html), partial(_link_target, url))
    if has_images and not content.text:
        content.errors.append("the DOCX has images and no text: it may be scanned, and no OCR is done")
    return content


def _check_entries(entries: list[zipfile.ZipInfo]) -> None:
    """Refuses a zip bomb by its declared sizes, which zipfile does not read beyond."""
    xml_bytes = 0
    for entry in entries:
        if entry.flag_bits & 1:
            raise UnreadableFileError("is encrypted, and cannot be read without its password")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableFileError("is compressed in a way that the format does not allow")
        is_xml = entry.filename.lower().endswith((".xml", ".rels"))
        if is_xml or entry.file_size > _MAX_MEDIA_RATIO * entry.compress_size:
            xml_bytes += entry.file_size
    if xml_bytes > MAX_XML_BYTES:
        raise UnreadableFileError(f"was not read: it unpacks to over {MAX_XML_BYTES >> 20} MiB of XML")


def _to_html(body: bytes) -> str:
    result = mammoth.convert_to_html(
        io.BytesIO(body),
        style_map=_STYLE_MAP,
        include_embedded_style_map=False,  # it would let the file choose any tag
        external_file_access=False,
        convert_image=lambda _: [],  # an image in the file has no URL
    )
    return str(result.value)


def _body_of(html: str) -> Element:
    body = parse_html(html).select_one("body")
    assert body is not None
    for link in body.select(_BACK_LINKS):
        link.extract()
    return body


def _link_target(url: str, href: str) -> str | None:
    """A link to a bookmark or a footnote leads nowhere outside the file, so only its text is kept."""
    return None if href.startswith("#") else canonical(href, url or None)


def _take_text(root: Element) -> str:
    """A line for each paragraph. This changes the tree."""
    for element in list(root.iter_elements(_LINE_TAGS)):
        element.insert_before(Text("\n"))
    return "\n".join(line.rstrip() for line in root.text.split("\n") if line.strip())


def _read_properties(archive: zipfile.ZipFile) -> FileContent:
    properties = _read_xml(archive, "docProps/core.xml")

    def read(name: str) -> str | None:
        return one_line(properties.findtext("{*}" + name))

    return FileContent(
        title=read("title"),
        author=read("creator"),
        description=read("description") or read("subject"),
        published_at=_parse_date(read("created") or ""),
        language=read("language") or _default_language(archive),
    )


def _default_language(archive: zipfile.ZipFile) -> str | None:
    language = _read_xml(archive, "word/styles.xml").find("{*}docDefaults//{*}lang")
    if language is None:
        return None
    return one_line(language.get(language.tag.removesuffix("lang") + "val"))


def _read_xml(archive: zipfile.ZipFile, name: str) -> ElementTree.Element:
    """An empty element if the part is missing or damaged, since the text can do without it."""
    try:
        with archive.open(name) as part:
            return ElementTree.parse(part).getroot()
    except _DAMAGE:
        return ElementTree.Element("missing")


def _parse_date(text: str) -> str | None:
    """A time without a zone is no RFC 3339, so only its date is kept."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if moment.tzinfo is None:
        return moment.date().isoformat()
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")
