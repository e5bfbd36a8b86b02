"""The duplicate index of one partition's domains, in the `seen` table.

An *original* is a page that duplicated no earlier one. It has one row, and a few *pointers*: rows that lead from a
*lookup key* to the page. A lookup key is a hash of something that a duplicate would share, such as the body's digest.

Only originals are in the index, and a page leaves it before it is compared again. So no page is its own duplicate, and
no two name each other. A pointer stays with the first page that took it, which bounds the rows and reads for a page.
"""

from collections.abc import Iterator
from typing import Final

import msgspec

from crawlstream.agents.policies.duplicates.fingerprint import (
    BY_DIGEST,
    BY_SAMPLE_SLOT,
    BY_SHINGLE,
    BY_TITLE,
    Features,
    Fingerprint,
    lookup_key,
)
from crawlstream.agents.policies.duplicates.similarity import Sketch, is_near_duplicate, sketch_of, unpack_hashes
from crawlstream.schemas.codec import Codec
from crawlstream.streams.staged import StagedTable

# The kinds of row. A key is the job's id, one of these, and a page id or a lookup key.
_ORIGINAL: Final = b"dp"
_POINTER: Final = b"dk"

# A host's first originals are its sample pages: text that other pages share with them is boilerplate.
_SAMPLE_SLOTS = (b"0", b"1", b"2", b"3")

_SKETCH_SHINGLES = 256
_SKETCH_LINKS = 512
_SHINGLES_LOOKED_UP = 12
_SHINGLES_INDEXED = 3
_MIN_INDEXED_SHINGLE_BYTES = 12
_MAX_CANDIDATES = 4


class Original(msgspec.Struct, array_like=True, gc=False):
    """The row of a page that later pages may duplicate."""

    url: str
    digest: bytes
    lookup_keys: list[bytes]  # of its pointers, which are deleted with it
    sketch: Sketch | None


_ORIGINAL_ROW: Codec[Original] = Codec(Original)
_POINTER_ROW: Codec[bytes] = Codec(bytes)  # a page id


def forget_original(seen: StagedTable, job_id: bytes, url_key: bytes) -> None:
    """Takes the page with this key in `seen` out of the index, if it is there."""
    DuplicateIndex(seen, job_id).remove(url_key.removeprefix(job_id))


class DuplicateIndex:
    """One job's part of the index. The duplicates stage makes one for each call.

    A page's id is the hash of its URL, as in its `seen` key.
    """

    def __init__(self, seen: StagedTable, job_id: bytes) -> None:
        self._seen = seen
        self._original_prefix = job_id + _ORIGINAL
        self._pointer_prefix = job_id + _POINTER

    def find_or_add(self, domain: str, page_id: bytes, url: str, fingerprint: Fingerprint) -> str | None:
        """The URL of the original that the page duplicates. If there is none, the page is added as an original."""
        digest, features = fingerprint
        row = self._seen.get(self._original_prefix + page_id)
        if row:
            previous = _ORIGINAL_ROW.from_row(row)
            if previous.digest == digest and (previous.sketch or not features):
                return None  # it is already an original, and has not changed
            self.remove(page_id)

        digest_key = lookup_key(domain, BY_DIGEST, digest)
        same_bytes = self._page_at(digest_key)
        if same_bytes:
            return self._original(same_bytes).url

        keys = [digest_key]
        sketch = None
        if features:
            host = url.split("/", 3)[2]
            original_url, free_keys = self._find_near(domain, host, url, features)
            if original_url:
                return original_url
            keys += free_keys
            slot_key = self._free_sample_slot(host)
            if slot_key:
                keys.append(slot_key)
            sketch = sketch_of(features, _SKETCH_SHINGLES, _SKETCH_LINKS)
        self._add(page_id, Original(url, digest, keys, sketch))
        return None

    def remove(self, page_id: bytes) -> None:
        """Takes a page and its pointers out of the index, if it is there."""
        row = self._seen.get(self._original_prefix + page_id)
        if row:
            self._seen.delete(self._original_prefix + page_id)
            for key in _ORIGINAL_ROW.from_row(row).lookup_keys:
                self._seen.delete(self._pointer_prefix + key)

    def _add(self, page_id: bytes, original: Original) -> None:
        self._seen.put(self._original_prefix + page_id, _ORIGINAL_ROW.to_row(original))
        pointer = _POINTER_ROW.to_row(page_id)
        for key in original.lookup_keys:
            self._seen.put(self._pointer_prefix + key, pointer)

    def _find_near(self, domain: str, host: str, url: str, features: Features) -> tuple[str | None, list[bytes]]:
        """Returns the URL of a near duplicate, or else None and the free lookup keys under which to add the page."""
        title_key = lookup_key(domain, BY_TITLE, features.title_hash)
        first_id = self._page_at(title_key)
        if first_id is None:
            return None, [title_key]
        first = self._original(first_id)
        assert first.sketch
        if is_near_duplicate(features, url, domain, first.sketch, first.url, self._sample_pages(host, first_id)):
            return first.url, []

        # Several pages have this title. All but the first are indexed by shingles, and each match is a vote.
        free_keys = []
        votes: dict[bytes, int] = {}
        for shingle in _distinctive_shingles(features, first.sketch):
            key = lookup_key(domain, BY_SHINGLE, features.title_hash + shingle.to_bytes(4))
            page_id = self._page_at(key)
            if page_id:
                votes[page_id] = votes.get(page_id, 0) + 1
            else:
                free_keys.append(key)
        # Of two with equal votes the later goes first, since the earlier may have taken shingles of boilerplate.
        ranked = sorted(votes, key=votes.__getitem__)[::-1]
        for page_id in ranked[:_MAX_CANDIDATES]:
            candidate = self._original(page_id)
            assert candidate.sketch
            other_pages = self._sample_pages(host, page_id, first_id)
            if is_near_duplicate(features, url, domain, candidate.sketch, candidate.url, other_pages):
                return candidate.url, []
        return None, free_keys[:_SHINGLES_INDEXED]

    def _sample_pages(self, host: str, candidate_id: bytes, also: bytes | None = None) -> Iterator[Sketch]:
        """Lazily reads the host's sample pages and the page `also`, leaving out the candidate itself."""
        in_slots = [self._page_at(lookup_key(host, BY_SAMPLE_SLOT, slot)) for slot in _SAMPLE_SLOTS]
        for page_id in dict.fromkeys([also, *in_slots]):
            if page_id and page_id != candidate_id:
                sketch = self._original(page_id).sketch
                if sketch:
                    yield sketch

    def _free_sample_slot(self, host: str) -> bytes | None:
        """The lookup key of the host's first free slot. None once the last is taken, which costs only one read."""
        if self._page_at(lookup_key(host, BY_SAMPLE_SLOT, _SAMPLE_SLOTS[-1])):
            return None
        keys = (lookup_key(host, BY_SAMPLE_SLOT, slot) for slot in _SAMPLE_SLOTS)
        return next(key for key in keys if not self._page_at(key))

    def _page_at(self, key: bytes) -> bytes | None:
        """The id of the original that a lookup key points to, if any."""
        row = self._seen.get(self._pointer_prefix + key)
        return _POINTER_ROW.from_row(row) if row else None

    def _original(self, page_id: bytes) -> Original:
        row = self._seen.get(self._original_prefix + page_id)
        assert row is not None, "a pointer is written and deleted with its page"
        return _ORIGINAL_ROW.from_row(row)


def _distinctive_shingles(features: Features, first_with_title: Sketch) -> list[int]:
    """The page's lowest shingle hashes that the first page with its title lacks. A near duplicate has most of them."""
    shingles = features.shingles.below(first_with_title.shingle_limit).items
    hashes = sorted(shingles.keys() - unpack_hashes(first_with_title.shingles))
    long_enough = [shingle for shingle in hashes if len(shingles[shingle]) >= _MIN_INDEXED_SHINGLE_BYTES]
    return long_enough[:_SHINGLES_LOOKED_UP]
