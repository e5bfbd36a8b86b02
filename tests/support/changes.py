"""What must hold of any job's change feed, checked as a user's own consumer would."""

import json

from tests.support.topics import validator

_OF_A_CHANGE_ALONE = ("change", "reason", "previous_fields", "diff", "chunks_added", "chunks_removed")


def compact(records):
    """The values that compaction leaves of (key, value) pairs, by URL."""
    latest = dict(records)
    return {key.decode().partition("/")[2]: json.loads(value) for key, value in latest.items() if value is not None}


def check_replay(changes, documents):
    """Each URL's changes are in order, and give exactly its document. So do the chunks that are added and removed."""
    assert len({change["id"] for change in changes}) == len(changes)
    replayed = {}
    index = {}
    for change in changes:
        url = change["url"]
        assert (url in replayed) == (change["change"] != "created"), change
        held = replayed.pop(url, {})
        assert change["previous_fields"] == held.get("fields") or "previous_fields" in change["truncated"]
        if change["change"] != "deleted":
            replayed[url] = {name: value for name, value in change.items() if name not in _OF_A_CHANGE_ALONE}
        for chunk_id in change["chunks_removed"]:
            del index[chunk_id]
        for chunk in change["chunks_added"]:
            assert index.setdefault(chunk["id"], chunk) is chunk
    assert replayed.keys() == documents.keys()
    for url, document in documents.items():
        cut = [name for name in replayed[url]["truncated"] or () if name not in _OF_A_CHANGE_ALONE]
        assert replayed[url] | {"truncated": cut or None, "chunks": document["chunks"]} == document
    assert index == {chunk["id"]: chunk for document in documents.values() for chunk in document["chunks"]}
    for topic, records in ("changes", changes), ("documents", list(documents.values())):
        for record in records[-3:]:
            validator(topic).validate(record)
