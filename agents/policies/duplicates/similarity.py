"""Decides whether two pages with the same title and headings are near duplicates.

They are if the text that they share, not counting boilerplate, outweighs the text that changed. In doubt they are not,
because a page that is wrongly taken for a duplicate may not have its links followed. All sizes are bytes of text.
"""

import math
import re
import struct
from collections.abc import Collection, Iterable
from itertools import takewhile

import msgspec

from crawlstream.agents.policies.duplicates.fingerprint import MIN_TEXT_BYTES, Features
from crawlstream.agents.policies.duplicates.markup import is_external

# The terms of the formula in _shared_bytes_needed.
_STRICT_TOLERANCE = 4.0
_LENIENT_TOLERANCE = 10.0
_BASE_ROOT = 8

_BYTES_PER_CHANGED_LINK = 16
_MAX_CHANGED_LINKS = 4
_BANNER_WEIGHT = 0.25  # of a change above all shared text; content would come after the navigation
_MIN_TELLING_BYTES = 12  # a shorter shingle may be shared by chance
_MIN_BYTES_WITH_SCRIPTS = 256
_MIN_DISTINCT_TITLES = 3
_NUMBER = re.compile(rb"\d+")


class Sketch(msgspec.Struct, array_like=True, gc=False):
    """What is stored of a page's `Features`: smaller samples of its shingles and links, with only their hashes."""

    title_hash: bytes
    text_checksum: int
    shingles: bytes  # packed hashes, in the order of the page
    shingle_limit: int
    shingle_bytes: int  # the size of the text of those shingles
    links: bytes  # packed hashes
    link_limit: int


def sketch_of(features: Features, max_shingles: int, max_links: int) -> Sketch:
    shingles = features.shingles.at_most(max_shingles)
    links = features.links.at_most(max_links)
    return Sketch(
        title_hash=features.title_hash,
        text_checksum=features.text_checksum,
        shingles=_pack_hashes(shingles.items),
        shingle_limit=shingles.limit,
        shingle_bytes=_total_bytes(shingles.items.values()),
        links=_pack_hashes(links.items),
        link_limit=links.limit,
    )


def is_near_duplicate(
    features: Features, url: str, domain: str, earlier: Sketch, earlier_url: str, other_pages: Iterable[Sketch] = ()
) -> bool:
    """Whether the page at `url` is a near duplicate of an earlier one that has the same title hash.

    `other_pages` are different pages of the same site. Text that is also on one of them is boilerplate. They are
    iterated only once the cheap tests have passed, so the caller can read them lazily.
    """
    if features.shingles.limit < earlier.shingle_limit or features.links.limit < earlier.link_limit:
        return False  # the new page is far larger
    shingles = features.shingles.below(earlier.shingle_limit).items
    earlier_hashes = unpack_hashes(earlier.shingles)
    shared = shingles.keys() & earlier_hashes
    shared_bytes = _total_bytes(map(shingles.__getitem__, shared))

    changed_bytes = 0.0
    if features.text_checksum != earlier.text_checksum:
        added = _weigh_change(shingles, _total_bytes(shingles.values()) - shared_bytes, shared, shingles)
        removed = _weigh_change(earlier_hashes, earlier.shingle_bytes - shared_bytes, shared, shingles)
        changed_bytes = max(added, removed)
    if shared_bytes < _shared_bytes_needed(changed_bytes, _LENIENT_TOLERANCE):
        return False
    changed_links = _count_changed_links(features, domain, earlier)
    if changed_links > _MAX_CHANGED_LINKS:
        return False
    if changed_bytes and _change_repeats_url_number(url, earlier_url, shingles, shared):
        return False

    # The pages are alike, but perhaps only in their boilerplate.
    boilerplate = features.boilerplate()
    content = shared - boilerplate.shingles
    other_titles = set()
    for other in other_pages:
        content = _not_on_page(content, other)
        other_titles.add(other.title_hash)
    content_bytes = _total_bytes(map(shingles.__getitem__, content))
    if boilerplate.has_scripts and content_bytes < _MIN_BYTES_WITH_SCRIPTS:
        return False  # with so little text, what the page shows may come from its scripts

    # On a site that gives each page a title of its own, an equal title is strong evidence.
    titles_are_distinct = len(other_titles) >= _MIN_DISTINCT_TITLES and features.title_hash not in other_titles
    tolerance = _LENIENT_TOLERANCE if titles_are_distinct else _STRICT_TOLERANCE
    return content_bytes >= _shared_bytes_needed(changed_bytes + _BYTES_PER_CHANGED_LINK * changed_links, tolerance)


def _shared_bytes_needed(changed_bytes: float, tolerance: float) -> float:
    """How much shared text outweighs a change.

    It grows with the square of the change, so that a lot of unrecognised boilerplate excuses only a small change.
    """
    if not changed_bytes:
        return MIN_TEXT_BYTES
    return (changed_bytes / tolerance + _BASE_ROOT) ** 2


def _weigh_change(page: Collection[int], unshared_bytes: int, shared: set[int], shingles: dict[int, bytes]) -> float:
    """The size of the text that only one of the two pages has, with a discount for any banner at its top.

    `page` is that page's hashes in order. `shingles` gives the text of the shared ones.
    """
    unshared = len(page) - len(shared)
    if not unshared:
        return 0.0
    top = takewhile(lambda shingle: shingle not in shared or len(shingles[shingle]) < _MIN_TELLING_BYTES, page)
    banner = set(top) - shared
    return unshared_bytes * (1 - (1 - _BANNER_WEIGHT) * len(banner) / unshared)


def _change_repeats_url_number(url: str, earlier_url: str, shingles: dict[int, bytes], shared: set[int]) -> bool:
    """Whether the change amid the shared text has a number that only this URL has, as `Item 17` does for `?id=17`."""
    numbers = _numbers_in_target(url) - _numbers_in_target(earlier_url)
    if not numbers:
        return False
    hashes = list(shingles)
    shared_at = [index for index, shingle in enumerate(hashes) if shingle in shared]
    amid_shared = hashes[shared_at[0] : shared_at[-1]]
    changed_text = b" ".join([shingles[shingle] for shingle in amid_shared if shingle not in shared])
    return not numbers.isdisjoint(_NUMBER.findall(changed_text))


def _numbers_in_target(url: str) -> set[bytes]:
    path_and_query = url.split("/", 3)[3]
    return set(_NUMBER.findall(path_and_query.encode()))


def _count_changed_links(features: Features, domain: str, earlier: Sketch) -> float:
    """How many links were added or removed, whichever is more. Infinite if the links alone tell the pages apart."""
    links = features.links.below(earlier.link_limit).items
    earlier_links = set(unpack_hashes(earlier.links))
    added = links.keys() - earlier_links
    # A banner's link changes with its words. If the same words lead elsewhere in the site, this is another list.
    same_text = features.text_checksum == earlier.text_checksum
    if same_text and not all(is_external(links[link], domain) for link in added):
        return math.inf
    kept = len(links) - len(added)
    return max(len(added), len(earlier_links) - kept)


def _not_on_page(shingles: set[int], other: Sketch) -> set[int]:
    """Those of the shingles that another page does not seem to have."""
    remaining = shingles.difference(unpack_hashes(other.shingles))
    if other.shingle_limit <= max(remaining, default=-1):
        # The sketch says nothing of hashes from its limit up. If it has most of the lower ones, assume it has those.
        surely_absent = {shingle for shingle in remaining if shingle < other.shingle_limit}
        surely_present = len(shingles) - len(remaining)
        if len(surely_absent) < surely_present:
            return surely_absent
    return remaining


def _total_bytes(shingles: Iterable[bytes]) -> int:
    return len(b"".join(shingles))


def _pack_hashes(hashes: Collection[int]) -> bytes:
    return struct.pack(f"<{len(hashes)}I", *hashes)


def unpack_hashes(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)
