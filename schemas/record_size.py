"""Makes an output record fit its topic. One that did not would fail its transaction on every restart."""

from typing import Any

import orjson

_CUT_ORDER = ("body", "body_base64", "headers", "title", "text", "chunks", "markdown")
_LONGEST_KEPT_HEADER = 1000
_ROOM_FOR_NAMES = 100  # in `truncated`


def dumps(record: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(record)
    except orjson.JSONEncodeError:
        return orjson.dumps(_without_surrogates(record))


def fit_page(page: dict[str, Any], limit: int) -> bytes:
    """The page as JSON of at most `limit` bytes. It cuts the body first and the Markdown last, and notes that."""
    return _fit(page, limit, _CUT_ORDER)


def fit_document(document: dict[str, Any], limit: int) -> bytes:
    """The same for a record of `documents`. Its chunks are cut after its Markdown, since an index needs them all."""
    data = _fit(document, limit, ("markdown", "chunks", "description", "title"))
    if document["chunks"] is not None:
        return data
    document["chunks"] = []
    return dumps(document)


def _fit(page: dict[str, Any], limit: int, cut_order: tuple[str, ...]) -> bytes:
    data = dumps(page)
    if len(data) > limit and page.get("fields"):
        _fit_fields(page, limit)
        data = dumps(page)
    if len(data) <= limit:
        return data
    for field in cut_order:
        while len(data) > limit and page.get(field):
            if field == "headers":
                kept = _short_headers(page[field])
                if kept == page[field]:
                    break
                page[field] = kept
            elif field == "chunks":
                page[field] = _first_chunks(page[field], len(data) - limit)
            else:
                page[field] = _shortened(page[field], len(data) - limit, 4 if field == "body_base64" else 1)
            page["truncated"] = list(dict.fromkeys([*(page["truncated"] or ()), field.removesuffix("_base64")]))
            data = dumps(page)
    return data


def fit_links(record: dict[str, Any], limit: int) -> tuple[bytes, bool]:
    """The record, and whether links were dropped from its end."""
    count = len(record["links"])
    data = dumps(record)
    while len(data) > limit and record["links"]:
        record["links"] = record["links"][: len(record["links"]) * limit // len(data)]
        data = dumps(record)
    return data, len(record["links"]) < count


def _fit_fields(page: dict[str, Any], limit: int) -> None:
    """Drops extracted fields, the largest first, if they alone would not fit. Half a value would be a wrong one."""
    fields = dict(page["fields"])
    page["fields"] = fields
    least = page | dict.fromkeys(_CUT_ORDER) | {"headers": _short_headers(page.get("headers") or {})}
    excess = len(dumps(least)) + _ROOM_FOR_NAMES - limit
    if excess > 0:
        page["truncated"] = list(dict.fromkeys([*(page["truncated"] or ()), "fields"]))
        sizes = [(len(dumps({"": value})), name) for name, value in fields.items()]
        for size, name in sorted(sizes, reverse=True):
            fields[name] = None
            excess -= size - len(b'{"":null}')
            if excess <= 0:
                return
        page["fields"] = None


def _shortened(text: str, excess: int, unit: int) -> str | None:
    size = len(dumps({"": text}))
    keep = max(0, len(text) * (size - excess - 64) // size)
    return text[: keep - keep % unit] or None


def _first_chunks(chunks: list[Any], excess: int) -> list[Any] | None:
    """Whole chunks go, from the end. Half of one would not be the text that its id stands for."""
    kept = list(chunks)
    while kept and excess > 0:
        excess -= len(dumps({"": kept.pop()})) - len(b'{"":}')
    return kept or None


def _short_headers(headers: dict[str, str]) -> dict[str, str]:
    short = [(name, value) for name, value in headers.items() if len(name) + len(value) <= _LONGEST_KEPT_HEADER]
    return dict(short[:50])


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_surrogates(item) for item in value]
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if isinstance(value, str) else value
