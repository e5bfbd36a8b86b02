"""The worker's side of extraction: picks the rules for a URL, in the form in which a child process gets them."""

import msgspec

from crawlstream.agents.parse.rules.limits import MAX_ERRORS
from crawlstream.agents.parse.rules.urls import UrlPatterns
from crawlstream.schemas.rules import Field, Rule


class RuleSet:
    """A job's `extract` fields and `rules`."""

    def __init__(self, fields: tuple[Field, ...], rules: tuple[Rule, ...]) -> None:
        named = [(f"rule {rule.name or number}"[:120], rule) for number, rule in enumerate(rules, 1)]
        self._rules = [("extract", Rule(fields)), *named] if fields else named  # each with its name in errors
        self._patterns = UrlPatterns([rule.urls for _, rule in self._rules])
        self._encoded: dict[int, tuple[str, bytes]] = {}

    def may_apply(self, url: str) -> bool:
        """Whether a rule may apply. It is quick enough for the event loop."""
        return self._patterns.may_match(url)

    def matching(self, url: str) -> tuple[list[tuple[str, bytes]], list[str]]:
        """The rules for `ReadRequest.rules`, and an error for each whose `urls` could not be matched."""
        numbers, problems = self._patterns.matching(url)
        errors = [f"{self._rules[number][0]}: {cause}" for number, cause in problems[:MAX_ERRORS]]
        return [self._encode(number) for number in numbers], errors

    def _encode(self, number: int) -> tuple[str, bytes]:
        if number not in self._encoded:
            label, rule = self._rules[number]
            self._encoded[number] = label, msgspec.msgpack.encode(rule)
        return self._encoded[number]
