"""Describes each block to the model, as one small whole number for each feature.

The first pass looks at a block and what is around it. The second also sees where the first found the content.
After any change here or in hints.py, fit the weights again: python -m bench.fit_content
"""

from bisect import bisect
from collections import Counter, defaultdict

from crawlstream.agents.parse.content.boxes import PROSE_CHARS, Box
from crawlstream.agents.parse.content.page_type import PageType

Row = tuple[int, ...]

# Each feature's name, and how many values it has.
FIRST_PASS = {
    "tag": 13,
    "length by links": 32,
    "ending by length": 12,
    "copies": 3,
    "blocks like it by page's prose": 20,
    "prose before it": 8,
    "place after the title": 6,
    "share of its cards by page's prose": 15,
    "group's links by page's prose": 20,
    "group's block length": 7,
    "group's share of prose": 7,
    "outer group's links": 5,
    "outer group's block length": 7,
}
SECOND_PASS = {
    "previous by length": 18,
    "next by heading": 12,
    "group's mean": 6,
    "outer group's mean": 6,
    "distance from the core by its purity": 36,
    "content before it by length": 18,
    "share of blocks like it": 12,
    "page's content by probability": 24,
    "role by page's form": 40,
    "kind's share by page's form": 24,
}

_TAGS = {
    "p": 1,
    "h1": 2,
    "h2": 3,
    "h3": 4,
    "h4": 5,
    "h5": 5,
    "h6": 5,
    "li": 6,
    "ul": 12,
    "ol": 12,
    "pre": 7,
    "table": 8,
    "td": 9,
}
_TAGS |= {"dt": 10, "dd": 10, "summary": 10, "figcaption": 11}
_ROLES = dict.fromkeys(("h2", "h3", "h4"), 1) | {"ul": 2, "ol": 2, "table": 2, "pre": 2, "p": 3}
_ENDINGS = dict.fromkeys('.!?。！？"”)।', 1) | {":": 2, "…": 3, "]": 3}
_LENGTHS = (8, 16, 30, 55, 100, 200, 450)
_ROUGH_LENGTHS = (30, 100)
_LINK_SHARES = (0.01, 0.35, 0.8)
_GROUP_LINK_SHARES = (0.03, 0.15, 0.4, 0.75)
_BLOCK_LENGTHS = (12, 22, 40, 70, 130, 250)
_PROSE_SHARES = (0.001, 0.03, 0.08, 0.2, 0.45, 0.75)
_CARD_SHARES = (0.001, 0.12, 0.3, 0.55)
_PLACES = (0.001, 0.05, 0.3, 0.6, 0.8, 0.95, 0.999)
_PROBABILITIES = (0.1, 0.3, 0.5, 0.7, 0.88)
_CORE_SHARE = 0.7
_ONE_KIND_SHARE = 0.6  # a story is mostly one run of like paragraphs


def first_pass(boxes: list[Box], blocks: list[Box]) -> list[Row]:
    page = boxes[0]
    page_prose = page.total_prose + 1
    prose_level = bisect((0.3, 0.55, 0.75), page.total_prose / page.total_chars)
    # Cards are the content if there is little else to read.
    outside_level = bisect((400, 2000), sum(block.total_prose for block in blocks if not block.cards_chars))
    copies = Counter([block.text for block in blocks])
    kinds = [_kind(block) for block in blocks]
    alike = Counter(kinds)
    title = next((number for number, block in enumerate(blocks) if block.tag == "h1"), None)
    groups = {group: _describe_group(group, page_prose, prose_level) for group in {block.group for block in blocks}}
    rows: list[Row] = []
    seen = set()
    prose_before = 0
    for number, block in enumerate(blocks):
        text = block.text
        chars = len(text)
        ending = 3 if text.endswith("...") else _ENDINGS.get(text[-1], 0)
        row = (
            _TAGS.get(block.tag, 0),
            bisect(_LENGTHS, chars / (block.items or 1)) * 4 + bisect(_LINK_SHARES, block.link_chars / chars),
            ending * 3 + bisect(_ROUGH_LENGTHS, chars),
            (copies[text] > 1) + (text in seen),
            bisect((2, 4, 9, 20), alike[kinds[number]]) * 4 + prose_level,
            bisect(_PLACES, prose_before / page_prose),
            0 if title is None else 1 + bisect((0, 4, 15, 60), number - title),
            bisect(_CARD_SHARES, block.cards_chars / page.total_chars) * 3 + outside_level,
        )
        rows.append(row + groups[block.group])
        seen.add(text)
        if chars - block.link_chars >= PROSE_CHARS * (block.items or 1):
            prose_before += chars - block.link_chars
    return rows


def _kind(block: Box) -> tuple[str, str, str]:
    """The paragraphs of one article, the posts of a thread and the cards of a list are each of one kind."""
    return block.tag, block.classes, block.parent.classes


def _describe_group(group: Box, page_prose: int, prose_level: int) -> Row:
    outer = group.group
    return (
        bisect(_GROUP_LINK_SHARES, group.total_link_chars / group.total_chars) * 4 + prose_level,
        bisect(_BLOCK_LENGTHS, group.total_chars / group.total_blocks),
        bisect(_PROSE_SHARES, group.total_prose / page_prose),
        bisect(_GROUP_LINK_SHARES, outer.total_link_chars / outer.total_chars),
        bisect(_BLOCK_LENGTHS, outer.total_chars / outer.total_blocks),
    )


def second_pass(boxes: list[Box], blocks: list[Box], page_type: PageType) -> list[Row]:
    """Each block has the `probability` that the first pass gave it."""
    expected_by_kind = _add_up_expected(boxes, blocks)
    expected = boxes[0].total_expected + 1
    core = _core(boxes)
    distances = _distances(boxes, core)
    purity = bisect((0.6, 0.82), core.total_expected / core.total_chars)
    content_level = bisect((800, 2500, 7000), expected)
    form = (page_type is PageType.ARTICLE) * 2 + (max(expected_by_kind.values()) > expected * _ONE_KIND_SHARE)
    levels = [0, *(bisect(_PROBABILITIES, block.probability) for block in blocks), 0]
    rows: list[Row] = []
    expected_before = 0.0
    for number, block in enumerate(blocks):
        chars = len(block.text)
        length = bisect(_ROUGH_LENGTHS, chars)
        group = block.group
        outer = group.group
        kind_level = bisect((0.005, 0.02, 0.06, 0.2, 0.5), expected_by_kind[_kind(block)] / expected)
        row = (
            levels[number] * 3 + length,
            levels[number + 2] * 2 + (block.tag[0] == "h"),
            bisect(_PROBABILITIES, group.total_expected / group.total_chars),
            bisect(_PROBABILITIES, outer.total_expected / outer.total_chars),
            distances[block] * 3 + purity,
            bisect((0.01, 0.1, 0.8, 0.93, 0.985), expected_before / expected) * 3 + length,
            kind_level * 2 + (length > 1),
            content_level * 6 + levels[number + 1],
            _role(block, distances[block]) * 4 + form,
            kind_level * 4 + form,
        )
        rows.append(row)
        expected_before += chars * block.probability
    return rows


def _role(block: Box, distance: int) -> int:
    """A link, a heading, a list, a paragraph or other text, inside the core or outside it."""
    is_link = block.link_chars > len(block.text) * 0.6
    role = 0 if is_link else _ROLES.get(block.tag, 4)
    return role * 2 + (distance > 3)


def _add_up_expected(boxes: list[Box], blocks: list[Box]) -> dict[tuple[str, str, str], float]:
    by_kind: dict[tuple[str, str, str], float] = defaultdict(float)
    for box in boxes:
        box.total_expected = len(box.text) * box.probability
    for block in blocks:
        by_kind[_kind(block)] += block.total_expected
    for box in boxes[:0:-1]:
        box.parent.total_expected += box.total_expected
    return by_kind


def _core(boxes: list[Box]) -> Box:
    """The innermost box of several blocks that holds most of the expected content."""
    most = boxes[0].total_expected * _CORE_SHARE
    return next((box for box in reversed(boxes) if box.total_expected >= most and box.total_blocks > 1), boxes[0])


def _distances(boxes: list[Box], core: Box) -> dict[Box, int]:
    """0 to 3 inside the core, by how deep; 4 to 7 before it and 8 to 11 after it, by how far out they meet."""
    steps_out = {core: 0}
    box = core
    while box.parent is not box:
        adds_text = box.parent.total_chars > box.total_chars
        steps_out[box.parent] = steps_out[box] + adds_text
        box = box.parent
    distances: dict[Box, int] = {}
    side = 4
    for box in boxes:
        parent = box.parent
        if box is core:
            distances[box] = 0
            side = 8
        elif box in steps_out:
            distances[box] = 4 + min(max(steps_out[box] - 1, 0), 3)
        elif parent in steps_out and parent is not core:
            distances[box] = side + min(max(steps_out[parent] - 1, 0), 3)
        elif distances[parent] < 3 and box.total_blocks > 1 and box.total_blocks < parent.total_blocks:
            distances[box] = distances[parent] + 1
        else:
            distances[box] = distances[parent]
    return distances
