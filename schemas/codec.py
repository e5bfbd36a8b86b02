"""How table rows and internal records are stored: the format version, then MessagePack."""

from typing import Any, Generic, TypeVar

import msgspec

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.version import FORMAT

T = TypeVar("T")

encode = msgspec.msgpack.Encoder().encode
_VERSION = bytes([FORMAT])
# 0xC1 starts neither UTF-8 nor MessagePack, so a stray record is never taken for one of a later format.
_MAGIC = b"\xc1cs"


class UnreadableRecordError(ValueError):
    """A record on an internal topic that crawlstream did not write."""


class FormatError(CrawlstreamError):
    """Stored data that a later release wrote."""

    def __init__(self, what: str, version: object) -> None:
        super().__init__(f"{what} has format {version}, and this release reads format {FORMAT}: upgrade crawlstream")


class Codec(Generic[T]):
    """Encodes and decodes one type, as a table's row or as a record of an internal topic."""

    def __init__(self, kind: type[T] | Any) -> None:
        self._decode = msgspec.msgpack.Decoder(kind).decode

    def to_row(self, value: T) -> bytes:
        return _VERSION + encode(value)

    def from_row(self, row: bytes) -> T:
        if row[0] != FORMAT:
            raise FormatError("Stored data", row[0])
        value: T = self._decode(row[1:])
        return value

    def to_record(self, value: T) -> bytes:
        return _MAGIC + self.to_row(value)

    def from_record(self, record: bytes | None) -> T:
        if not record or not record.startswith(_MAGIC) or record == _MAGIC:
            raise UnreadableRecordError("not a record of crawlstream's")
        try:
            return self.from_row(record[len(_MAGIC) :])
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise UnreadableRecordError(f"a damaged record ({error})") from None


def is_ours(record: bytes | None) -> bool:
    """Whether some release of crawlstream wrote it, readable or not."""
    return record is not None and record.startswith(_MAGIC)


def salvage(record: bytes, kind: type[T]) -> T | None:
    """The fields of an unreadable record that `kind` names, whatever its format version. None if they are lost too."""
    try:
        return msgspec.msgpack.decode(record[len(_MAGIC) + 1 :], type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
