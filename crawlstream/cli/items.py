"""The flags that ask for a table of items in place of pages."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from crawlstream.export.items import Items
from crawlstream.export.request import Request
from crawlstream.failures import say
from crawlstream.jobs.files import STANDARD_OUTPUT
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.units import counted

F = TypeVar("F", bound=Callable[..., Any])

_items = click.option("--items", is_flag=True, help="Write a table: a row for each page, a column for each field.")
_items_of = click.option("--items-of", metavar="FIELD", help="The same, with a row for each item of this field.")


def item_flags(command: F) -> F:
    return _items(_items_of(command))


def items_of(flags: Mapping[str, Any]) -> Items | None:
    if (field := flags.get("items_of")) is None:
        return Items() if flags.get("items") else None
    if not field.strip():
        raise InputError("--items-of needs the name of a field")
    return Items(field.strip())


def say_written(request: Request, records: str) -> None:
    items = request.items
    for remark in items.remarks() if items else ():
        say(remark)
    place = "standard output" if request.target == STANDARD_OUTPUT else request.target
    say(f"Wrote {counted(items.rows, 'row') if items else records} to {place}.")
