"""TLS over memory buffers.

The event loop's own TLS is not used, because it keeps 256 KiB for each connection and reads as much again ahead of the
reader.
"""

import os
import ssl
from collections.abc import Sequence

import certifi

from crawlstream.schemas.http import FetchError

_RECORD = 17 << 10
_LEGACY_SERVER_CONNECT = 0x4  # named in `ssl` from Python 3.12


def make_context(verify: bool, alpn: Sequence[str] = ("http/1.1",), group: str | None = None) -> ssl.SSLContext:
    """A context that takes what browsers take. `create_default_context` is stricter, and differs by Python release.

    With `group`, no other group is offered for the key exchange.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_alpn_protocols(alpn)
    if group is not None:
        context.set_ecdh_curve(group)
    context.set_ciphers(f"@SECLEVEL={2 if verify else 0}:ECDHE+AESGCM:ECDHE+CHACHA20:HIGH:!aNULL:!PSK:!SRP")
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        return context
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    file, folder = ca_locations()
    try:
        context.load_verify_locations(file, folder)
    except OSError as error:
        raise FetchError("tls_error", f"cannot load certificates from {file} (SSL_CERT_FILE)", False) from error
    return context


def ca_locations() -> tuple[str | None, str | None]:
    """The file and the folder of trusted certificates: the environment's, else the system's, else certifi's."""
    file = os.environ.get("SSL_CERT_FILE") or None
    folder = os.environ.get("SSL_CERT_DIR") or None
    if file is None and folder is None:
        file = ssl.get_default_verify_paths().cafile or certifi.where()
    return file, folder


def tls_failure(error: ssl.SSLError) -> FetchError:
    """Turns an SSL error into a FetchError that a user can understand."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return FetchError("tls_error", f"bad certificate: {error.verify_message.rstrip('.')}", False)
    reason = (getattr(error, "reason", None) or "protocol error").lower().replace("_", " ")
    if reason in ("wrong version number", "record layer failure", "packet length too long"):
        return FetchError("tls_error", "the server does not speak TLS on this port", False)
    return FetchError("tls_error", f"TLS failed: {reason}", True)


class TlsSession:
    """The TLS state of one Connection. It does no I/O: the connection sends whatever `outgoing` holds."""

    __slots__ = ("_incoming", "_ssl", "ended", "error", "established", "outgoing")

    def __init__(self, context: ssl.SSLContext, hostname: str) -> None:
        self._incoming = ssl.MemoryBIO()
        self.outgoing = ssl.MemoryBIO()
        self.established = False
        self.ended = False
        self.error: ssl.SSLError | None = None
        # As bytes, since the name is in ASCII already and Python's IDNA codec refuses some that resolve.
        name = hostname.removesuffix(".").encode()
        try:
            self._ssl = context.wrap_bio(self._incoming, self.outgoing, server_hostname=name)
        except (ValueError, ssl.SSLError) as error:
            raise FetchError("tls_error", "the host name cannot be used in TLS", False) from error
        self._advance([])

    @property
    def protocol(self) -> str | None:
        """What the server chose by ALPN, if anything."""
        return self._ssl.selected_alpn_protocol()

    def decrypt(self, data: memoryview) -> bytes:
        """The plain bytes that `data` completes."""
        pieces: list[bytes] = []
        # A record at a time, because the buffer never shrinks and the connection may be kept.
        for at in range(0, len(data), _RECORD):
            if not self.ended:
                self._incoming.write(data[at : at + _RECORD])
                self._advance(pieces)
        return b"".join(pieces)

    def encrypt(self, data: bytes) -> bytes:
        """Returns the bytes to send for `data`."""
        try:
            self._ssl.write(data)
        except ssl.SSLError as error:
            self.ended = True
            self.error = error
        return self.outgoing.read()

    def _advance(self, pieces: list[bytes]) -> None:
        try:
            if not self.established:
                self._ssl.do_handshake()
                self.established = True
            while self._incoming.pending:
                piece = self._ssl.read(_RECORD)
                if not piece:
                    self.ended = True
                    return
                pieces.append(piece)
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.ended = True
        except ssl.SSLError as error:
            self.ended = True
            self.error = error
