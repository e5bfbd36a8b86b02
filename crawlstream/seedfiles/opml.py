"""Reads OPML, in which feed readers and podcast players export their subscriptions. Each feed is a seed."""

import re
from collections.abc import Iterable, Iterator

from crawlstream.agents.parse.sitemaps.lenient_xml import START, Tokenizer, attributes_of
from crawlstream.schemas.records import Seed
from crawlstream.seedfiles.checks import OnProblem, size_problem, url_problem
from crawlstream.seedfiles.lines import MAX_LINE, Line, UnreadableError

_ROOT = re.compile(r"\s*+(?:(?:<\?[^>]*+>|<!--.*?-->|<![^<>]*+>)\s*+)*+<opml[\s>]", re.IGNORECASE | re.DOTALL)
_FEED_SCHEME = re.compile(r"^feed:(?://)?", re.IGNORECASE)
_SNIFFED_CHARS = 8192


def is_opml(sample: list[Line]) -> bool:
    return _ROOT.match("\n".join(text[:_SNIFFED_CHARS] for _, text in sample), 0, _SNIFFED_CHARS) is not None


def read_opml(lines: Iterable[Line], on_problem: OnProblem) -> Iterator[Seed]:
    """An outline with no address is a folder. A feed's title becomes `title` in its `meta`."""
    for number, outline in _outlines(lines):
        url = (outline.get("xmlurl") or outline.get("url") or outline.get("htmlurl") or "").strip()
        if not url:
            continue
        title = outline.get("title") or outline.get("text")
        seed = Seed(_FEED_SCHEME.sub("", url), meta={"title": title} if title else None)
        if problem := url_problem(seed.url) or size_problem(seed):
            on_problem(number, problem)
        yield seed


def _outlines(lines: Iterable[Line]) -> Iterator[tuple[int, dict[str, str]]]:
    """The attributes of each, and the line on which it ends. Exports are often not well formed."""
    tokenizer = Tokenizer()
    for number, text in lines:
        if len(text) > MAX_LINE:
            raise UnreadableError(
                f"line {number} has over {MAX_LINE:,} characters; break it up with `xmllint --format`"
            )
        for kind, name, attributes in tokenizer.feed(text + "\n", last=text.rstrip().endswith(">")):
            if kind == START and name == "outline":
                yield number, attributes_of(attributes)
