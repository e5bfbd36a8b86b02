"""A job's options as the keyword arguments of the Python clients."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from crawlstream.schemas.option_types import DomainOptions, LiveOptions, Options
from crawlstream.schemas.options import check_options

__all__ = ["DomainOptions", "LiveOptions", "Options", "read_options"]


def read_options(given: Mapping[str, object]) -> dict[str, Any]:
    """Checks the arguments as the commands check their flags, and returns values for `JobOptions`."""
    values = {}
    for key, value in given.items():
        if key == "max_pages" and value is None:  # a budget cannot be taken away, so None is just its absence
            continue
        values[key] = value.total_seconds() if isinstance(value, timedelta) else value
    return check_options(values)
