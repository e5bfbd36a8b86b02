"""The checks that the readers of lists and of tables share: for comments, URLs and sizes."""

import re
from collections.abc import Callable
from dataclasses import replace

from crawlstream.schemas.records import Seed
from crawlstream.schemas.seeds import MAX_META_BYTES, raw_seed
from crawlstream.schemas.urls import MAX_URL_LENGTH, seed_url
from crawlstream.seedfiles.lines import MAX_LINE

OnProblem = Callable[[int, str], None]

LINE_TOO_LONG = f"the line is longer than {MAX_LINE:,} characters"
# JSON takes up to six bytes for a character, so the `meta` of shorter text need not be measured.
MAX_UNMEASURED_LENGTH = MAX_META_BYTES // 8

# Most seeds match, and `seed_url`, which takes several times as long, accepts all that do.
plain_url = re.compile(
    r"(?:https?://|)(?:(?![xX][nN]--)[a-zA-Z0-9-]{1,44}+\.){1,5}[a-z]{2,24}+(?::[0-9]{1,4}|)(?:[/?][!-~]{0,4000}+|)"
).fullmatch


def is_comment(text: str) -> bool:
    """Takes a stripped line. Without the space, `//` starts a URL. Backticks come with a list pasted from Markdown."""
    return text.startswith(("#", "// ", "```"))


def url_problem(text: str) -> str | None:
    """Why the text cannot be a seed's URL, or None if it can."""
    if plain_url(text):
        return None
    try:
        seed_url(text)
    except ValueError as error:
        return str(error)
    return None


def size_problem(seed: Seed) -> str | None:
    return raw_seed(b"", seed).problem


def as_invalid(seed: Seed) -> Seed:
    """Takes a seed whose `url` is a whole bad line. If that would pass for a URL, quotes keep it from being fetched."""
    text = seed.url.strip()[:MAX_URL_LENGTH]
    return replace(seed, url=text if url_problem(text) else f'"{text}"', method=None, form=None, json=None)
