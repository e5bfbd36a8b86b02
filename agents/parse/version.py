"""Tells one version of the code that reads pages from another."""

from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("turbohtml", "pypdfium2", "mammoth", "semantic-text-splitter", "dateparser")


@cache
def reader_digest() -> bytes:
    """A hash of this folder and of its libraries' versions. Unlike a number, it cannot be forgotten in a release."""
    digest = blake2b(" ".join(map(version, _LIBRARIES)).encode())
    for path in sorted(Path(__file__).parent.rglob("*")):
        if path.suffix in (".py", ".json"):
            digest.update(path.read_bytes())
    return digest.digest()
