"""Builds the records of `changes` and `documents`, within the size that their topics take."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from crawlstream.agents.policies.changes.diff import unified_diff
from crawlstream.agents.policies.changes.edition import Edition
from crawlstream.schemas.record_size import dumps, fit_document
from crawlstream.schemas.records import ChangeKind

# The fields of a document that come from its page.
CONTENT_FIELDS = ("title", "markdown", "fields", "language", "author", "description", "published_at")
_DROP_ORDER = ("diff", "previous_fields", "chunks_removed")
_ROOM_FOR_NAMES = 200  # of the fields that only a change has


class ChangeRecords(NamedTuple):
    """One change, as the two topics get it."""

    kind: ChangeKind
    reason: str | None
    change: bytes
    document: bytes | None  # None for a tombstone
    chunk_ids: tuple[str, ...] = ()  # of the document


def for_new_edition(
    common: Mapping[str, Any],
    content: Mapping[str, Any],
    held: Edition | None,
    new: Edition,
    reason: str | None,
    room: int,
) -> ChangeRecords:
    """`content` has the CONTENT_FIELDS, `truncated` and `chunks`.

    A document that is too large is cut first, and the change follows from what is left, so that the two agree.
    """
    held_ids = held.chunk_ids if held else ()
    document = {**common, **content}
    encoded = fit_document(document, room - len(orjson.dumps(held_ids)) - _ROOM_FOR_NAMES)
    chunks = document.pop("chunks")
    ids = dict.fromkeys(chunk["id"] for chunk in chunks)
    known = set(held_ids)
    kind: ChangeKind = "updated" if held else "created"
    change = document | {
        "change": kind,
        "reason": reason,
        "previous_fields": _fields_of(held),
        "diff": (held and unified_diff(held.markdown or "", new.markdown or "")) or None,
        "chunks_added": [chunk for chunk in chunks if chunk["id"] not in known],
        "chunks_removed": [chunk_id for chunk_id in held_ids if chunk_id not in ids],
    }
    return ChangeRecords(kind, reason, _fit_change(change, room), encoded, tuple(ids))


def for_deletion(common: Mapping[str, Any], held: Edition, reason: str, room: int) -> ChangeRecords:
    change = {
        **common,
        **dict.fromkeys((*CONTENT_FIELDS, "truncated")),
        "change": "deleted",
        "reason": reason,
        "previous_fields": _fields_of(held),
        "diff": None,
        "chunks_added": [],
        "chunks_removed": held.chunk_ids,
    }
    return ChangeRecords("deleted", reason, _fit_change(change, room), None)


def _fields_of(edition: Edition | None) -> orjson.Fragment | None:
    return orjson.Fragment(edition.fields) if edition and edition.fields else None


def _fit_change(change: dict[str, Any], room: int) -> bytes:
    """The ids go only if the topic's limit was lowered after their document was written."""
    encoded = dumps(change)
    for field in _DROP_ORDER:
        if len(encoded) > room and change[field]:
            change[field] = [] if field == "chunks_removed" else None
            change["truncated"] = [*(change["truncated"] or ()), field]
            encoded = dumps(change)
    return encoded
