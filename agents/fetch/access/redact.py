"""Takes secrets out of a response, since some servers repeat what they were sent."""

import re
from collections.abc import Collection
from functools import lru_cache

from crawlstream.schemas.http import Response

MARK = b"REDACTED"
SHORTEST = 8  # a shorter one may be an ordinary word, which its absence would then give away
_SHORTEST_START = 4
_FORBIDDING = re.compile(rb"(?im)^[ \t]*(?:disallow|user-agent)[^\r\n]*")


def scrub(fetched: Response, secrets: tuple[str, ...], cookies: Collection[str] = (), *, robots: bool = False) -> None:
    """The site's own values for `cookies` are dropped too, since the jar is stored in Kafka."""
    body = fetched.body
    if robots:  # a rule that names the secret must still forbid
        body = _FORBIDDING.sub(lambda line: _without(line[0], secrets, b"*"), body)
    fetched.body = _without(body, secrets)
    for raw in map(_raw, secrets) if fetched.cut else ():
        sizes = range(len(raw) - 1, _SHORTEST_START - 1, -1) if len(raw) >= SHORTEST else ()
        if size := next((size for size in sizes if fetched.body.endswith(raw[:size])), 0):
            fetched.body = fetched.body[:-size]
    fetched.headers = {scrubbed(name, secrets): scrubbed(value, secrets) for name, value in fetched.headers.items()}
    fetched.location = fetched.location and scrubbed(fetched.location, secrets)
    fetched.note = fetched.note and scrubbed(fetched.note, secrets)
    fetched.set_cookies = [
        line
        for line in fetched.set_cookies
        if line.partition("=")[0].strip() not in cookies and scrubbed(line, secrets) == line
    ]


def scrubbed(text: str, secrets: tuple[str, ...]) -> str:
    return _without(text.encode(errors="surrogatepass"), secrets).decode(errors="surrogatepass")


def _without(data: bytes, secrets: tuple[str, ...], mark: bytes = MARK) -> bytes:
    for pattern in _patterns(secrets):
        data = pattern.sub(mark, data)
    return data


@lru_cache(maxsize=256)
def _patterns(secrets: tuple[str, ...]) -> list[re.Pattern[bytes]]:
    """The longest goes first, since it may hold another."""
    long = sorted({secret for secret in secrets if len(secret) >= SHORTEST}, key=len, reverse=True)
    return [re.compile(b"".join(map(_spellings, secret))) for secret in long]


def _spellings(character: str) -> bytes:
    """As it was sent, as a header's value is read, and as encoders for URLs, HTML and scripts write it."""
    raw, code = _raw(character), ord(character)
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
