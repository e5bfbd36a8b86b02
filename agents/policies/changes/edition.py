"""An edition is what one visit read of a tracked page. This decides whether it replaces the one that is held."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from crawlstream.agents.policies.changes.compare import Version, has_changed
from crawlstream.schemas.record_size import dumps

RULES_CHANGED = "rules_changed"
UPGRADED = "upgraded"
BASIS_PART_BYTES = 4


class Edition(msgspec.Struct, array_like=True, frozen=True):
    """Enough of a document to tell a change, and to say what changed. The table of documents stores it."""

    title: str | None
    markdown: str | None
    fields: bytes | None  # JSON
    context: bytes  # `Document.context`
    chunk_size: int | None
    chunk_ids: tuple[str, ...] = ()  # of the chunks that were written

    @classmethod
    def of(cls, content: Mapping[str, Any], context: bytes, chunk_size: int | None) -> "Edition":
        """`content` has a document's fields by name."""
        # Through JSON, so that the text is just what a reader of the topics gets.
        text = msgspec.json.decode(dumps({name: content[name] for name in ("title", "markdown", "fields")}))
        fields = None if text["fields"] is None else msgspec.json.encode(text["fields"])
        return cls(text["title"], text["markdown"], fields, context, chunk_size)

    def digest(self) -> bytes:
        return blake2b(msgspec.msgpack.encode(replace(self, context=b"")), digest_size=16).digest()


def is_update(held: Edition, new: Edition, *, only_fields: bool) -> bool:
    if held.chunk_size != new.chunk_size or _in_order(held.fields) != _in_order(new.fields):
        return True
    if only_fields or (held.title, held.markdown) == (new.title, new.markdown):
        return False
    return has_changed(_version(held), _version(new))


def own_cause(held_basis: bytes, basis: bytes, *, same_body: bool) -> str | None:
    """The `reason` of an update that may be our doing, and not the site's. See `Job.basis`."""
    if held_basis[:BASIS_PART_BYTES] != basis[:BASIS_PART_BYTES]:
        return UPGRADED
    if held_basis != basis or same_body:  # with the same body, only a plugin can have read it otherwise
        return RULES_CHANGED
    return None


def _version(edition: Edition) -> Version:
    return Version(edition.title, edition.markdown or "", edition.context)


def _in_order(fields: bytes | None) -> bytes | None:
    """An API may write an object's keys in any order."""
    return fields and msgspec.json.encode(msgspec.json.decode(fields), order="sorted")
