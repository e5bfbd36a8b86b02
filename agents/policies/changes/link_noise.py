"""Takes tokens, signatures, cache-busters and tracking out of the target of a link or an image."""

import re
from urllib.parse import unquote

_NOISE_NAME = re.compile(
    r"(?:utm|pk|mtm|mc|hsa|pd_rd|pf_rd|x-amz|x-goog|_hs|__hs|_ga|_nc|__cf)[\w-]*|\w{0,8}clid|_gl|igshid|mkt_tok|spm|trk"
    r"|[\w-]*(?:token|nonce|csrf|xsrf|sess(?:ion)?[_-]?(?:id|key)?)|cfid|ref_\w*|referr?er|campaign|click_?id"
    r"|sig|signature|hmac|expires?|exp|key-pair-id|awsaccesskeyid|itok|(?:request|req|trace|tracking)[_-]?id"
    r"|_|_t|cb|(?:no)?cache[\w-]*|bust\w*|rand|random|rnd|ts|timestamp"
)
# Of an image, these choose only the size, the quality or the copy in a cache.
_IMAGE_NAME = re.compile(r"v|ver|version|rev|t|time|s|r|w|h|width|height|size|resize|q|quality|dpr|fit|auto|format|fm")
# The value of these says what is linked, however random it looks.
_IDENTITY_NAME = re.compile(
    r"id|(?:file|doc|item|product|video|post)\w*|uuid|list|sku|path|q|commit|build|hash|checksum|md5|sha\d*"
)
_TOKEN = re.compile(
    r"[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}|1\d{9}(?:\d{3}|\.\d+)?|0\.\d{8,}|(?=\d*[a-f])[a-f\d]{8,}"
    r"|(?=[^A-Z]*[A-Z])(?=[^a-z]*[a-z])(?=\D*\d)[\w+/=~-]{16,}|(?=\D*\d)[a-z\d]{20,}|eyJ[\w.-]{20,}"
)
_SESSION_IN_PATH = re.compile(r";\w{0,10}(?:sessionid|sessid|sid)=[^/]*|/\(S\(\w+\)\)|/ref=[^/]*", re.IGNORECASE)
# In such a path, a random segment is a token. Elsewhere it may name a document or a commit.
_TOKEN_PATH = re.compile(r"/(?:ads?|click|clk|track|redirect|out|go|r|token|session|signed|logout|unsubscribe)/")
_PATH_PART = re.compile(r"[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}|[A-Za-z\d]+")
_PROTECTED_EMAIL = re.compile(r"/cdn-cgi/l/email-protection#((?:[a-f\d]{2})+)$")
_ORIGIN = re.compile(r"https?://(?:www\.)?([^/]*)")


def stable_target(url: str, *, is_image: bool = False) -> str:
    """What is left is only for comparing, and is no URL."""
    if email := _PROTECTED_EMAIL.search(url):
        key, *hidden = bytes.fromhex(email[1])
        return "mailto:" + bytes(byte ^ key for byte in hidden).decode(errors="replace")
    url, _, fragment = url.partition("#")
    path, _, query = url.partition("?")
    host = ""
    if origin := _ORIGIN.match(path):
        host = "" if is_image else origin[1]  # images are spread over several hosts
        path = path[origin.end() :]
    path = _SESSION_IN_PATH.sub("", unquote(path)).rstrip("/")
    if is_image or _TOKEN_PATH.search(path):
        path = _PATH_PART.sub(lambda part: "" if _TOKEN.fullmatch(part[0]) else part[0], path)
    parameters = sorted(each for each in query.split("&") if each and not _is_noise(each, is_image))
    if parameters:
        path += "?" + "&".join(parameters)
    if fragment and not _is_noise(fragment, is_image):
        path += f"#{fragment}"
    return host + path


def _is_noise(parameter: str, is_image: bool) -> bool:
    name, equals, value = parameter.partition("=")
    if not equals:
        return bool(_TOKEN.fullmatch(name)) or is_image
    name = name.lower()
    if _NOISE_NAME.fullmatch(name) or (is_image and _IMAGE_NAME.fullmatch(name)):
        return True
    if name == "ref":  # where the reader came from, or a version in a repository
        return not re.search(r"\d\.\d", value)
    return not _IDENTITY_NAME.fullmatch(name) and bool(_TOKEN.fullmatch(unquote(value)))
