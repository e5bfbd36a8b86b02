"""The choice of the group for a TLS key exchange.

OpenSSL makes its key in the first group of its list, and servers take that one if they can. The usual first group
is cheap. Where the system's configuration puts P-384 or P-521 first, the exchange is three quarters of a handshake's
CPU. `ssl` can neither read nor reorder the list: it can only replace it with a single group.
"""

import contextlib
import io
import ssl
from functools import cache

# Every TLS 1.3 server must have it, and in TLS 1.2 the usual ECDSA certificates need it to be offered.
FAST_GROUP = "prime256v1"

# The numbers that TLS gives them
P256 = 23
P384 = 24
P521 = 25
_SUPPORTED_GROUPS = 10

_BEFORE_SESSION_ID = 5 + 4 + 2 + 32  # the record's header, the message's header, the version and the random bytes


def needs_fast_group() -> bool:
    """Whether this system prefers a slow group, and also permits the fast one."""
    groups = system_groups()
    return P256 in groups and groups[0] in (P384, P521)


@cache
def system_groups() -> list[int]:
    return offered_groups(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


def offered_groups(context: ssl.SSLContext) -> list[int]:
    """The groups in a ClientHello of `context`, the preferred one first. Nothing is sent."""
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="localhost").do_handshake()
    hello = io.BytesIO(outgoing.read()[_BEFORE_SESSION_ID:])
    _read_vector(hello, 1)  # the session's id
    _read_vector(hello, 2)  # cipher suites
    _read_vector(hello, 1)  # compression methods
    extensions = io.BytesIO(_read_vector(hello, 2))
    while kind := extensions.read(2):
        data = _read_vector(extensions, 2)
        if int.from_bytes(kind) == _SUPPORTED_GROUPS:
            return [int.from_bytes(data[at : at + 2]) for at in range(2, len(data), 2)]
    return []


def _read_vector(stream: io.BytesIO, length_bytes: int) -> bytes:
    """Reads a length, and then that many bytes."""
    return stream.read(int.from_bytes(stream.read(length_bytes)))
