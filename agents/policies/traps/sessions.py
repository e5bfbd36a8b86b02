"""Session ids under any name: a fresh token in most links, which makes no difference to what they give."""

from collections import Counter
from zlib import crc32

from crawlstream.agents.policies.traps import wording
from crawlstream.agents.policies.traps.notes import Copy, Notes
from crawlstream.agents.policies.traps.rule import origin
from crawlstream.agents.policies.traps.shapes import tokens

_EVIDENCE = "sessions"
_PROOF = 1000
_STRONG = 100  # a token in one link may be the next item's id, so that counts only 1
_PLAIN = 5  # links with one token, from which on it is hardly an item's id
_SAMPLE = 6


def minted(url: str, links: list[str]) -> str:
    """The token that most of a page's links have in place of its own, if any."""
    if not tokens(url):
        return ""
    home = origin(url) + "/"
    own = [link for link in links if link.startswith(home)]
    sample = own[:: len(own) // _SAMPLE + 1]
    found = Counter(token for link in sample for token in tokens(link) if token not in url)
    if not found:
        return ""
    [(token, times)] = found.most_common(1)
    return token if times * 2 >= len(sample) or times > 1 else ""


def compare(
    notes: Notes, url: str, old: str, new: str, title: str, body: bytes, links: list[str], gist: bytes = b""
) -> None:
    """Weighs whether a page is the one that its URL gave under another token than `old`."""
    bearers = sum(new in link for link in links) if new else 0
    digest, weight = crc32((title.replace(new, "") if new else title).encode()), _STRONG
    if bearers >= _PLAIN:
        digest = crc32(title.replace(new, "").replace(old, "").encode())
    else:
        text = b" ".join(wording.passages(body))
        text = text.replace(new.lower().encode(), b"") if new else text
        if bearers > 1:
            weight = 1 if old.lower().encode() in text else _STRONG
            text = b" ".join(wording.words(text.replace(old.lower().encode(), b"")))
        else:
            weight = bearers
        digest = crc32(text, digest)
    digest = crc32(gist, digest)
    form = url.replace(old, "")
    last = notes.copy(form)
    differed = last is not None and last.digest != digest
    notes.keep_copy(form, Copy(digest, not differed if last else weight == _STRONG))
    if last and weight and not proven(notes):
        notes.add(_EVIDENCE, -weight if differed else weight)


def proven(notes: Notes) -> bool:
    return notes.count(_EVIDENCE) >= _PROOF


def is_copy(notes: Notes, form: str) -> bool:
    last = notes.copy(form)
    return last is not None and last.trusted


def without_id(url: str, token: str) -> str:
    """Without its own session id, which is taken to be as long as this one."""
    return next((url.replace(own, "") for own in tokens(url) if len(own) == len(token)), url)
