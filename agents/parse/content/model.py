"""Gives each block the probability that it is content: logistic regression in two passes, with weights.json."""

import json
import math
from collections.abc import Iterable
from functools import cache
from operator import getitem
from pathlib import Path

from crawlstream.agents.parse.content import features, hints
from crawlstream.agents.parse.content.boxes import Box
from crawlstream.agents.parse.content.page_type import PageType

WEIGHTS = Path(__file__).with_name("weights.json")
# In the order of the bits of a box's `context`.
HINT_FEATURES = (*(f"in {name}" for name in hints.NAMES), *(f"in a large {name}" for name in hints.NAMES))


class Pass:
    """One pass's weights. A block's log-odds are the sum of the weights of its hints and of its features' values."""

    def __init__(self, weights: dict[str, list[float]], names: Iterable[str]) -> None:
        self._tables = [weights[name] for name in names]
        self._hint_weights = [weights[name][0] for name in HINT_FEATURES]

    def rate(self, blocks: list[Box], rows: list[features.Row]) -> None:
        by_context = {context: self._weigh_hints(context) for context in {block.context for block in blocks}}
        for block, row in zip(blocks, rows, strict=True):
            log_odds = sum(map(getitem, self._tables, row), by_context[block.context])
            block.probability = 1 / (1 + math.exp(-log_odds))

    def _weigh_hints(self, context: int) -> float:
        total = 0.0
        while context:
            bit = context.bit_length() - 1
            total += self._hint_weights[bit]
            context ^= 1 << bit
        return total


def rate_blocks(boxes: list[Box], blocks: list[Box], page_type: PageType) -> None:
    first, second = _passes()
    first_rows = features.first_pass(boxes, blocks)
    first.rate(blocks, first_rows)
    second_rows = features.second_pass(boxes, blocks, page_type)
    second.rate(blocks, [before + after for before, after in zip(first_rows, second_rows, strict=True)])


@cache
def _passes() -> tuple[Pass, Pass]:
    weights = json.loads(WEIGHTS.read_text())
    first = Pass(weights["first pass"], features.FIRST_PASS)
    second = Pass(weights["second pass"], features.FIRST_PASS | features.SECOND_PASS)
    return first, second
