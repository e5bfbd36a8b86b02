"""Tells from a file's first lines whether it is a list or a table, and where its header and its URLs are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

from crawlstream.seedfiles.checks import is_comment, url_problem
from crawlstream.seedfiles.headers import mentions_url, name_rank
from crawlstream.seedfiles.lines import MAX_LINE, Line, UnreadableError
from crawlstream.seedfiles.lists import bare_url
from crawlstream.seedfiles.rows import read_rows

_SAMPLE_LINES = 100
_MAX_COLUMNS = 1000
_DELIMITERS = "\t,;|"
_EXCEL_SEP = re.compile(r'"?sep=([^\w"])"?[,;\t ]*', re.IGNORECASE)
_OBJECT = re.compile(r"""\{\s*["']""")
_ARRAY = re.compile(r"""\[\s*(?:["{]|\]?$)""")
_MARKUP = re.compile(r"<(?:\?xml|!doctype|html|urlset|sitemapindex|rss|feed|opml)\b", re.IGNORECASE)
# These would pass for hosts: a title such as "seeds.csv", and a column such as "page.url".
_NO_HOST = re.compile(r"[\w.-]+\.(?:csv|tsv|txt|xlsx?|url)", re.IGNORECASE)
_CELL_BOUNDARY = re.compile(r'[\s"]|/[,;|]')
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


@dataclass(frozen=True)
class Layout:
    """How a seed file is laid out. A list has no delimiter. Seeds start after `header_line`, with URLs in `column`."""

    delimiter: str = ""
    column: int = 0
    header: list[str] = field(default_factory=list)
    header_line: int = 0


class _Row(NamedTuple):
    """A row of the sample, with the number and the text of its first line."""

    number: int
    text: str
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def filled(self) -> int:
        return sum(map(bool, self.cells))


class _Candidate(NamedTuple):
    """One way to read the sample as a table. The highest `score` wins. Equal ones leave only a guess."""

    layout: Layout
    score: tuple[int, ...]
    urls: int
    width: int


def take_sample(lines: Iterator[Line]) -> list[Line]:
    """The first lines, enough to judge by."""
    sample: list[Line] = []
    content = 0
    size = 0
    for line in lines:
        sample.append(line)
        text = line[1].strip()
        if text and not is_comment(text):
            content += 1
        size += len(line[1]) + 100
        if content >= _SAMPLE_LINES or (size > 2 * MAX_LINE and content):
            break
        if size > 2 * MAX_LINE:  # nothing but comments so far
            sample = []
            size = 0
    return sample


def find_layout(sample: list[Line], *, is_sheet: bool = False) -> Layout:
    stripped = [(number, line.strip()) for number, line in sample]
    content = [(number, text) for number, text in stripped if text and not is_comment(text)]
    if not content:
        return Layout()
    objects = sum(1 for _, text in content if _OBJECT.match(text))
    _refuse_documents(content[0][1], objects)
    if objects * 2 >= len(content):
        return Layout()
    has_columns = is_sheet and any("\t" in text for _, text in sample)
    delimiters = "\t" if has_columns else _DELIMITERS
    start = 0
    first_number, _ = content[0]
    declared = _EXCEL_SEP.fullmatch(dict(sample)[first_number])
    if declared:
        delimiters = declared[1]
        start = first_number
        sample = [line for line in sample if line[0] > start]
    tables = [table for delimiter in delimiters for table in _tables(sample, delimiter, bool(declared))]
    tables.sort(key=lambda table: (table.score, table.urls, table.width), reverse=True)
    if tables and tables[0].layout.header:
        _refuse_a_tie(tables)
        return tables[0].layout
    if heading := _list_heading(content):
        return Layout(header_line=heading)
    if tables:
        return Layout(tables[0].layout.delimiter, tables[0].layout.column, header_line=start)
    return Layout(header_line=start)


def holds_url(sample: list[Line], layout: Layout) -> bool:
    """Whether any line of the sample is a seed."""
    if layout.delimiter:
        rows = read_rows(sample, layout.delimiter)
        return any(cells and any(map(_is_url, cells[layout.column : layout.column + 1])) for _, _, cells in rows)
    return any(_OBJECT.match(text.strip()) or _is_url(bare_url(text.strip())) for _, text in sample)


def _refuse_documents(first: str, objects: int) -> None:
    if _MARKUP.match(first):
        raise UnreadableError("it is XML or HTML; to crawl a sitemap or a feed, give its URL as a seed")
    if _ARRAY.match(first) or (first == "{" and not objects):
        raise UnreadableError("it is one JSON document; write one seed a line, as `jq -c '.[]'` does with an array")


def _refuse_a_tie(tables: list[_Candidate]) -> None:
    best = tables[0].layout
    for other in tables[1:]:
        if other.score == tables[0].score and other.layout.delimiter == best.delimiter:
            if other.layout.header_line != best.header_line or not other.urls:
                continue
            first, second = sorted((best.column + 1, other.layout.column + 1))
            raise UnreadableError(
                f"columns {first} and {second} both hold URLs; in line {best.header_line}, "
                'name the one to crawl "url", and only that one'
            )


def _list_heading(content: list[Line]) -> int:
    """The line of a heading such as "URL" above a single column, or 0."""
    heading = 0
    for number, text in content:
        if _is_url(bare_url(text)):
            break
        if name_rank(bare_url(text)):
            heading = number
    return heading


def _is_url(cell: str) -> bool:
    return bool(cell) and not url_problem(cell) and not _NO_HOST.fullmatch(cell)


def _tables(sample: list[Line], delimiter: str, declared: bool) -> Iterator[_Candidate]:
    """A candidate for each column that could hold the URLs."""
    if not any(delimiter in text for _, text in sample):
        return
    rows = [_Row(number, text, cells) for number, text, cells in read_rows(sample, delimiter) if cells and any(cells)]
    data = [row for row in rows if not row.text.lstrip().startswith(("# ", "// "))]
    one_url_rows = {row.number: row for row in data if _is_one_url(row, delimiter)}
    for column in range(min(_MAX_COLUMNS, max((len(row.cells) for row in data), default=0))):
        url_rows = [row for row in data if _is_url(row.cell(column))]
        width = median_low(len(row.cells) for row in url_rows) if url_rows else 0
        above = [row for row in rows if not url_rows or row.number < url_rows[0].number]
        header = _header(above, column, width)
        if header is None and not (width > 1 and (declared or any(row.number not in one_url_rows for row in url_rows))):
            continue
        name = header.cell(column) if header else ""
        fitting = {row.number for row in url_rows if len(row.cells) == width}
        if len(one_url_rows.keys() - fitting) * 3 >= max(1, len(fitting)) and (column > 0 or not name_rank(name)):
            continue  # a list, with the delimiter in some of its lines
        # An empty "url" column is still the URL column, while an "address" with no URL in it is a street.
        credible = bool(url_rows) or name.lower() == "url"
        schemes = sum(row.cell(column).lower().startswith(("http:", "https:", "www.")) for row in url_rows)
        score = (
            header is not None and credible,
            credible,
            name_rank(name),
            mentions_url(name),
            len(url_rows) * 4 >= len(data) - len(above),
            schemes * 2 > len(url_rows),
        )
        layout = Layout(delimiter, column, _names(header), header.number) if header else Layout(delimiter, column)
        if credible or not any(_is_url(cell) for row in data for cell in row.cells[:_MAX_COLUMNS]):
            yield _Candidate(layout, score, len(url_rows), width)


def _header(above: list[_Row], column: int, width: int) -> _Row | None:
    """Which of the rows above the first URL names the columns. The others above it are titles."""

    def could_be(row: _Row) -> bool:
        name = row.cell(column)
        if is_comment(row.cells[0]) and row.cells[0] != "#":
            return len(row.cells) == width > 1 and name_rank(name) > 0
        if name_rank(name):
            return len(row.cells) > 1
        # Names in any language will do, but not a first row of data whose URL is bad.
        is_words = not any(_NUMBER.fullmatch(cell) for cell in row.cells) and "/" not in name
        return bool(name) and is_words and row.filled() > 1 and len(row.cells) >= width > 1

    def score(row: _Row) -> tuple[int, ...]:
        named = name_rank(row.cell(column)) > 0
        return not is_comment(row.cells[0]) or named, row.filled() > 1, named, row.filled(), row.number

    return max(filter(could_be, above), key=score, default=None)


def _names(header: _Row) -> list[str]:
    return [header.cells[0].removeprefix("# "), *header.cells[1:]]


def _is_one_url(row: _Row, delimiter: str) -> bool:
    """Whether the whole line reads well as a URL, since every delimiter but the tab also occurs in URLs."""
    text = bare_url(row.text.strip())
    return _is_url(text) and not (delimiter in text and (_CELL_BOUNDARY.search(text) or text.endswith(delimiter)))
