"""Whether two pages of the same name are one page. In doubt they are not: a wrong merge can cost a page's links."""

import math
import re
import struct
from collections.abc import Collection, Iterable
from itertools import takewhile

import msgspec

from crawlstream.agents.policies.duplicates.fingerprint import LEAST_TEXT_BYTES, Content
from crawlstream.agents.policies.duplicates.markup import leads_away

# In bytes of text. What may differ grows with the root of what is shared, so an unknown template buys little.
_STRICT, _TRUSTING = 4.0, 10.0
_ROOT_FOR_ANY_CHANGE = 8
_LINK = 16
_TOP = 0.25  # what stands above all shared text is a banner, where content would follow the navigation
_SCRAP = 12  # a shorter piece may be shared by chance
_MOST_LINKS = 4
_SHELL_BYTES = 256
_NAMES_TO_TRUST = 3
_NUMBER = re.compile(rb"\d+")


class Sketch(msgspec.Struct, array_like=True, gc=False):
    """What is kept of a page's content: the bottom-k samples of its pieces and links."""

    name: bytes
    checksum: int
    pieces: bytes
    piece_limit: int
    size: int  # of those pieces
    links: bytes
    link_limit: int


def sketch_of(content: Content, most_pieces: int, most_links: int) -> Sketch:
    pieces, links = content.pieces.at_most(most_pieces), content.links.at_most(most_links)
    size, packed = _size(pieces.items.values()), _pack(pieces.items)
    return Sketch(content.name, content.checksum, packed, pieces.limit, size, _pack(links.items), links.limit)


def hashes(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)


def own_numbers(url: str, other: str) -> set[bytes]:
    """Those that only the first has in its path and query."""
    first, second = (set(_NUMBER.findall(each.split("/", 3)[3].encode())) for each in (url, other))
    return first - second


def alike(content: Content, domain: str, earlier: Sketch, numbers: set[bytes], others: Iterable[Sketch] = ()) -> bool:
    """`others` are different pages of the site: what they also hold is its template. They are read only if needed."""
    if content.pieces.limit < earlier.piece_limit or content.links.limit < earlier.link_limit:
        return False  # it is far larger
    pieces, theirs = content.pieces.below(earlier.piece_limit).items, hashes(earlier.pieces)
    shared = pieces.keys() & theirs
    size, change = _size(map(pieces.__getitem__, shared)), 0.0
    if content.checksum != earlier.checksum:
        mine = _changed(pieces, _size(pieces.values()) - size, shared, pieces)
        change = max(mine, _changed(theirs, earlier.size - size, shared, pieces))
    if size < _needed(change, _TRUSTING) or (links := _changed_links(content, domain, earlier)) > _MOST_LINKS:
        return False
    if numbers and change and _is_about(numbers, pieces, shared):
        return False

    frame, scripted = content.surroundings()
    own, names = shared - frame, set()
    for other in others:
        own = _without_template(own, other)
        names.add(other.name)
    # Where a site names each page differently, the same name says much.
    allowance = _TRUSTING if len(names) >= _NAMES_TO_TRUST and content.name not in names else _STRICT
    size = _size(map(pieces.__getitem__, own))
    # With very little text, what a page shows may come from its scripts.
    return size >= _needed(change + _LINK * links, allowance) and (size >= _SHELL_BYTES or not scripted)


def _needed(change: float, allowance: float) -> float:
    """How much shared text outweighs it."""
    return (change / allowance + _ROOT_FOR_ANY_CHANGE) ** 2 if change else LEAST_TEXT_BYTES


def _changed(page: Collection[int], size: int, shared: set[int], pieces: dict[int, bytes]) -> float:
    """`size` is that of the page's pieces which are not shared."""
    if not (count := len(page) - len(shared)):
        return 0.0
    on_top = set(takewhile(lambda key: key not in shared or len(pieces[key]) < _SCRAP, page)) - shared
    return size * (1 - (1 - _TOP) * len(on_top) / count)


def _is_about(numbers: set[bytes], pieces: dict[int, bytes], shared: set[int]) -> bool:
    """Whether what changed amid the shared text repeats a number from the URL, as `Item 17` does for `?id=17`."""
    keys = list(pieces)
    places = [place for place, key in enumerate(keys) if key in shared]
    changed = b" ".join([pieces[key] for key in keys[places[0] : places[-1]] if key not in shared])
    return not numbers.isdisjoint(_NUMBER.findall(changed))


def _changed_links(content: Content, domain: str, earlier: Sketch) -> float:
    links, theirs = content.links.below(earlier.link_limit).items, set(hashes(earlier.links))
    new = links.keys() - theirs
    # A banner's link comes with its words. The same words that lead elsewhere in the site are another list.
    if content.checksum == earlier.checksum and not all(leads_away(links[key], domain) for key in new):
        return math.inf
    return max(len(new), len(theirs) - len(links) + len(new))


def _without_template(own: set[int], other: Sketch) -> set[int]:
    rest = own.difference(hashes(other.pieces))
    if other.piece_limit <= max(rest, default=-1):
        # Its sample says nothing of the higher hashes. They are taken to be like most of the lower ones.
        known = {piece for piece in rest if piece < other.piece_limit}
        if len(known) < len(own) - len(rest):
            return known
    return rest


def _size(pieces: Iterable[bytes]) -> int:
    return len(b"".join(pieces))


def _pack(keys: Collection[int]) -> bytes:
    return struct.pack(f"<{len(keys)}I", *keys)
