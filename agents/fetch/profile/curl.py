"""Sets up a libcurl handle for one request, and translates libcurl's errors."""

import os
import re

from curl_cffi import Curl, CurlECode, CurlError, CurlHttpVersion, CurlOpt, ffi

from crawlstream.agents.fetch.network.authorities import ca_locations
from crawlstream.agents.fetch.request import ACCEPT
from crawlstream.agents.fetch.response.codings import ACCEPT_ENCODING
from crawlstream.schemas.http import FetchError, Request
from crawlstream.schemas.urls import host_of, origin_of

_SET_BY_CURL = ("connection", "content-length", "expect")
_CLOSED = (CurlECode.GOT_NOTHING, CurlECode.SEND_ERROR, CurlECode.RECV_ERROR, CurlECode.COULDNT_CONNECT)
_MESSAGE = re.compile(r"curl: \(\d+\) (.*?)\.? See https:", re.DOTALL)


def configure_curl(curl: Curl, profile: str, request: Request, target: str, verify: bool, socket_path: str) -> None:
    """Sets up `curl` for a prepared request. It can then reach nothing but the Unix socket at `socket_path`.

    Redirects, cookies, Alt-Svc and HTTP/3 stay off, as they are by default.
    """
    if curl.impersonate(profile):
        raise FetchError("setup_error", f"this curl_cffi has no TLS profile {profile}", False)
    settings: dict[CurlOpt, object] = {
        CurlOpt.UNIX_SOCKET_PATH: os.fsencode(socket_path),
        CurlOpt.PROXY: "",  # or libcurl would use the environment's
        CurlOpt.URL: origin_of(request.url),
        CurlOpt.REQUEST_TARGET: target.encode(),  # set apart from the URL, which libcurl would normalise
        CurlOpt.HTTPHEADER: _header_lines(request),
        CurlOpt.HTTP_CONTENT_DECODING: 0,  # our own decoding has limits
        CurlOpt.NOSIGNAL: 1,
        CurlOpt.SSL_VERIFYPEER: 1 if verify else 0,
        CurlOpt.SSL_VERIFYHOST: 2 if verify else 0,
    }
    if not request.url.startswith("https:"):
        settings[CurlOpt.HTTP_VERSION] = CurlHttpVersion.V1_1  # browsers offer no upgrade
    elif verify:
        file, folder = ca_locations()
        settings[CurlOpt.CAINFO] = file or ffi.NULL
        settings[CurlOpt.CAPATH] = folder or ffi.NULL
    if request.method == "HEAD":
        settings[CurlOpt.NOBODY] = 1
    elif request.method != "GET":
        settings[CurlOpt.CUSTOMREQUEST] = request.method.encode()
        if request.body or request.method in ("POST", "PUT", "PATCH"):
            settings[CurlOpt.POSTFIELDS] = request.body
            settings[CurlOpt.POSTFIELDSIZE] = len(request.body)
    for option, value in settings.items():
        try:
            curl.setopt(option, value)
        except CurlError:  # its text quotes the value, which may be a secret
            raise FetchError("setup_error", f"libcurl refuses its option {option.name}", False) from None


def _header_lines(request: Request) -> list[bytes]:
    """The headers that replace or follow the profile's. Our defaults are left out, so that the browser's are sent."""
    defaults = {"host": host_of(request.url), "accept": ACCEPT, "accept-encoding": ACCEPT_ENCODING}
    lines = []
    names = set()
    for name, value in request.headers:
        stripped = value.strip(" \t")
        if name.lower() in _SET_BY_CURL or defaults.get(name.lower()) == stripped:
            continue
        # To libcurl, "Name;" is an empty header, and "Name:" removes a header that it would add.
        lines.append(f"{name}: {value}" if stripped else f"{name};")
        names.add(name.lower())
    lines += [f"{name}:" for name in ("expect", "content-type") if name not in names]
    return [line.encode("latin-1") for line in lines]


def fetch_error_from(error: BaseException | None, in_handshake: bool) -> FetchError:
    """Turns libcurl's error into the FetchError that the default client would have raised."""
    if isinstance(error, FetchError):
        return error
    code = error.code if isinstance(error, CurlError) else CurlECode.GOT_NOTHING
    found = _MESSAGE.search(str(error))
    text = found[1] if found else "no reason given"
    if code == CurlECode.PEER_FAILED_VERIFICATION:
        return FetchError("tls_error", f"bad certificate: {text}", False)
    if code == CurlECode.SSL_CACERT_BADFILE:
        return FetchError("tls_error", f"cannot load certificates (SSL_CERT_FILE): {text}", False)
    if code == CurlECode.URL_MALFORMAT:
        return FetchError("connect_error", "not a valid http or https URL", False)
    if "WRONG_VERSION_NUMBER" in text:
        return FetchError("tls_error", "the server does not speak TLS on this port", False)
    if in_handshake or "ALERT" in text:
        return FetchError("tls_error", f"TLS failed: {text}", True)
    if code in _CLOSED:
        return FetchError("connect_error", "the server closed the connection without answering", True)
    if code == CurlECode.UNSUPPORTED_PROTOCOL:
        return FetchError("bad_response", "the answer is not HTTP", False)
    return FetchError("bad_response", text, code in (CurlECode.HTTP2, CurlECode.HTTP2_STREAM))
