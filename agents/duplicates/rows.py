"""The index's rows in the `seen` table. Each original has one of its own, and pointers lead to that."""

from hashlib import blake2b

import msgspec

from crawlstream.agents.duplicates.likeness import Sketch
from crawlstream.schemas.codec import Codec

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
