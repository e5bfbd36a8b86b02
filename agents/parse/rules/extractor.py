"""A job's rules: which of them a URL falls under, and what they add to its document."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import orjson

from crawlstream.agents.parse.directives import NOFOLLOW
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.rules import processes
from crawlstream.agents.parse.rules.limits import MAX_ERRORS, seconds_for
from crawlstream.agents.parse.rules.orders import Order, Outcome
from crawlstream.agents.parse.rules.urls import UrlPatterns
from crawlstream.schemas.rules import Field, Rule

log = logging.getLogger(__name__)

_ATTEMPTS = 3


class Extractor:
    def __init__(self, fields: tuple[Field, ...], rules: tuple[Rule, ...]) -> None:
        named = [(f"rule {rule.name or number}"[:120], rule) for number, rule in enumerate(rules, 1)]
        self._rules = [("extract", Rule(fields)), *named] if fields else named
        self._patterns = UrlPatterns([rule.urls for _, rule in self._rules])
        self._encoded: dict[int, tuple[str, bytes]] = {}

    def warm(self) -> None:
        """Starts a process now, for a caller that is about to wait for its first page."""
        with suppress(OSError):
            processes.start()

    def wants(self, url: str) -> bool:
        """Whether a rule may apply. It is quick enough for the event loop."""
        return self._patterns.may_match(url)

    def apply(
        self,
        url: str,
        status: int,
        headers: Mapping[str, str],
        document: Document,
        *,
        describe: bool,
        cut: bool = False,
    ) -> None:
        """Blocks, so it is for a thread. It never raises: what goes wrong is in the document's `errors`."""
        if not 200 <= status < 300:
            return
        try:
            numbers, problems = self._patterns.matching(url)
            document.errors += [f"{self._rules[number][0]}: {cause}" for number, cause in problems[:MAX_ERRORS]]
            if numbers:
                rules, body = [self._encode(number) for number in numbers], document.body
                kind, encoding = document.content_type, document.encoding
                order = Order(rules, url, dict(headers), body, kind, encoding, cut, seconds_for(len(body)))
                _add(_run(order), url, document, describe)
        except processes.EndedError as error:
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


def _run(order: Order) -> Outcome:
    """A field that ends its process costs only itself: the next process leaves it out."""
    for _ in range(_ATTEMPTS):
        try:
            return processes.run(order)
        except processes.EndedError as error:
            if error.part is not None:
                order.broken[error.part] = str(error)
    order.untried_from = max(order.broken, default=0)
    return processes.run(order)


def _add(outcome: Outcome, url: str, document: Document, describe: bool) -> None:
    fields: dict[str, Any] | None = orjson.loads(outcome.fields)
    document.fields, document.gist = fields, outcome.gist
    document.errors += outcome.errors
    document.truncated += [name for name in outcome.truncated if name not in document.truncated]
    if not (found := [target for target in outcome.follow if target != url]):
        return
    if NOFOLLOW.isdisjoint(document.robots):
        document.follow = list(dict.fromkeys((*document.follow, *found)))
    if describe:
        listed = {link["url"] for link in document.links}
        document.links += [{"url": target, "text": None, "rel": None} for target in found if target not in listed]
