"""The messages between a worker and its extraction processes: MessagePack with a length prefix, over a socket."""

import socket

import msgspec

from crawlstream.schemas.rules import Field, Follow, Rule

PART_NUMBER_BYTES = 4
_LENGTH_BYTES = 4


class ExtractionRequest(msgspec.Struct):
    """One response, and the rules that the child process is to apply to it."""

    rules: list[tuple[str, bytes]]  # each rule's name in error messages, and the rule as MessagePack
    url: str
    headers: dict[str, str]
    body: bytes
    content_type: str | None
    encoding: str | None
    cut: bool  # the body stops short
    cpu_seconds: float
    failed_parts: dict[int, str] = {}  # by number, the parts that ended an earlier process, each with the cause
    skip_from: int | None = None  # the parts from this number on are not tried


class ExtractionResult(msgspec.Struct):
    """What the rules found. `Extractor` adds it to the page's `Document`."""

    fields: bytes = b"null"  # JSON
    follow: list[str] = []
    errors: list[str] = []
    truncated: list[str] = []
    items_digest: bytes = b""


def parts(rule: Rule) -> tuple[Follow | Field, ...]:
    """A rule's units of work, in the order in which they run. They are numbered across all the rules of a request.

    URLs come first, so that fields which use up a page's limits do not end the crawl.
    """
    return *rule.follow, *rule.fields


def send(connection: socket.socket, message: ExtractionRequest | ExtractionResult) -> None:
    data = msgspec.msgpack.encode(message)
    connection.sendall(len(data).to_bytes(_LENGTH_BYTES) + data, getattr(socket, "MSG_NOSIGNAL", 0))


def receive(connection: socket.socket) -> bytearray:
    """The next message, not yet decoded. Raises EOFError if the other process has ended."""
    size = int.from_bytes(_read_exactly(connection, _LENGTH_BYTES))
    return _read_exactly(connection, size)


def _read_exactly(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = connection.recv_into(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return data
