"""An HTTP/1.1 request, as HTTP/2 wants it."""

from dataclasses import dataclass

from hpack import HeaderTuple, NeverIndexedHeaderTuple

_OF_CONNECTION = frozenset(
    (b"connection", b"host", b"http2-settings", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade")
)
# Jobs share a connection, and any other field may hold a secret, which the size of a compressed guess would betray.
_INDEXED = frozenset((b"user-agent", b"accept", b"accept-encoding", b"accept-language"))
_SAFE = (b"GET", b"HEAD", b"OPTIONS")


@dataclass(slots=True, repr=False)
class Request:
    method: bytes
    fields: list[HeaderTuple]
    body: bytes

    @property
    def repeatable(self) -> bool:
        """Whether it may be sent again although the server may have acted on it."""
        return self.method in _SAFE


def translate(request: bytes) -> Request:
    """`request` is whole, and of our own making."""
    head, _, body = request.partition(b"\r\n\r\n")
    first, *lines = head.split(b"\r\n")
    method, target, _ = first.split(b" ")
    authority = b""
    fields: list[HeaderTuple] = []
    for line in lines:
        name, _, value = line.partition(b":")
        name, value = name.lower(), value.strip(b" \t")
        if name in _INDEXED:
            fields.append(HeaderTuple(name, value))
        elif name == b"host":
            authority = value
        elif name not in _OF_CONNECTION and (name != b"te" or value == b"trailers"):
            fields.append(NeverIndexedHeaderTuple(name, value))
    start = [
        HeaderTuple(b":method", method),
        HeaderTuple(b":authority", authority),
        HeaderTuple(b":scheme", b"https"),
        NeverIndexedHeaderTuple(b":path", target),
    ]
    return Request(method, start + fields, body)
