"""On a forum's thread, keeps the body of every post, and leaves out signatures and the statistics of its author."""

import re
from collections import Counter, defaultdict
from functools import lru_cache

from crawlstream.agents.parse.content import hints
from crawlstream.agents.parse.content.boxes import Box

_BODY_NAME = re.compile(r"(?i)(?<!\S)(?:post|message|comment|reply|answer)[-_]*(?:body|content|text|message)(?!\S)")
_SIGNATURE_NAME = re.compile(r"(?i)signature(?!\S)")
_MAY_BE_BODY = hints.mask("content message")
_AUTHOR = hints.BIT["author"]
_UNSEEN = hints.mask("hidden unseen")
_NOT_IN_BODY = _UNSEEN | hints.mask("advert share action popup")
_OTHER_PAGES = hints.mask("sidebar related review testimonial slider")
_MIN_POSTS = 2
_OPENING_CHARS = 1500  # more prose than this outside the posts is an article, and they are its comments or teasers


def adjust_for_thread(boxes: list[Box], blocks: list[Box], kept: set[Box]) -> None:
    """Changes `kept`, unless the page is no thread."""
    bodies = _bodies(boxes)
    if len(bodies) < _MIN_POSTS:
        return
    posts = _posts(bodies)
    post_of = _containers(boxes, posts)
    are_messages = all(_body_name(body.classes).lower().startswith("message") for body in bodies)
    other_prose = sum(block.total_prose for block in kept if block not in post_of)
    if other_prose > _OPENING_CHARS and not are_messages:
        return
    body_of = _containers(boxes, bodies)
    about_author: dict[Box, list[Box]] = defaultdict(list)
    for block in blocks:
        if block in post_of and block not in body_of and _hints_within(block, post_of[block]) & _AUTHOR:
            about_author[post_of[block]].append(block)
    signatures = _containers(boxes, {box for box in post_of if box.hints & _AUTHOR and _is_signature(box)})
    for block in blocks:
        if block in signatures:
            kept.discard(block)
        elif block in body_of and not _hints_within(block, body_of[block]) & _NOT_IN_BODY:
            kept.add(block)
    for details in about_author.values():
        names = [block for block in details if len(block.text) > 1]  # one letter stands in for a picture
        kept.difference_update(block for block in details if block not in names[:1])


def _bodies(boxes: list[Box]) -> set[Box]:
    """The innermost boxes that are named as the body of a post, if several have the same name."""
    named = [box for box in boxes if box.hints & _MAY_BE_BODY and _body_name(box.classes)]
    named = [box for box in named if box.total_chars and not box.context & (_OTHER_PAGES | _UNSEEN)]
    if len(named) < _MIN_POSTS:
        return set()
    counts = Counter(_body_name(box.classes) for box in named)
    repeated = {box for box in named if counts[_body_name(box.classes)] >= _MIN_POSTS}
    return repeated - set(_bodies_inside(repeated))


@lru_cache(maxsize=2048)
def _body_name(classes: str) -> str:
    match = _BODY_NAME.search(classes)
    return match[0] if match else ""


def _bodies_inside(bodies: set[Box]) -> dict[Box, int]:
    """For each box around a body, whether it holds one, or two and more."""
    counts: dict[Box, int] = defaultdict(int)
    for body in bodies:
        box = body
        while box.parent is not box and counts.get(box.parent, 0) < 2:
            box = box.parent
            counts[box] += 1
    return counts


def _posts(bodies: set[Box]) -> set[Box]:
    """A post is the outermost box that holds one body alone."""
    counts = _bodies_inside(bodies)
    posts = set()
    for body in bodies:
        box = body
        while counts[box.parent] == 1:
            box = box.parent
        posts.add(box)
    return posts


def _containers(boxes: list[Box], containers: set[Box]) -> dict[Box, Box]:
    """The one of `containers` that each box is, or is in."""
    found: dict[Box, Box] = {}
    for box in boxes:
        if box in containers:
            found[box] = box
        elif box.parent in found:
            found[box] = found[box.parent]
    return found


def _hints_within(block: Box, container: Box) -> int:
    found = 0
    while block is not container:
        found |= block.hints
        block = block.parent
    return found


def _is_signature(box: Box) -> bool:
    return _SIGNATURE_NAME.search(box.classes) is not None
