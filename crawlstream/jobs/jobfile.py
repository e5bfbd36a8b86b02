"""The TOML file of job options."""

import re
import tomllib
from pathlib import Path
from typing import Any

from crawlstream.jobs.misplaced import check_places
from crawlstream.schemas.access import SPELLINGS
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import check_job_name
from crawlstream.schemas.options import check_options
from crawlstream.schemas.textfiles import read_text

_TABLES = "domains", "weights", "extract", "rules", "headers", "cookies", "proxies"


def read_job_file(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The job's name, if it has one, and its options."""
    text = read_text(path)
    try:
        found = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_hint(text, str(error))}") from None
    values: dict[str, Any] = {}
    for written, value in found.items():
        key = written.strip().lower().replace("-", "_")
        key = SPELLINGS.get(key, key)
        if key in values:
            raise InputError(f"{path}: {key} is given twice")
        if isinstance(value, dict) and key not in _TABLES:
            raise InputError(f"{path}: options stand at the top of the file, not under [{written}]")
        values[key] = value
    try:
        name = check_job_name(values.pop("job")) if "job" in values else None
    except ValueError as error:
        raise InputError(f"{path}: job {error}") from None
    check_places(path, values)
    return name, check_options(values, lambda key: f"{path}: {key}")


def _hint(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return ". Use straight quotes"
    if "\xa0" in line:
        return ". The line holds a no-break space"
    if line.startswith("```"):
        return ". Remove the Markdown fence"
    if "\\" in line:
        return ". Put a regular expression in single quotes"
    return ". Text needs quotes" if "Invalid value" in error or "Expected newline" in error else ""
