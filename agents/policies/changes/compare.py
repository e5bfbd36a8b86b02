"""Whether two versions of a document differ in what they say."""

from typing import NamedTuple


class Version(NamedTuple):
    """What one visit found of a document, apart from its fields."""

    title: str | None
    markdown: str
    context: bytes = b""  # `Document.context`


def has_changed(before: Version, after: Version) -> bool:
    """It runs in a worker's thread, with no limit on its time."""
    return (before.title, before.markdown) != (after.title, after.markdown)
