"""Takes secrets out of a response, since some servers repeat what they were sent."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from crawlstream.schemas.http import Response

_REDACTED = b"REDACTED"
_SHORTEST_SECRET = 8  # a shorter one may be an ordinary word, which its absence would then give away
_SHORTEST_CUT_SECRET = 4
_FORBIDDING_LINE = re.compile(rb"(?im)^[ \t]*(?:disallow|user-agent)[^\r\n]*")


def redact_response(
    response: Response, secrets: tuple[str, ...], secret_cookies: Collection[str] = (), *, is_robots: bool = False
) -> Response:
    """A copy without the secrets. New values for `secret_cookies` are dropped too, since the jar is stored in Kafka."""
    body = response.body
    if is_robots:  # a rule that names the secret must still forbid
        body = _FORBIDDING_LINE.sub(lambda line: _redact(line[0], secrets, b"*"), body)
    body = _redact(body, secrets)
    if response.cut:
        for secret in secrets:
            body = _without_start_of(body, _raw(secret))
    set_cookies = [
        line
        for line in response.set_cookies
        if line.partition("=")[0].strip() not in secret_cookies and redact_text(line, secrets) == line
    ]
    return replace(
        response,
        body=body,
        headers={redact_text(name, secrets): redact_text(value, secrets) for name, value in response.headers.items()},
        set_cookies=set_cookies,
        location=response.location and redact_text(response.location, secrets),
        note=response.note and redact_text(response.note, secrets),
    )


def redact_text(text: str, secrets: tuple[str, ...]) -> str:
    return _redact(text.encode(errors="surrogatepass"), secrets).decode(errors="surrogatepass")


def _redact(data: bytes, secrets: tuple[str, ...], replacement: bytes = _REDACTED) -> bytes:
    for pattern in _patterns(secrets):
        data = pattern.sub(replacement, data)
    return data


def _without_start_of(body: bytes, secret: bytes) -> bytes:
    """A body that was cut may end in the middle of a secret."""
    if len(secret) >= _SHORTEST_SECRET:
        for size in range(len(secret) - 1, _SHORTEST_CUT_SECRET - 1, -1):
            if body.endswith(secret[:size]):
                return body[:-size]
    return body


@lru_cache(maxsize=256)
def _patterns(secrets: tuple[str, ...]) -> list[re.Pattern[bytes]]:
    """The longest goes first, since it may hold another."""
    long = sorted({secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}, key=len, reverse=True)
    return [re.compile(b"".join(map(_spellings, secret))) for secret in long]


def _spellings(character: str) -> bytes:
    """A pattern for the character: as it was sent, as a header is read, and as URLs, HTML and scripts escape it."""
    raw = _raw(character)
    code = ord(character)
    if raw.isalnum():
        return raw
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).encode().split()
    escaped = (
        b"".join(b"%%(?:25){0,3}%02x" % byte for byte in raw),
        b"".join(rb"\\{1,4}u" + unit for unit in units),
        rb"\\{1,4}x%02x|&(?:amp;){0,3}(?:#0{0,6}%d|#x0{0,6}%x|[a-z]{2,16});" % (code, code, code),
    )
    # Each only once, or a near miss would take time that doubles with every such character.
    plain = dict.fromkeys((re.escape(raw), rb"\\{1,3}" + re.escape(raw), re.escape(raw.decode("latin-1").encode())))
    return b"(?:(?i:%b)|%b%b)" % (b"|".join(escaped), b"|".join(plain), rb"|\+" if character == " " else b"")


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
