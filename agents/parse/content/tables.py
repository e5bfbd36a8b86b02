"""Tells a table of data from one that lays out a page, and puts each cell of the first kind in its column."""

from crawlstream.agents.parse.dom import Element

Grid = list[list[Element | None]]

_MAX_COLUMNS = 200
_MAX_PLACES_PER_CELL = 20  # a table that is emptier than this would be mostly padding
_LAYOUT_CELL_CHARS = 500


def data_grid(table: Element) -> Grid | None:
    """The rows, all of one length and the header first, with None where a cell spans. None for a layout table."""
    if table.attr("role") in {"presentation", "none"}:
        return None
    groups = [table, *_children(table, "thead"), *_children(table, "tbody"), *_children(table, "tfoot")]
    row_groups = [[_children(row, "td", "th") for row in _children(group, "tr")] for group in groups]
    rows = [row for group in row_groups for row in group if row]
    if max(map(len, rows), default=0) < 2 and not _is_plain_column(table, rows):
        return None
    has_header = any(cell.tag == "th" for row in rows for cell in row) or bool(_children(table, "thead"))
    if not has_header and _is_layout(table, rows):
        return None
    grid = _place_cells(row_groups)
    starts_with_data = rows[0][0].tag == "th" and rows[0][-1].tag == "td" and not _children(table, "thead")
    if grid is not None and starts_with_data:
        grid.insert(0, [None] * len(grid[0]))
    return grid


def _children(element: Element, *tags: str) -> list[Element]:
    return [child for child in element.children if isinstance(child, Element) and child.tag in tags]


def _is_plain_column(table: Element, rows: list[list[Element]]) -> bool:
    return len(rows) > 1 and rows[0][0].tag == "th" and table.select_one("p, pre, div, ul, ol, table") is None


def _is_layout(table: Element, rows: list[list[Element]]) -> bool:
    if len(rows) == 1 or table.select_one("table, h1, h2, h3, blockquote, article, form"):
        return True
    long_cells = (cell for row in rows for cell in row if len(cell.text) > _LAYOUT_CELL_CHARS)
    return any(len(cell.select("p, br, div")) > 1 for cell in long_cells)


def _place_cells(row_groups: list[list[list[Element]]]) -> Grid | None:
    """A cell spans rows only within its own `thead` or `tbody`."""
    grid: Grid = []
    for rows in row_groups:
        placed = _place_group(rows)
        if placed is None:
            return None
        grid += placed
    columns = max(map(len, grid))
    cells = sum(len(row) for rows in row_groups for row in rows)
    if columns * len(grid) > _MAX_PLACES_PER_CELL * cells:
        return None
    return [places + [None] * (columns - len(places)) for places in grid]


def _place_group(rows: list[list[Element]]) -> Grid | None:
    """A row without cells is left out, but counts for the cells that span it."""
    grid: Grid = []
    spanned_until: dict[int, int] = {}  # for a column, the first row in which it is free again
    for number, row in enumerate(rows):
        places: list[Element | None] = []
        column = 0
        for cell in row:
            while spanned_until.get(column, 0) > number:
                column += 1
            if column >= _MAX_COLUMNS:
                return None
            places += [None] * (column - len(places))
            places.append(cell)
            width = min(_span(cell, "colspan"), _MAX_COLUMNS)
            height = len(rows) if cell.attr("rowspan") == "0" else _span(cell, "rowspan")
            if height > 1:
                spanned_until.update(dict.fromkeys(range(column, column + width), number + height))
            column += width
        if places:
            grid.append(places)
    return grid


def _span(cell: Element, name: str) -> int:
    value = (cell.attr(name) or "").strip()
    return max(int(value[:6]), 1) if value.isdecimal() else 1
