"""Detects session ids under any name, which make endless URLs for the same few pages.

Suppose that `/a?s=k3x9q1` links to `/b?s=p7m2z8` and `/c?s=p7m2z8`. A fresh token in most of a page's links may be a
session id. Each URL that then gives the same page under another token is evidence that it is one, and each that gives
a different page is evidence against. With enough evidence, a URL that differs from a fetched one only by its token is
cut. This needs no URL template or budget, so it is not a `Rule`.
"""

from collections import Counter
from zlib import crc32

from crawlstream.agents.policies.traps import text
from crawlstream.agents.policies.traps.rule import Page
from crawlstream.agents.policies.traps.state import PageDigest, TrapStats
from crawlstream.agents.policies.traps.urls import origin, random_tokens

_EVIDENCE_COUNTER = "sessions"
_EVIDENCE_NEEDED = 1000
_STRONG_EVIDENCE = 100
_WEAK_EVIDENCE = 1  # for a token that could also be the id of an item
_MANY_LINKS = 5  # a token in this many links is hardly the id of an item
_SAMPLED_LINKS = 6


def token_in_links(url: str, links: list[str]) -> str:
    """The token that most of a page's links have in place of the page's own, or "" if there is none."""
    if not random_tokens(url):
        return ""
    root = origin(url) + "/"
    same_origin = [link for link in links if link.startswith(root)]
    sample = same_origin[:: len(same_origin) // _SAMPLED_LINKS + 1]
    counts = Counter(token for link in sample for token in random_tokens(link) if token not in url)
    if not counts:
        return ""
    [(token, count)] = counts.most_common(1)
    return token if count * 2 >= len(sample) or count > 1 else ""


def record_evidence(stats: TrapStats, page: Page, old_token: str, new_token: str) -> None:
    """Compares a page with the one that its URL last gave under another token, and counts that as evidence.

    `old_token` is the one in the page's URL. `new_token` is the one in its links, and may be "".
    """
    checksum, weight = _checksum_and_weight(page, old_token, new_token)
    url = page.url.replace(old_token, "")
    previous = stats.digest(url)
    if previous is None:
        stats.put_digest(url, PageDigest(checksum, stable=weight == _STRONG_EVIDENCE))
        return
    is_same = previous.checksum == checksum
    stats.put_digest(url, PageDigest(checksum, stable=is_same))
    if weight and not site_uses_ids(stats):
        stats.add(_EVIDENCE_COUNTER, weight if is_same else -weight)


def _checksum_and_weight(page: Page, old_token: str, new_token: str) -> tuple[int, int]:
    """A checksum of the page without its tokens, and how much evidence it is if that matches or differs.

    The fewer links have the token, the likelier it is an item's id, and the more of the page has to match.
    """
    links_with_token = sum(1 for link in page.links if new_token in link) if new_token else 0
    title = page.title.replace(new_token, "")
    if links_with_token >= _MANY_LINKS:
        checksum = crc32(title.replace(old_token, "").encode())
        return crc32(page.data, checksum), _STRONG_EVIDENCE

    page_text = b" ".join(text.text_nodes(page.body))
    if new_token:
        page_text = page_text.replace(new_token.lower().encode(), b"")
    if links_with_token == 0:
        weight = 0
    elif links_with_token == 1:
        weight = _WEAK_EVIDENCE  # it may be the id of the next item
    else:
        own_token = old_token.lower().encode()
        weight = _WEAK_EVIDENCE if own_token in page_text else _STRONG_EVIDENCE  # an item's page often shows its id
        page_text = b" ".join(text.words(page_text.replace(own_token, b"")))
    checksum = crc32(page_text, crc32(title.encode()))
    return crc32(page.data, checksum), weight


def site_uses_ids(stats: TrapStats) -> bool:
    """Whether there is enough evidence that the domain's tokens are session ids."""
    return stats.count(_EVIDENCE_COUNTER) >= _EVIDENCE_NEEDED


def already_fetched(stats: TrapStats, url: str) -> bool:
    """Whether this URL, given without its session id, was fetched under another id and would give the same page."""
    previous = stats.digest(url)
    return previous is not None and previous.stable


def without_id(url: str, other_id: str) -> str:
    """Takes out the URL's session id, which is assumed to be its first token that is as long as `other_id`."""
    for token in random_tokens(url):
        if len(token) == len(other_id):
            return url.replace(token, "")
    return url
