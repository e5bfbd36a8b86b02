"""TLS over memory buffers.

The event loop's own TLS is not used, because it keeps 256 KiB for each connection and reads as much again ahead of the
reader.
"""

import ssl
from collections.abc import Sequence
from typing import Any, NamedTuple

from crawlstream.agents.fetch.network.authorities import load_authorities
from crawlstream.agents.fetch.network.tls_names import certifies
from crawlstream.schemas.http import FetchError

_RECORD = 17 << 10
_LEGACY_SERVER_CONNECT = 0x4  # named in `ssl` from Python 3.12
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:HIGH:!aNULL:!PSK:!SRP"
_MISSING_ISSUER_CODES = (2, 20, 21)  # X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT, ..._LOCALLY, ..._VERIFY_LEAF_SIGNATURE
_WEAK_DH_REASONS = ("DH_KEY_TOO_SMALL", "BAD_DH_VALUE", "MODULUS_TOO_SMALL")


class Handshake(NamedTuple):
    """How a handshake departs from the usual one, to suit a server."""

    group: str | None = None  # the only one to offer for the key exchange
    dhe: bool = True  # whether to offer those ciphers
    intermediates: tuple[bytes, ...] = ()  # in DER; they help to build the chain, and are not trusted


class ClientContext(ssl.SSLContext):
    """A context that knows which certificates in its store are not to be trusted."""

    untrusted: frozenset[bytes] = frozenset()


def make_context(
    verify: bool,
    alpn: Sequence[str] = ("http/1.1",),
    group: str | None = None,
    dhe: bool = True,
    intermediates: Sequence[bytes] = (),
    own_name_check: bool = False,
) -> ClientContext:
    """A context that takes what browsers take. `create_default_context` is stricter, and differs by Python release.

    See Handshake for `group`, `dhe` and `intermediates`. With `own_name_check`, the TlsSession checks the host's name.
    """
    context = ClientContext(ssl.PROTOCOL_TLS_CLIENT)
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_alpn_protocols(alpn)
    if group is not None:
        context.set_ecdh_curve(group)
    ciphers = _CIPHERS if dhe else f"{_CIPHERS}:!kDHE"
    context.set_ciphers(f"@SECLEVEL={2 if verify else 0}:{ciphers}")
    context.check_hostname = verify and not own_name_check
    if not verify:
        context.verify_mode = ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        return context
    if intermediates:
        _add_intermediates(context, intermediates)
    else:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    load_authorities(context)
    return context


def _add_intermediates(context: ClientContext, intermediates: Sequence[bytes]) -> None:
    """Puts them in the store of trusted certificates, since `ssl` has no other place, but so that none is a root.

    Without PARTIAL_CHAIN a chain must go on to a self-signed certificate. The TlsSession then makes sure that this is
    not one of them. That needs a list of them all, and `get_ca_certs` lists only authorities.
    """
    context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=b"".join(intermediates))
    except ssl.SSLError as error:
        raise FetchError("tls_error", "bad certificate: its issuer's certificate cannot be read", False) from error
    context.untrusted = frozenset(context.get_ca_certs(binary_form=True))
    if len(context.untrusted) != context.cert_store_stats()["x509"]:
        raise FetchError("tls_error", "bad certificate: its issuer is not an authority", False)


def lacks_issuer(error: BaseException | None) -> bool:
    return isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _MISSING_ISSUER_CODES


def has_weak_dh(error: BaseException | None) -> bool:
    return getattr(error, "reason", None) in _WEAK_DH_REASONS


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

    def sent_certificates(self) -> list[bytes]:
        """What the server sent, in DER, with its own first. They are there even if the handshake has failed."""
        return _in_der(self._native.get_unverified_chain())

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

    @property
    def _native(self) -> Any:
        """The object that gives the chains, which `ssl` makes public only from Python 3.13."""
        return self._ssl._sslobj  # type: ignore[attr-defined]

    def _check_certificate(self) -> None:
        """Makes the checks that the context left to us. Raises SSLCertVerificationError."""
        context = self._ssl.context
        if not context.check_hostname and context.verify_mode != ssl.CERT_NONE:
            hostname = self._ssl.server_hostname or ""
            if not certifies(self._ssl.getpeercert() or {}, hostname):
                raise _bad_certificate(f"Hostname mismatch, certificate is not valid for '{hostname}'")
        if isinstance(context, ClientContext) and context.untrusted:
            root = _in_der(self._native.get_verified_chain())[-1]
            if root in context.untrusted:
                raise _bad_certificate("self-signed certificate in certificate chain")

    def _advance(self, pieces: list[bytes]) -> None:
        try:
            if not self.established:
                self._ssl.do_handshake()
                self._check_certificate()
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


def _in_der(chain: Sequence[Any] | None) -> list[bytes]:
    return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in chain or ()]


def _bad_certificate(message: str) -> ssl.SSLCertVerificationError:
    error = ssl.SSLCertVerificationError(message)
    error.verify_code = 1  # X509_V_ERR_UNSPECIFIED
    error.verify_message = message
    return error
