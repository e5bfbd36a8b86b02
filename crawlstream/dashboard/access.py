"""Who may read the API, and who may change the crawl."""

import hashlib
import hmac
import os
import re
from ipaddress import ip_address

from crawlstream.dashboard.messages import JSON, HTTPError, Request

_VARIABLE = "CRAWLSTREAM_HTTP_TOKEN"
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::[0-9]+)?", re.ASCII)


class Access:
    def __init__(self, token: str | None) -> None:
        self._digest = hashlib.sha256(os.fsencode(token)).digest() if token else None

    def describe(self, request: Request) -> dict[str, bool]:
        return {"token": self._digest is not None, "read": self._may_read(request), "change": self._may_change(request)}

    def check_source(self, request: Request) -> None:
        """Refuses what another site's page can make a browser send."""
        headers = request.headers
        # With a token there is no need: a page that has pointed its own name at this address does not know it.
        if self._digest is None and not _is_safe_name(headers.get("host", "localhost"), request.bound):
            raise HTTPError(
                403, f"Use the worker's IP address or localhost. To reach it by another name, set {_VARIABLE} on it"
            )
        if site := headers.get("sec-fetch-site"):
            foreign = site not in ("same-origin", "none")
        else:  # browsers send that header to https and loopback only
            foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
        if foreign:
            raise HTTPError(403, "Requests from another site's page are refused")
        # No form can send this type, and a script elsewhere needs a permission that is never given.
        if request.method == "POST" and headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
            raise HTTPError(415, f"Send the body as JSON, with Content-Type: {JSON}")

    def check_right(self, request: Request, *, change: bool) -> None:
        if not self._may_read(request):
            message = f"Send the worker's {_VARIABLE} as Authorization: Bearer TOKEN"
            wrong = "The token is wrong. " if "authorization" in request.headers else ""
            raise HTTPError(401, wrong + message, ("WWW-Authenticate", "Bearer"))
        if change and not self._may_change(request):
            raise HTTPError(
                403, f"This worker listens beyond loopback and has no token, so it takes no changes. Set {_VARIABLE}"
            )

    def _may_read(self, request: Request) -> bool:
        if self._digest is None:
            return True
        scheme, _, given = request.headers.get("authorization", "").encode("latin-1").partition(b" ")
        # Digests have one length, so the time taken does not tell the token's either.
        return hmac.compare_digest(hashlib.sha256(given.strip()).digest(), self._digest) and scheme.lower() == b"bearer"

    def _may_change(self, request: Request) -> bool:
        return self._may_read(request) if self._digest else ip_address(request.bound).is_loopback


def _is_safe_name(host: str, bound: str) -> bool:
    """Whether it is one that no stranger's name server answers for, which is what DNS rebinding needs."""
    if not (match := _HOST.fullmatch(host.lower())):
        return False
    name = match[1] or match[2]
    try:
        ip_address(name)
    except ValueError:
        # A name without a dot is how containers reach each other.
        return name == "localhost" or ("." not in name and not ip_address(bound).is_loopback)
    return True
