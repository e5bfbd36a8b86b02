"""The originals of one partition's domains.

Only originals are in it, and a page leaves it before it is compared again. So no page is its own duplicate, and no two
point at each other. A pointer is never taken from its holder, which bounds both the rows and the reads of a page.
"""

from collections.abc import Iterator
from hashlib import blake2b

import msgspec

from crawlstream.agents.policies.duplicates.fingerprint import Content, Fingerprint
from crawlstream.agents.policies.duplicates.similarity import Sketch, alike, hashes, own_numbers, sketch_of
from crawlstream.schemas.codec import Codec
from crawlstream.streams.staged import StagedTable

_MOST_PIECES, _MOST_LINKS = 256, 512
_ANCHORS_TRIED, _ANCHORS_TAKEN, _LEAST_ANCHOR_BYTES = 12, 3, 12
_MOST_CANDIDATES = 4
_WITNESSES = b"0", b"1", b"2", b"3"
_PAGE, _POINTER = b"dp", b"dk"
TAG_BYTES = 12


class Original(msgspec.Struct, array_like=True, gc=False):
    url: str
    digest: bytes
    tags: list[bytes]  # of its pointers, which go when it does
    sketch: Sketch | None


ORIGINAL: Codec[Original] = Codec(Original)
POINTER: Codec[bytes] = Codec(bytes)  # a page's id: the hash of its URL, as in its `seen` key


def tag(place: str, kind: bytes, value: bytes) -> bytes:
    """Names something that a page can be found by."""
    return blake2b(place.encode() + b"\0" + kind + value, digest_size=TAG_BYTES).digest()


def page_key(job_id: bytes, page: bytes) -> bytes:
    return job_id + _PAGE + page


def pointer_key(job_id: bytes, tag: bytes) -> bytes:
    return job_id + _POINTER + tag


class DuplicateIndex:
    """One job's part of it."""

    def __init__(self, seen: StagedTable, job_id: bytes) -> None:
        self._seen, self._job_id = seen, job_id

    def find_or_add(self, domain: str, page: bytes, url: str, mark: Fingerprint) -> str | None:
        key, content = page_key(self._job_id, page), mark.content
        if row := self._seen.get(key):
            last = ORIGINAL.from_row(row)
            if last.digest == mark.digest and (last.sketch or not content):
                return None
            self.remove(page)
        tags = [tag(domain, b"x", mark.digest)]
        if holder := self._holder(tags[0]):
            return self._original(holder).url
        sketch = None
        if content:
            host = url.split("/", 3)[2]
            if found := self._near(domain, host, url, content, tags):
                return found
            tags += self._free_witness(host)
            sketch = sketch_of(content, _MOST_PIECES, _MOST_LINKS)
        self._seen.put(key, ORIGINAL.to_row(Original(url, mark.digest, tags, sketch)))
        pointer = POINTER.to_row(page)
        for each in tags:
            self._seen.put(pointer_key(self._job_id, each), pointer)
        return None

    def remove(self, page: bytes) -> None:
        if row := self._seen.get(key := page_key(self._job_id, page)):
            self._seen.delete(key)
            for each in ORIGINAL.from_row(row).tags:
                self._seen.delete(pointer_key(self._job_id, each))

    def _near(self, domain: str, host: str, url: str, content: Content, tags: list[bytes]) -> str | None:
        """If there is none, adds to `tags` those by which this page is to be found."""
        name = tag(domain, b"n", content.name)
        if (first := self._holder(name)) is None:
            tags.append(name)
            return None
        namesake = self._original(first)
        assert namesake.sketch
        if alike(content, domain, namesake.sketch, own_numbers(url, namesake.url), self._witnesses(host, first)):
            return namesake.url

        # Many pages have this name. Each is found by the lowest hashes among the pieces that the first one lacks.
        pieces = content.pieces.below(namesake.sketch.piece_limit).items
        own = sorted(pieces.keys() - hashes(namesake.sketch.pieces))
        anchors = [piece for piece in own if len(pieces[piece]) >= _LEAST_ANCHOR_BYTES][:_ANCHORS_TRIED]
        free, votes = [], dict[bytes, int]()
        for anchor in anchors:
            each = tag(domain, b"a", content.name + anchor.to_bytes(4))
            if holder := self._holder(each):
                votes[holder] = votes.get(holder, 0) + 1
            else:
                free.append(each)
        # Of equals the later goes first, as the earlier took what a template left free.
        for holder in sorted(votes, key=votes.__getitem__)[::-1][:_MOST_CANDIDATES]:
            candidate = self._original(holder)
            assert candidate.sketch
            numbers = own_numbers(url, candidate.url)
            if alike(content, domain, candidate.sketch, numbers, self._witnesses(host, holder, first)):
                return candidate.url
        tags += free[:_ANCHORS_TAKEN]
        return None

    def _witnesses(self, host: str, candidate: bytes, *more: bytes) -> Iterator[Sketch]:
        """The host's first originals, which show what its template is."""
        for page in dict.fromkeys([*more, *(self._holder(tag(host, b"w", slot)) for slot in _WITNESSES)]):
            if page and page != candidate and (sketch := self._original(page).sketch):
                yield sketch

    def _free_witness(self, host: str) -> list[bytes]:
        if self._holder(tag(host, b"w", _WITNESSES[-1])):
            return []
        return [next(each for slot in _WITNESSES if not self._holder(each := tag(host, b"w", slot)))]

    def _holder(self, tag: bytes) -> bytes | None:
        row = self._seen.get(pointer_key(self._job_id, tag))
        return row and POINTER.from_row(row)

    def _original(self, page: bytes) -> Original:
        row = self._seen.get(page_key(self._job_id, page))
        assert row is not None, "a pointer is written and deleted with its page"
        return ORIGINAL.from_row(row)


def forget_original(seen: StagedTable, job_id: bytes, url_key: bytes) -> None:
    """Takes the page with this key in `seen` out of the index, if it is there."""
    DuplicateIndex(seen, job_id).remove(url_key.removeprefix(job_id))
