"""Sets up libcurl for one request, and reads its failures."""

import os
import re
import ssl

import certifi
from curl_cffi import Curl, CurlECode, CurlError, CurlHttpVersion, CurlOpt, ffi

from crawlstream.agents.fetch.codings import ACCEPT_ENCODING
from crawlstream.agents.fetch.fetcher import ACCEPT
from crawlstream.schemas.http import FetchError

_OUR_DEFAULTS = ((b"accept", ACCEPT), (b"accept-encoding", ACCEPT_ENCODING.encode()))
_SET_BY_CURL = (b"connection", b"content-length", b"expect")
_CLOSED = (CurlECode.GOT_NOTHING, CurlECode.SEND_ERROR, CurlECode.RECV_ERROR, CurlECode.COULDNT_CONNECT)
_MESSAGE = re.compile(r"curl: \(\d+\) (.*?)\.? See https:", re.DOTALL)


def set_up(curl: Curl, target: str, origin: str, request: bytes, verify: bool, socket_path: str) -> None:
    """It can reach nothing but `socket_path`. Redirects, cookies, Alt-Svc and HTTP/3 are off, as by default."""
    if curl.impersonate(target):
        raise FetchError("setup_error", f"this curl_cffi has no TLS profile {target}", False)
    head, _, body = request.partition(b"\r\n\r\n")
    line, *fields = head.split(b"\r\n")
    method, path, _ = line.split(b" ")
    settings: dict[CurlOpt, object] = {
        CurlOpt.UNIX_SOCKET_PATH: os.fsencode(socket_path),
        CurlOpt.PROXY: "",  # not the environment's
        CurlOpt.URL: origin,
        CurlOpt.REQUEST_TARGET: path,  # as it is, and whole for a proxy
        CurlOpt.HTTPHEADER: _headers(fields, origin),
        CurlOpt.HTTP_CONTENT_DECODING: 0,  # ours is bounded
        CurlOpt.NOSIGNAL: 1,
        CurlOpt.SSL_VERIFYPEER: int(verify),
        CurlOpt.SSL_VERIFYHOST: 2 * verify,
    }
    if not origin.startswith("https:"):
        settings[CurlOpt.HTTP_VERSION] = CurlHttpVersion.V1_1  # browsers offer no upgrade
    elif verify:
        file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
        if not file and not folder:
            file = ssl.get_default_verify_paths().cafile or certifi.where()
        settings |= {CurlOpt.CAINFO: file or ffi.NULL, CurlOpt.CAPATH: folder or ffi.NULL}
    if method == b"HEAD":
        settings[CurlOpt.NOBODY] = 1
    elif method != b"GET":
        settings[CurlOpt.CUSTOMREQUEST] = method
        if body or method in (b"POST", b"PUT", b"PATCH"):
            settings |= {CurlOpt.POSTFIELDS: body, CurlOpt.POSTFIELDSIZE: len(body)}
    for option, value in settings.items():
        try:
            curl.setopt(option, value)
        except CurlError:  # its text quotes the value, which may be a secret
            raise FetchError("setup_error", f"libcurl refuses its option {option.name}", False) from None


def _headers(fields: list[bytes], origin: str) -> list[bytes]:
    """Each takes the place of the profile's header of that name, or else follows them."""
    kept, names = [], set()
    for field in fields:
        name, _, value = field.partition(b":")
        pair = name.lower(), value.strip()
        if pair[0] not in _SET_BY_CURL and pair not in _OUR_DEFAULTS and pair != (b"host", _host(origin)):
            kept.append(field if pair[1] else name + b";")  # with a colon, libcurl would leave it out
            names.add(pair[0])
    return kept + [name + b":" for name in (b"expect", b"content-type") if name not in names]


def _host(origin: str) -> bytes:
    return origin.partition("://")[2].encode()


def failure(error: BaseException | None, shaking_hands: bool) -> FetchError:
    """Why no response came, in the reasons of our own wire."""
    if isinstance(error, FetchError):
        return error
    code = error.code if isinstance(error, CurlError) else CurlECode.GOT_NOTHING
    text = found[1] if (found := _MESSAGE.search(str(error))) else "no reason given"
    if code == CurlECode.PEER_FAILED_VERIFICATION:
        return FetchError("tls_error", f"bad certificate: {text}", False)
    if code == CurlECode.SSL_CACERT_BADFILE:
        return FetchError("tls_error", f"cannot load certificates (SSL_CERT_FILE): {text}", False)
    if code == CurlECode.URL_MALFORMAT:
        return FetchError("connect_error", "not a valid http or https URL", False)
    if "WRONG_VERSION_NUMBER" in text:
        return FetchError("tls_error", "the server does not speak TLS on this port", False)
    if shaking_hands or "ALERT" in text:
        return FetchError("tls_error", f"TLS failed: {text}", True)
    if code in _CLOSED:
        return FetchError("connect_error", "the server closed the connection without answering", True)
    if code == CurlECode.UNSUPPORTED_PROTOCOL:
        return FetchError("bad_response", "the answer is not HTTP", False)
    return FetchError("bad_response", text, code in (CurlECode.HTTP2, CurlECode.HTTP2_STREAM))
