"""TLS with a site, inside TLS with an https:// proxy."""

import ssl

from crawlstream.agents.fetch.network.tls import TlsSession


class NestedTlsSession(TlsSession):
    """Encrypts with `inner` (the site's), then `outer` (the proxy's). It replaces `outer` on the connection."""

    __slots__ = ("_inner", "_outer")

    def __init__(self, outer: TlsSession, inner: TlsSession) -> None:
        self._outer = outer
        self._inner = inner
        self.outgoing = ssl.MemoryBIO()
        self._wrap_outgoing()

    @property
    def protocol(self) -> str | None:
        return self._inner.protocol

    def sent_certificates(self) -> list[bytes]:
        return self._inner.sent_certificates()

    def decrypt(self, data: memoryview) -> bytes:
        plain = self._inner.decrypt(memoryview(self._outer.decrypt(data)))
        self._wrap_outgoing()
        return plain

    def encrypt(self, data: bytes) -> bytes:
        self._wrap_outgoing(self._inner.encrypt(data))
        return self.outgoing.read()

    def _wrap_outgoing(self, data: bytes = b"") -> None:
        outer = self._outer
        inner = self._inner
        data += inner.outgoing.read()
        self.outgoing.write(outer.encrypt(data) if data and not outer.ended else outer.outgoing.read())
        self.established = inner.established
        self.ended = inner.ended or outer.ended
        self.error = inner.error or outer.error
