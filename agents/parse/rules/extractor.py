"""The worker's side of extraction: picks the rules for a URL, has them run, and adds their results to its document."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import orjson

from crawlstream.agents.parse.directives import NOFOLLOW
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.rules import processes
from crawlstream.agents.parse.rules.limits import MAX_ERRORS, cpu_limit
from crawlstream.agents.parse.rules.protocol import ExtractionRequest, ExtractionResult
from crawlstream.agents.parse.rules.urls import UrlPatterns
from crawlstream.schemas.rules import Field, Rule

log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 3


class Extractor:
    """A job's `extract` fields and `rules`. The parse stage, `try` and `extract` call it for each page."""

    def __init__(self, fields: tuple[Field, ...], rules: tuple[Rule, ...]) -> None:
        named = [(f"rule {rule.name or number}"[:120], rule) for number, rule in enumerate(rules, 1)]
        self._rules = [("extract", Rule(fields)), *named] if fields else named  # each with its name in errors
        self._patterns = UrlPatterns([rule.urls for _, rule in self._rules])
        self._encoded: dict[int, tuple[str, bytes]] = {}

    def start_process(self) -> None:
        """Starts a process now, for a caller that is about to wait for its first page."""
        with suppress(OSError):
            processes.start()

    def may_apply(self, url: str) -> bool:
        """Whether a rule may apply. It is quick enough for the event loop."""
        return self._patterns.may_match(url)

    def apply(
        self,
        url: str,
        status: int,
        headers: Mapping[str, str],
        document: Document,
        *,
        want_link_text: bool,
        cut: bool = False,
    ) -> None:
        """Adds fields and URLs to the document. With `describe`, the URLs are also listed in its `links`.

        It blocks, so call it from a thread. It never raises: what goes wrong is in the document's `errors`.
        """
        if not 200 <= status < 300:
            return
        try:
            numbers, problems = self._patterns.matching(url)
            document.errors += [f"{self._rules[number][0]}: {cause}" for number, cause in problems[:MAX_ERRORS]]
            if numbers:
                request = ExtractionRequest(
                    rules=[self._encode(number) for number in numbers],
                    url=url,
                    headers=dict(headers),
                    body=document.body,
                    content_type=document.content_type,
                    encoding=document.encoding,
                    cut=cut,
                    cpu_seconds=cpu_limit(len(document.body)),
                )
                _add_to_document(_run_with_retries(request), url, document, want_link_text)
        except processes.ProcessEndedError as error:
            document.errors.append(f"the rules could not be applied: {error}")
        except Exception as error:  # one page must not stop a worker
            log.exception("The rules could not be applied to %s", url)
            cause = error if isinstance(error, OSError) else type(error).__name__
            document.errors.append(f"the rules could not be applied: {cause}")

    def _encode(self, number: int) -> tuple[str, bytes]:
        if number not in self._encoded:
            label, rule = self._rules[number]
            self._encoded[number] = label, msgspec.msgpack.encode(rule)
        return self._encoded[number]


def _run_with_retries(request: ExtractionRequest) -> ExtractionResult:
    """A field that ends its process costs only itself: the next process leaves it out."""
    for _ in range(_MAX_ATTEMPTS):
        try:
            return processes.run(request)
        except processes.ProcessEndedError as error:
            if error.part is not None:
                request.failed_parts[error.part] = str(error)
    request.skip_from = max(request.failed_parts, default=0)
    return processes.run(request)


def _add_to_document(result: ExtractionResult, url: str, document: Document, want_link_text: bool) -> None:
    fields: dict[str, Any] | None = orjson.loads(result.fields)
    document.fields = fields
    document.items_digest = result.items_digest
    document.errors += result.errors
    document.truncated += [name for name in result.truncated if name not in document.truncated]
    found = [target for target in result.follow if target != url]
    if not found:
        return
    if NOFOLLOW.isdisjoint(document.robots):
        document.follow = list(dict.fromkeys((*document.follow, *found)))
    if want_link_text:
        listed = {link["url"] for link in document.links}
        document.links += [{"url": target, "text": None, "rel": None} for target in found if target not in listed]
