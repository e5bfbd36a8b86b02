"""A processor's state, as its function sees it."""

from collections.abc import Iterator, MutableMapping
from typing import Any

import orjson

from crawlstream.processors.call import Call
from crawlstream.processors.definition import Duration, seconds_of
from crawlstream.processors.table import StateRow

# These would be written as text or objects, and so come back as something else.
_ONLY_JSON = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS


class State(MutableMapping[str, Any]):
    """A dict from text to JSON values, which belongs to the record's partition. It is `context.state`.

    As in any dict, a list or dict that it holds can be changed in place. Iteration is in the order of the keys.
    """

    def __init__(self, call: Call, ttl: float | None) -> None:
        self._call = call
        self._ttl = ttl
        self._containers: dict[bytes, tuple[Any, StateRow]] = {}  # those that the function has, and may change

    def __getitem__(self, key: str) -> Any:
        encoded = _encode_key(key)
        if encoded in self._containers:
            return self._containers[encoded][0]
        row = self._call.get_row(encoded)
        if row is None:
            raise KeyError(key)
        value = orjson.loads(row.value)
        self._remember(encoded, value, row)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        self.set(key, value, ttl=self._ttl)

    def __delitem__(self, key: str) -> None:
        encoded = _encode_key(key)
        if self._call.get_row(encoded) is None:
            raise KeyError(key)
        self._call.put_row(encoded, None)
        self._containers.pop(encoded, None)

    def __iter__(self) -> Iterator[str]:
        return (key.decode() for key in self._call.keys(b""))

    def __len__(self) -> int:
        return len(self._call.keys(b""))

    def set(self, key: str, value: Any, *, ttl: Duration | None) -> None:
        """Stores a value with a ttl of its own, in place of the processor's. With None it is kept for ever."""
        encoded = _encode_key(key)
        milliseconds = 0 if ttl is None else round(seconds_of("ttl", ttl) * 1000)
        row = StateRow(_encode_value(encoded, value), milliseconds)
        self._call.put_row(encoded, row)
        self._containers.pop(encoded, None)
        self._remember(encoded, value, row)

    def scan(self, prefix: str) -> Iterator[tuple[str, Any]]:
        """The keys that start with `prefix`, in order, with their values. Keys may be written or deleted meanwhile."""
        for encoded in self._call.keys(_encode_key(prefix)):
            key = encoded.decode()
            if key in self:
                yield key, self[key]

    def clear(self) -> None:
        for key in self:  # the inherited method would list the keys again for each one
            del self[key]

    def _remember(self, key: bytes, value: Any, row: StateRow) -> None:
        if isinstance(value, list | dict):
            self._containers[key] = value, row

    def _write_back(self) -> None:
        """Writes what the function has changed in place. `ProcessorTask` calls this when the function returns."""
        for key, (value, row) in self._containers.items():
            encoded = _encode_value(key, value)
            if encoded != row.value:
                self._call.put_row(key, StateRow(encoded, row.ttl))


def _encode_key(key: str) -> bytes:
    if not isinstance(key, str):
        raise TypeError(f"A key of the state must be a str, not {type(key).__name__}")
    return key.encode()


def _encode_value(key: bytes, value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=_ONLY_JSON)
    except TypeError as error:
        raise TypeError(f"The state holds only JSON values, and that of {key.decode()!r} is none: {error}") from None
