"""Lays pages' fields out as rows and columns."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from crawlstream.export.shapes import Shape

OWN_COLUMNS = ("url", "fetched_at")
Fields = dict[str, Any]


class Column(NamedTuple):
    name: str
    shape: Shape
    value: Callable[[Fields, Any], Any]  # of a page's fields and one of its items


class Table:
    """A row for each page, or with `of` for each item of that field. It must see every page before it has columns."""

    def __init__(self, of: str | None) -> None:
        self._of = of
        self._pages, self._objects, self._others = Shape(), Shape(), Shape()

    def see(self, fields: Fields) -> bool:
        """Whether the page gives any row."""
        items = self.items_of(fields)
        if self._of is None:
            self._pages.see(fields)
        elif items:
            self._pages.see({name: value for name, value in fields.items() if name != self._of})
            for item in items:
                (self._objects if isinstance(item, dict) else self._others).see(item)
        return bool(items)

    def items_of(self, fields: Fields) -> list[Any]:
        if self._of is None:
            return [fields] if any(map(is_found, fields.values())) else []
        value = fields.get(self._of)
        return [item for item in (value if isinstance(value, list) else [value]) if item is not None]

    def columns(self) -> list[Column]:
        """Those after OWN_COLUMNS."""
        if self._of is None:
            return _named(list(_spread(self._pages, "fields")), [])
        own = list(_spread(self._objects, self._of))
        if self._others.kind != "null":
            own.append(Column(self._of, self._others, lambda _, item: None if isinstance(item, dict) else item))
        # Another list, repeated in every row, would square the size of the file.
        shared = [_of_page(name, shape) for name, shape in self._pages.members.items() if not shape.nested]
        return _named(own, shared)


def is_found(value: object) -> bool:
    return value not in (None, "", [], {})


def _spread(shape: Shape, name: str) -> Iterator[Column]:
    if shape.kind == "mixed":  # it has too many keys
        yield Column(name, shape, lambda _, item: item if isinstance(item, dict) else None)
    for key, member in shape.members.items():
        yield _of_item(key, member)


def _of_item(key: str, shape: Shape) -> Column:
    return Column(key, shape, lambda _, item: item.get(key) if isinstance(item, dict) else None)


def _of_page(key: str, shape: Shape) -> Column:
    return Column(key, shape, lambda fields, _: fields.get(key))


def _named(own: list[Column], shared: list[Column]) -> list[Column]:
    """A name that is taken gets a prefix. SQL does not tell upper from lower case, so neither does this."""
    wanted = {column.name.lower() for column in own + shared}
    taken, named = {"", *OWN_COLUMNS}, []
    for prefix, columns in ("item_", own), ("page_", shared):
        for column in columns:
            name = column.name
            while name.lower() in taken or (name != column.name and name.lower() in wanted):
                name = prefix + name
            taken.add(name.lower())
            named.append(column._replace(name=name))
    return named
