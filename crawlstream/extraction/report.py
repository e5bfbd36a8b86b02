"""The summary of `extract`, and the errors for a run in which the rules had nothing to work on."""

from collections.abc import Iterator

from crawlstream.extraction.counts import FieldCounter
from crawlstream.extraction.extractor import StoredPageExtractor
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.units import counted

_KEEP = "A crawl keeps bodies unless --keep or --content-types leaves them out"


def check_worked(extractor: StoredPageExtractor, source: str) -> None:
    """Raises if the rules could not have found anything, so that a file with no fields does not replace a good one."""
    counts = extractor.counts
    if not counts.pages:
        raise CrawlstreamError(f"There are no pages in {source}")
    if extractor.parts and counts.documents:
        return
    if not extractor.fields and not counts.not_kept:
        raise CrawlstreamError(
            f"None of the {counted(counts.pages, 'page')} in {source} is a document. "
            "That takes a 2xx status, and a body of HTML, PDF, DOCX or plain text"
        )
    if not counts.matched:
        raise CrawlstreamError(
            f"No rule applies to any of the {counted(counts.pages, 'page')} in {source}. "
            "Rules are for pages with a 2xx status whose URL matches their `urls`"
        )
    if counts.not_kept and not extractor.with_body and not any(counts.found.values()):
        raise CrawlstreamError(
            f"There is nothing to extract from in {source}: the body of {counted(counts.not_kept, 'page')} "
            f"was not kept, and the rules apply to no other that has one. {_KEEP}"
        )
    if extractor.fields and not any(counts.tried.values()):
        why = extractor.first_failure or "CSS is for HTML, XPath for HTML and XML, and JMESPath for JSON"
        raise CrawlstreamError(f"The rules can read none of the pages in {source} that they apply to. {why}")


def describe(extractor: StoredPageExtractor) -> Iterator[str]:
    counts = extractor.counts
    if extractor.parts:
        yield f"Found the main content of {counts.documents:,} of {counted(counts.pages, 'page')}."
    else:
        yield f"The rules apply to {counts.matched:,} of {counted(counts.pages, 'page')}."
    yield from field_lines(extractor.field_counter, extractor.first_failure)
    if counts.cut:
        yield f"The body of {counted(counts.cut, 'page')} was cut, so the rules saw only its start."
    if counts.not_kept:
        yield f"The body of {counted(counts.not_kept, 'page')} was not kept. {_KEEP}."
    if counts.damaged:
        yield f"Skipped {counted(counts.damaged, 'damaged part')} of the file."


def field_lines(field_counter: FieldCounter, first_failure: str | None) -> Iterator[str]:
    counts = field_counter.counts
    width = max(map(len, counts.tried), default=0)
    for name, tried in counts.tried.items():
        how = "differs from its default" if name in field_counter.defaults else "found"
        share = f"{how} on {counts.found[name]:,} of {counted(tried, 'page')}"
        yield f"  {name:{width}}  {share if tried else 'looked for on no page'}"
    if counts.failed:
        yield f"A rule failed on {counted(counts.failed, 'page')}, such as {first_failure}"
