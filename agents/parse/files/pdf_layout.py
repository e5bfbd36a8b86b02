"""Groups the lines of a PDF into paragraphs, code and headings, by their places and sizes."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

BULLET = re.compile(r"[•◦▪▫■□●○‣⁃∙·\uf0a7\uf0b7] ?|[-*–] ")
NUMBERED = re.compile(r"\d{1,3}[.)] ")

_HEADING_RATIO = 1.15  # of a heading's size to the body's
_MAX_HEADING_CHARS = 200
_MARGIN = 0.2  # the part of a page's height, at each end, in which running headers lie
_MAX_HEADER_LINES = 3
_PAGE_NUMBER = re.compile(
    r"(?i)(?:page )?[-–— ]*(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))(?: ?(?:of|/) ?\d+)?[-–— ]*"
)
_NUMBER = re.compile(r"(?<!\d)\d{1,5}(?!\d)")
_SECTION_NUMBER = re.compile(r"(?i)(?:(?:chapter|appendix|part|section) )?(?:\d+|[a-z]|[ivx]+)(?:\.\d+)*[.:]? ")
_DOTTED_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_COMPOUND = re.compile(r"\b(?=(\w++-\w++))")
_DOT_LEADER = re.compile(r"(?:\. ?){5}")
_UNSPACED_SCRIPT = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")
_SENTENCE_ENDS = tuple(".!?:。！？")


class Line(NamedTuple):
    """A line of text. Places and sizes are in points, and `baseline` falls from one line to the next."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    height_on_page: float  # from 0 at the bottom to 1 at the top
    monospaced: bool


class OutlineEntry(NamedTuple):
    """One of a PDF's bookmarks. Pages count from 0, and levels from 1."""

    page: int
    level: int
    title: str


@dataclass(slots=True)
class Paragraph:
    """Lines that belong together. `page` is that of the first."""

    page: int
    lines: list[Line]
    is_code: bool
    level: int = 0  # of a heading


class PdfLayout:
    """The lines of all pages, with what is usual among them: the body's size, its line spacing and its words."""

    def __init__(self, pages: list[list[Line]], outline: list[OutlineEntry]) -> None:
        self._pages = pages
        lines = [line for page in pages for line in page]
        chars_by_size = Counter[float]()
        for line in lines:
            chars_by_size[line.size] += 1 if line.monospaced else len(line.text)
        self._body_size = max(chars_by_size, key=chars_by_size.__getitem__, default=1)
        # A document that is all in a typewriter's font is not code.
        self._has_code = sum(line.monospaced for line in lines) < 0.9 * len(lines)
        self._spacing = _usual_spacing(lines, self._body_size)
        self._compounds = {word.lower() for line in lines if "-" in line.text for word in _COMPOUND.findall(line.text)}
        self._outline = {(entry.page, _title_key(entry.title)): entry.level for entry in reversed(outline)}

    def text(self) -> str:
        """All the text, line by line, with a blank line between pages."""
        return "\n\n".join(self.join(page, "\n") for page in self._pages if page)

    def join(self, lines: Sequence[Line], separator: str = " ") -> str:
        """Joins lines, and mends the words that a hyphen has divided."""
        parts = []
        for line, following in pairwise(lines):
            text = line.text
            if text.endswith("-") and text[-2:-1].isalnum():
                parts.append(text if self._keeps_hyphen(text, following.text) else text[:-1])
            elif separator == " " and _UNSPACED_SCRIPT.match(text[-1] + following.text[0]):
                parts.append(text)
            else:
                parts.append(text + separator)
        return "".join([*parts, lines[-1].text])

    def paragraphs(self) -> list[Paragraph]:
        """The paragraphs in PDFium's reading order, without running headers and page numbers."""
        paragraphs: list[Paragraph] = []
        for page, lines in enumerate(_without_running_headers(self._pages, self._body_size)):
            for line in lines:
                is_code = line.monospaced and self._has_code and line.size < _HEADING_RATIO * self._body_size
                level = 0 if is_code else self._outline_level(page, line.text)
                if paragraphs and not level and self._continues(paragraphs[-1], line, is_code, line is lines[0]):
                    paragraphs[-1].lines.append(line)
                else:
                    paragraphs.append(Paragraph(page, [line], is_code, level))
        self._find_headings(paragraphs)
        return paragraphs

    def _keeps_hyphen(self, text: str, following: str) -> bool:
        """A hyphen stays in a name or a number, and in a word that has it elsewhere in the document."""
        if not (text[-2].isalpha() and following[0].isalpha()) or text[-2].islower() != following[0].islower():
            return True
        word = text.rpartition(" ")[2] + following.partition(" ")[0]
        return any(compound.lower() in self._compounds for compound in _COMPOUND.findall(word))

    def _outline_level(self, page: int, text: str) -> int:
        if not self._outline or len(text) > _MAX_HEADING_CHARS or (text[0].islower() and text.endswith(".")):
            return 0
        key = _title_key(text)
        return self._outline.pop((page, key), 0) if key else 0

    def _continues(self, paragraph: Paragraph, line: Line, is_code: bool, starts_page: bool) -> bool:
        last = paragraph.lines[-1]
        size = line.size
        drop = last.baseline - line.baseline
        if paragraph.is_code:
            return is_code and drop < 3.2 * size
        if paragraph.level or abs(last.size - size) > 0.1 * size or _DOT_LEADER.search(last.text):
            return False
        ends_sentence = last.text.endswith(_SENTENCE_ENDS)
        if BULLET.match(line.text) or (NUMBERED.match(line.text) and self._may_precede_item(paragraph)):
            return False
        if abs(drop) < 0.5 * size and not starts_page:  # more of the same line
            return True
        if drop < 0 or starts_page:  # the top of the next column or page
            goes_on = line.text[0].islower() or (len(paragraph.lines) > 1 and _is_full(last, paragraph.lines[-2]))
            return goes_on and not is_code and not ends_sentence
        if drop > 1.2 * self._spacing * size or (is_code and ends_sentence):
            return False
        if size >= _HEADING_RATIO * self._body_size:
            return True
        right = max(line.right, *(each.right for each in paragraph.lines[-3:]))
        first_word = len(line.text.partition(" ")[0]) * 0.6 * size
        if right - last.right > first_word + 4 * size and not line.text[0].islower():
            return False  # the word would have fitted on the line before
        is_indented = len(paragraph.lines) > 1 and line.left - last.left > 0.8 * size
        return not (is_indented and ends_sentence)

    @staticmethod
    def _may_precede_item(paragraph: Paragraph) -> bool:
        """Tells a list's number from one that ends a sentence and happens to start a line."""
        return paragraph.lines[-1].text.endswith(_SENTENCE_ENDS) or bool(NUMBERED.match(paragraph.lines[0].text))

    def _find_headings(self, paragraphs: list[Paragraph]) -> None:
        """Large text is a heading. It has the level that the outline gives its size, or else one by its rank."""
        large = []
        outline_levels: defaultdict[int, list[int]] = defaultdict(list)  # by size
        for paragraph in paragraphs:
            if paragraph.is_code or len(paragraph.lines) > 3:
                continue
            text = self.join(paragraph.lines)
            if len(paragraph.lines) > 1:
                paragraph.level = self._outline_level(paragraph.page, text)
            size = paragraph.lines[0].size
            if paragraph.level:
                outline_levels[round(size)].append(paragraph.level)
            elif size >= _HEADING_RATIO * self._body_size and _may_be_heading(text):
                large.append(paragraph)
        level_by_size = {size: statistics.mode(levels) for size, levels in outline_levels.items()}
        level = 0
        for rounded in sorted({*level_by_size, *(round(each.lines[0].size) for each in large)}, reverse=True):
            level = level_by_size.setdefault(rounded, level + 1)
        for paragraph in large:
            paragraph.level = level_by_size[round(paragraph.lines[0].size)]
        _nest_by_number([paragraph for paragraph in paragraphs if paragraph.level])


def _nest_by_number(headings: list[Paragraph]) -> None:
    """Puts 2.3.1 one level under 2.3, whatever their sizes."""
    level_by_number: dict[str, int] = {}
    for heading in headings:
        if number := _DOTTED_NUMBER.match(heading.lines[0].text):
            parent = number[0].rpartition(".")[0]
            if parent in level_by_number:
                heading.level = level_by_number[parent] + 1
            level_by_number[number[0]] = heading.level


def _is_full(line: Line, above: Line) -> bool:
    """Whether a line reaches the margin and ends in the middle of a sentence."""
    return line.right > above.right - 2 * line.size and (line.text[-1].islower() or line.text[-1] in ",-")


def _may_be_heading(text: str) -> bool:
    return len(text) <= _MAX_HEADING_CHARS and any(map(str.isalpha, text)) and not _DOT_LEADER.search(text)


def _title_key(title: str) -> str:
    """What a heading and its bookmark have in common. Often only one of them is numbered."""
    number = _SECTION_NUMBER.match(title)
    return _NOT_ALPHANUMERIC.sub("", title[number.end() if number else 0 :]).lower()


def _usual_spacing(lines: list[Line], body_size: float) -> float:
    """The distance between the baselines of a paragraph, as a multiple of the font's size."""
    spacings = Counter(
        round((line.baseline - following.baseline) / body_size, 1)
        for line, following in pairwise(lines)
        if line.size == following.size == body_size and not line.text.endswith(_SENTENCE_ENDS)
    )
    return next((spacing for spacing, _ in spacings.most_common() if 0.9 <= spacing <= 2.5), 1.3)


def _without_running_headers(pages: list[list[Line]], body_size: float) -> list[list[Line]]:
    """Leaves out page numbers, and lines in the margins that several pages have but for their page number."""
    in_margins = [[*_set_apart(lines, top=True), *_set_apart(lines, top=False)] for lines in pages]
    pages_by_key: defaultdict[Hashable, set[int]] = defaultdict(set)
    for page, lines in enumerate(in_margins):
        for line in lines:
            for key in _repetition_keys(line, page):
                pages_by_key[key].add(page)
    enough = 2 if len(pages) < 5 else 3
    kept = []
    for page, lines in enumerate(pages):
        numbers = {line for line in in_margins[page] if _PAGE_NUMBER.fullmatch(line.text)}
        headers = {
            line
            for line in in_margins[page]
            if line.size < _HEADING_RATIO * body_size
            and any(len(pages_by_key[key]) >= enough for key in _repetition_keys(line, page))
        }
        body = [line for line in lines if line not in numbers]
        kept.append([line for line in body if line not in headers] or body)
    return kept


def _set_apart(lines: list[Line], *, top: bool) -> list[Line]:
    """The few lines at the top or the bottom of a page that a gap divides from the rest."""
    from_edge = sorted(lines, key=lambda line: line.height_on_page, reverse=top)[: _MAX_HEADER_LINES + 1]
    for count, (line, inner) in enumerate(pairwise(from_edge), 1):
        distance = 1 - line.height_on_page if top else line.height_on_page
        if distance > _MARGIN:
            break
        if abs(line.baseline - inner.baseline) > 1.8 * line.size:
            return from_edge[:count]
    return []


def _repetition_keys(line: Line, page: int) -> Iterator[Hashable]:
    """Lines of two pages share a key if they lie at one height, and are the same or carry the same page numbering."""
    height = round(line.height_on_page * 100)
    text = line.text[:_MAX_HEADING_CHARS]
    yield height, text
    for number in _NUMBER.finditer(text):
        offset = int(number[0]) - page
        if number.start() == 0 or number.end() == len(text):
            yield height, offset  # the rest may name the chapter
        else:
            yield height, offset, text[: number.start()], text[number.end() :]
