"""The settings that a job gives the fetcher along with each request."""

import re
from dataclasses import dataclass

from crawlstream.schemas.proxies import ProxyAddress

_MEDIA_TYPE = re.compile(r"(?:^|[,\n])[ \t]*([\w.+-]+)/([\w.+-]+)")


@dataclass(frozen=True, slots=True)
class FetchOptions:
    """One job's settings for a fetch. `timeout` is in seconds, and `max_body` in bytes after decompression."""

    user_agent: str
    timeout: float
    max_body: int
    content_types: tuple[str, ...] = ()
    verify_tls: bool = True
    http2: bool = False
    proxies: tuple[ProxyAddress, ...] = ()  # each request takes one of them
    tls_profile: str | None = None
    completes_chains: bool = True  # whether to download the intermediate certificates that a server leaves out

    def wants(self, content_type: str | None) -> bool:
        """Whether to read a body of this type. A body with no type is read, since only its bytes can tell."""
        if not self.content_types or not content_type:
            return True
        # Browsers go by the last valid type. A comma inside a quoted parameter starts none.
        found = _MEDIA_TYPE.findall("".join(content_type.lower().split('"')[::2]))
        if not found:
            return True
        kind, subtype = found[-1]
        return any(wanted.lower() in (f"{kind}/{subtype}", f"{kind}/*", "*/*") for wanted in self.content_types)
