"""Reads a PDF through PDFium: its properties, outline and links, and the lines of each page."""

import contextlib
import ctypes
import math
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from crawlstream.agents.parse.files.content import FileContent, UnreadableFileError, one_line
from crawlstream.agents.parse.files.pdf_layout import Line, OutlineEntry, PdfLayout
from crawlstream.agents.parse.files.pdf_markdown import to_markdown
from crawlstream.agents.parse.links import MAX_LINKS
from crawlstream.agents.parse.text import MAX_TEXT_CHARS

MAX_PAGES = 5000
_MAX_OUTLINE_ENTRIES = 20_000
_MAX_LINK_TEXTS_PER_PAGE = 500  # finding each one scans the page
_MAX_PAGES_NAMED = 10
_MAX_STAMP_CHARS = 80  # a scan may bear a page number or a stamp as real text

# PDFium writes U+FFFE for a hyphen that ends a line, and leaves out the line break.
_LINE = re.compile("[^\r\n\ufffe]+\ufffe?")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\ud800-\udfff\uffff]")
_MONOSPACED = re.compile(rb"(?i)mono(?!type)|courier|consol|menlo|typewriter|nimbusmon|(?:cm|cms[li]|sf|tx)tt")
_DATE = re.compile(r"(?:D:)?(\d{8})(?:(\d{6})(?:(Z)|([-+]\d\d)'?(\d\d)?))?")
# What programs put in place of a title: the name of the source file.
_PLACEHOLDER_TITLE = re.compile(
    r"(?i)untitled(?: document)?|microsoft word - .*|.*\.(?:docx?|dvi|indd|odt|qxd|rtf|tex)"
)


def read_pdf(body: bytes) -> FileContent:
    try:
        document = pdfium.PdfDocument(body)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableFileError("is encrypted, and cannot be read without its password") from None
        raise UnreadableFileError("is damaged or cut short, and cannot be read") from None
    with contextlib.closing(document):
        content = _read_properties(document)
        layout = PdfLayout(_read_pages(document, content), list(_read_outline(document)))
    paragraphs = layout.paragraphs()
    content.text = layout.text()
    content.markdown = to_markdown(paragraphs, layout.join)
    if content.title is None:
        headings = [paragraph for paragraph in paragraphs if paragraph.level and paragraph.page == 0]
        if headings:
            largest = max(headings, key=lambda heading: heading.lines[0].size)
            content.title = one_line(layout.join(largest.lines))
    return content


def _read_properties(document: Any) -> FileContent:
    def read(key: bytes) -> str | None:
        return one_line(_read_string(partial(raw.FPDF_GetMetaText, document, key), "utf-16-le"))

    title = read(b"Title")
    return FileContent(
        title=None if title is None or _PLACEHOLDER_TITLE.fullmatch(title) else title,
        author=read(b"Author"),
        description=read(b"Subject"),
        published_at=_parse_date(read(b"CreationDate") or ""),
        language=one_line(_read_string(partial(raw.FPDFCatalog_GetLanguage, document), "utf-16-le", ctypes.c_ushort)),
    )


def _read_string(getter: Callable[[Any, int], int], encoding: str, unit: Any = ctypes.c_char) -> str:
    """Calls one of PDFium's functions that fill a buffer: once for the size in bytes, and once for the string."""
    size = getter(None, 0)
    buffer = (unit * size)()
    getter(buffer, size)
    return bytes(buffer)[:size].decode(encoding, "replace").rstrip("\0")


def _parse_date(text: str) -> str | None:
    """A time without a zone is no RFC 3339, so only its date is kept."""
    match = _DATE.match(text)
    if match is None:
        return None
    day, time, utc, hours, minutes = match.groups()
    try:
        if time is None:
            return datetime.fromisoformat(day).date().isoformat()
        zone = utc or f"{hours}:{minutes or '00'}"
        return datetime.fromisoformat(f"{day}T{time}{zone}").isoformat().replace("+00:00", "Z")
    except ValueError:
        return None


def _read_outline(document: Any) -> Iterator[OutlineEntry]:
    for bookmark in islice(document.get_toc(), _MAX_OUTLINE_ENTRIES):
        destination = bookmark.get_dest()
        page = destination.get_index() if destination else None
        if page is not None:
            title = _read_string(partial(raw.FPDFBookmark_GetTitle, bookmark), "utf-16-le")
            yield OutlineEntry(page, bookmark.level + 1, title)


def _read_pages(document: Any, content: FileContent) -> list[list[Line]]:
    """The lines of each page. It adds the links, and what could not be read, to `content`."""
    pages: list[list[Line]] = []
    scanned = []
    damaged = []
    chars = 0
    for index in range(min(len(document), MAX_PAGES)):
        lines = []
        try:
            with contextlib.closing(document[index]) as page:
                text_page = page.get_textpage()
                lines = list(_read_lines(page, text_page))
                if len(content.links) <= MAX_LINKS:
                    content.links += _read_links(document, page, text_page)
                if _is_scanned(page, lines):
                    scanned.append(index + 1)
        except pdfium.PdfiumError:
            damaged.append(index + 1)
        pages.append(lines)
        chars += sum(len(line.text) for line in lines)
        if chars > MAX_TEXT_CHARS:
            break
    if len(pages) < len(document):
        content.errors.append(f"the PDF was read only in part: {len(pages):,} of its {len(document):,} pages")
        content.truncated += ("text", "markdown", "links")
    if damaged:
        content.errors.append(f"the PDF is damaged: {_name_pages(damaged)} cannot be read")
    if scanned and (not chars or len(scanned) == len(pages)):
        content.errors.append("the PDF is scanned: its pages are images, and no OCR is done")
    elif scanned:
        content.errors.append(f"the PDF is partly scanned: there is an image and no text on {_name_pages(scanned)}")
    elif not chars and not damaged:
        content.errors.append("the PDF has no text: it is blank, damaged, or its letters are drawings")
    return pages


def _name_pages(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"page {numbers[0]}"
    named = ", ".join(map(str, numbers[:_MAX_PAGES_NAMED]))
    others = len(numbers) - _MAX_PAGES_NAMED
    return f"pages {named} and {others:,} more" if others > 0 else f"pages {named}"


def _is_scanned(page: Any, lines: list[Line]) -> bool:
    """Whether the page has images and no text, or next to no text on an image that covers most of it."""
    if sum(len(line.text) for line in lines) > _MAX_STAMP_CHARS:
        return False
    width, height = page.get_size()
    for image in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = image.get_bounds()
        if not lines or (right - left) * (top - bottom) > 0.8 * width * height:
            return not _has_hidden_text(page)
    return False


def _has_hidden_text(page: Any) -> bool:
    """OCR lays invisible text over a scan."""
    texts = page.get_objects(filter=[raw.FPDF_PAGEOBJ_TEXT])
    return any(raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE for text in texts)


def _read_links(document: Any, page: Any, text_page: Any) -> Iterator[tuple[str, str | None]]:
    position = ctypes.c_int(0)
    link = raw.FPDF_LINK()
    area = raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
            continue
        href = _read_string(partial(raw.FPDFAction_GetURIPath, document, action), "utf-8")
        text = None
        if position.value <= _MAX_LINK_TEXTS_PER_PAGE and raw.FPDFLink_GetAnnotRect(link, area):
            text = text_page.get_text_bounded(area.left, area.bottom, area.right, area.top)
            text = one_line(_UNPRINTABLE.sub("", text.replace("\r", " ")))
        if href:
            yield href, text


def _read_lines(page: Any, text_page: Any) -> Iterator[Line]:
    text = text_page.get_text_range(errors="surrogatepass")
    _, bottom, _, top = page.get_bbox()
    glyphs = _Glyphs(text_page)
    extra_units = 0  # PDFium counts in UTF-16
    for match in _LINE.finditer(text):
        found = match[0]
        first = match.start() + extra_units + len(found) - len(found.lstrip())
        extra_units += len(found.encode("utf-16-le", "surrogatepass")) // 2 - len(found)
        last = match.start() + extra_units + len(found.rstrip()) - 1
        words = _UNPRINTABLE.sub("", found).replace("\ufffe", "-").split()
        if not words:
            continue
        # Three glyphs are measured, so that a bullet, an initial or a footnote's mark does not decide for the line.
        middle = (first + last) // 2
        if text[middle - extra_units].isspace():
            middle += 1
        indexes = [raw.FPDFText_GetCharIndexFromTextIndex(text_page.raw, each) for each in (first, middle, last)]
        starts, baselines, sizes, heights = zip(*map(glyphs.measure, indexes), strict=True)
        yield Line(
            text=" ".join(words),
            left=min(starts),
            right=max(starts),
            baseline=sorted(baselines)[1],
            size=round(sorted(sizes)[1], 1),
            height_on_page=(heights[0] - bottom) / ((top - bottom) or 1),
            monospaced=all(map(glyphs.is_monospaced, indexes)),
        )


class _Glyphs:
    """Measures the characters of one page, by their index."""

    def __init__(self, text_page: Any) -> None:
        self._handle = text_page.raw
        self._matrix = raw.FS_MATRIX()
        self._x = ctypes.c_double()
        self._y = ctypes.c_double()
        self._font_name = ctypes.create_string_buffer(256)

    def measure(self, index: int) -> tuple[float, float, float, float]:
        """The position along and across the direction of writing, the font's size, and the page's own y."""
        matrix = self._matrix
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        x = self._x.value
        y = self._y.value
        scale = math.hypot(matrix.a, matrix.b) or 1
        along = (x * matrix.a + y * matrix.b) / scale
        across = (y * matrix.a - x * matrix.b) / scale
        size = abs(raw.FPDFText_GetFontSize(self._handle, index)) * math.hypot(matrix.c, matrix.d)
        if not math.isfinite(along + across + size):
            return 0, 0, 1, 0
        return along, across, max(size, 1), y

    def is_monospaced(self, index: int) -> bool:
        size = raw.FPDFText_GetFontInfo(self._handle, index, self._font_name, len(self._font_name), None)
        return 0 < size <= len(self._font_name) and bool(_MONOSPACED.search(self._font_name.value))
