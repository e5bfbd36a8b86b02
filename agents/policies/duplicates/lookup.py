"""The keys by which a page finds earlier pages like it, in the `seen` table and in Redis. They are stored."""

from hashlib import blake2b
from typing import Final

# The kinds of lookup key.
BY_DIGEST: Final = b"x"
BY_SHINGLE: Final = b"a"  # with the title hash
BY_TITLE: Final = b"n"
BY_SAMPLE_SLOT: Final = b"w"

_LOOKUP_KEY_BYTES = 12


def lookup_key(scope: str, kind: bytes, value: bytes) -> bytes:
    """`scope` is the domain or host within which the key finds pages, or "" for a whole job."""
    return blake2b(scope.encode() + b"\0" + kind + value, digest_size=_LOOKUP_KEY_BYTES).digest()
