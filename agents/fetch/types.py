"""What goes into a fetch, and what comes out."""

import re
from dataclasses import dataclass
from typing import Protocol

from crawlstream.schemas.proxies import ProxyAddress

_MEDIA_TYPE = re.compile(r"(?:^|[,\n])[ \t]*([\w.+-]+)/([\w.+-]+)")


@dataclass(frozen=True, slots=True)
class FetchOptions:
    """One job's way of fetching. `timeout` is in seconds, and `max_body` in bytes after decompression."""

    user_agent: str
    timeout: float
    max_body: int
    content_types: tuple[str, ...] = ()
    verify_tls: bool = True
    http2: bool = False
    proxies: tuple[ProxyAddress, ...] = ()  # each request takes one of them
    tls_profile: str | None = None

    def wants(self, content_type: str | None) -> bool:
        """Whether to read a body of this type. One with no type is read, since only its bytes can tell."""
        if not self.content_types or not content_type:
            return True
        # Browsers go by the last valid type. A comma inside a quoted parameter starts none.
        found = _MEDIA_TYPE.findall("".join(content_type.lower().split('"')[::2]))
        if not found:
            return True
        kind, subtype = found[-1]
        return any(wanted.lower() in (f"{kind}/{subtype}", f"{kind}/*", "*/*") for wanted in self.content_types)


class Gate(Protocol):
    """Decides when a request may be written."""

    async def wait(self) -> None:
        """Awaited on an open connection before every write, which follows with no other await."""

    def answered(self) -> None:
        """Called at the first byte of the response."""


class AddressedGate:
    """A gate that is told, before each wait, which address the connection goes to."""

    __slots__ = ("address",)
    address: str

    def sending(self) -> None:
        """The request is written next. After a wait it may not be, if the connection closed meanwhile."""

    def stale(self) -> None:
        """The request went to a kept connection that the server had given up, and is to be repeated."""
