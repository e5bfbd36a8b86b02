"""TLS with a site, inside TLS with an https:// proxy."""

import ssl

from crawlstream.agents.fetch.tls import Session


class NestedSession(Session):
    """Takes the place of `outer`, which is established, on its connection."""

    __slots__ = ("_inner", "_outer")

    def __init__(self, outer: Session, inner: Session) -> None:
        self._outer, self._inner = outer, inner
        self.outgoing = ssl.MemoryBIO()
        self._gather()

    @property
    def protocol(self) -> str | None:
        return self._inner.protocol

    def decrypt(self, data: memoryview) -> bytes:
        plain = self._inner.decrypt(memoryview(self._outer.decrypt(data)))
        self._gather()
        return plain

    def encrypt(self, data: bytes) -> bytes:
        self._gather(self._inner.encrypt(data))
        return self.outgoing.read()

    def _gather(self, data: bytes = b"") -> None:
        outer, inner = self._outer, self._inner
        data += inner.outgoing.read()
        self.outgoing.write(outer.encrypt(data) if data and not outer.ended else outer.outgoing.read())
        self.established = inner.established
        self.ended, self.error = inner.ended or outer.ended, inner.error or outer.error
