"""The flags `--items` and `--items-of`, with which a command writes a table of extracted fields instead of pages."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from crawlstream.export.documents import is_folder
from crawlstream.export.items import Items
from crawlstream.export.request import ExportRequest
from crawlstream.failures import say
from crawlstream.jobs.files import STANDARD_OUTPUT
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.units import counted

F = TypeVar("F", bound=Callable[..., Any])

TOPIC_HELP = "What to write. [pages; documents for a folder or table of a job with --track]"

_items = click.option("--items", is_flag=True, help="Write a table: a row for each page, a column for each field.")
_items_of = click.option("--items-of", metavar="FIELD", help="The same, with a row for each item of this field.")


def item_flags(command: F) -> F:
    return _items(_items_of(command))


def items_of(flags: Mapping[str, Any]) -> Items | None:
    """Returns the table that the flags ask for, or None if they ask for pages."""
    field = flags.get("items_of")
    if field is None:
        return Items() if flags.get("items") else None
    if not field.strip():
        raise InputError("--items-of needs the name of a field")
    return Items(field.strip())


def say_written(request: ExportRequest, records: str) -> None:
    """Tells the user what was written where. `records` is the amount in words, such as "3 pages"."""
    amount = records
    if request.items:
        for remark in request.items.remarks():
            say(remark)
        amount = counted(request.items.rows, "row")
    elif is_folder(request.target):
        for remark in request.documents.remarks():
            say(remark)
        amount = counted(request.documents.written, "document")
    destination = "standard output" if request.target == STANDARD_OUTPUT else request.target
    say(f"Wrote {amount} to {destination}.")
