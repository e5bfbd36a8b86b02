"""What `extract` says at its end."""

from collections.abc import Iterator

from crawlstream.extraction.applier import Applier
from crawlstream.extraction.counts import Tally
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.units import counted

_KEEP = "A crawl keeps bodies unless --keep or --content-types leaves them out"


def check_worked(applier: Applier, source: str) -> None:
    """A file with no fields must not take the place of a good one."""
    counts = applier.counts
    if not counts.pages:
        raise CrawlstreamError(f"There are no pages in {source}")
    if not counts.matched:
        raise CrawlstreamError(
            f"No rule applies to any of the {counted(counts.pages, 'page')} in {source}. "
            "Rules are for pages with a 2xx status whose URL matches their `urls`"
        )
    if counts.not_kept and not applier.with_body and not any(counts.found.values()):
        raise CrawlstreamError(
            f"There is nothing to extract from in {source}: the body of {counted(counts.not_kept, 'page')} "
            f"was not kept, and the rules apply to no other that has one. {_KEEP}"
        )
    if not any(counts.tried.values()):
        why = applier.first_failure or "CSS is for HTML, XPath for HTML and XML, and JMESPath for JSON"
        raise CrawlstreamError(f"The rules can read none of the pages in {source} that they apply to. {why}")


def describe(applier: Applier) -> Iterator[str]:
    counts = applier.counts
    yield f"The rules apply to {counts.matched:,} of {counted(counts.pages, 'page')}."
    yield from field_lines(applier.tally, applier.first_failure)
    if counts.cut:
        yield f"The body of {counted(counts.cut, 'page')} was cut, so the rules saw only its start."
    if counts.not_kept:
        yield f"The body of {counted(counts.not_kept, 'page')} was not kept. {_KEEP}."
    if counts.damaged:
        yield f"Skipped {counted(counts.damaged, 'damaged part')} of the file."


def field_lines(tally: Tally, first_failure: str | None) -> Iterator[str]:
    counts = tally.counts
    width = max(map(len, counts.tried), default=0)
    for name, tried in counts.tried.items():
        how = "differs from its default" if name in tally.defaults else "found"
        share = f"{how} on {counts.found[name]:,} of {counted(tried, 'page')}"
        yield f"  {name:{width}}  {share if tried else 'looked for on no page'}"
    if counts.failed:
        yield f"A rule failed on {counted(counts.failed, 'page')}, such as {first_failure}"
