"""Takes secrets out of a response, since some servers repeat what they were sent."""

import html
import json
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import quote, quote_plus

from crawlstream.agents.fetch.types import Fetched

MARK = "REDACTED"
SHORTEST = 8  # a shorter one may be an ordinary word, which its absence would then give away


def scrub(fetched: Fetched, secrets: tuple[str, ...], cookies: Collection[str] = ()) -> None:
    """The site's own values for `cookies` are dropped too, since the jar is stored in Kafka."""
    forms = _forms(secrets)
    for form in forms:
        if form in fetched.body:
            fetched.body = fetched.body.replace(form, MARK.encode())
    fetched.headers = {scrubbed(name, secrets): scrubbed(value, secrets) for name, value in fetched.headers.items()}
    fetched.location = fetched.location and scrubbed(fetched.location, secrets)
    fetched.note = fetched.note and scrubbed(fetched.note, secrets)
    fetched.set_cookies = [
        line
        for line in fetched.set_cookies
        if line.partition("=")[0].strip() not in cookies and scrubbed(line, secrets) == line
    ]


def scrubbed(text: str, secrets: tuple[str, ...]) -> str:
    for form in _forms(secrets):
        text = text.replace(form.decode("latin-1"), MARK)
        if not form.isascii():
            text = text.replace(form.decode(errors="replace"), MARK)
    return text


@lru_cache(maxsize=256)
def _forms(secrets: tuple[str, ...]) -> list[bytes]:
    """As it was sent, and as it stands in a URL, in HTML and in JSON. The longest goes first."""
    forms = set()
    for secret in (secret for secret in secrets if len(secret) >= SHORTEST):
        raw, in_json = secret.encode(errors="surrogateescape"), json.dumps(secret)[1:-1]
        texts = quote(raw), quote(raw, ""), quote_plus(raw), html.escape(secret), in_json, in_json.replace("/", "\\/")
        forms |= {raw, *(text.encode(errors="surrogateescape") for text in texts)}
    return sorted(forms, key=len, reverse=True)
