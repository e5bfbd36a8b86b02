"""What a worker and its extraction process say to each other."""

import socket

import msgspec

from crawlstream.schemas.rules import Field, Follow, Rule

MARK_BYTES = 4
_LENGTH_BYTES = 4


class Order(msgspec.Struct):
    rules: list[tuple[str, bytes]]  # how each is named in errors, and the rule as MessagePack
    url: str
    headers: dict[str, str]
    body: bytes
    content_type: str | None
    encoding: str | None
    cut: bool
    seconds: float  # of CPU time
    untried_from: int | None = None  # the number of the first part that is given no further chance
    broken: dict[int, str] = {}  # by their number in `parts`, those that ended an earlier process, and how


class Outcome(msgspec.Struct):
    fields: bytes = b"null"  # JSON
    follow: list[str] = []
    errors: list[str] = []
    truncated: list[str] = []
    gist: bytes = b""


def parts(rule: Rule) -> tuple[Follow | Field, ...]:
    """URLs come first, so that fields which use up a page's room do not end the crawl."""
    return *rule.follow, *rule.fields


def send(line: socket.socket, message: Order | Outcome) -> None:
    data = msgspec.msgpack.encode(message)
    line.sendall(len(data).to_bytes(_LENGTH_BYTES) + data, getattr(socket, "MSG_NOSIGNAL", 0))


def receive(line: socket.socket) -> bytearray:
    return _exactly(line, int.from_bytes(_exactly(line, _LENGTH_BYTES)))


def _exactly(line: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := line.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
    return data
