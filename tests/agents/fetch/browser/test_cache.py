"""Which scripts and styles are cached, and for how long."""

import pytest

from crawlstream.agents.fetch.browser.cache import CACHE_SECONDS, AssetCache, is_cacheable
from crawlstream.agents.fetch.browser.devtools import BrowserResponse
from crawlstream.schemas.http import Response


def test_the_cache_is_bounded_in_size_and_age():
    cache, answer = AssetCache(25_000), BrowserResponse(200, b"", bytes(10_000))
    a, b, c = ((b"job", "", "", name) for name in "abc")
    for key in (a, a, b):
        cache.put(key, answer, 0)
    assert cache.get(a, 1) is answer
    cache.put(c, answer, 2)
    assert [cache.get(key, 3) for key in (a, b, c)] == [answer, None, answer]
    assert [cache.get(key, CACHE_SECONDS + 1) for key in (a, c)] == [None, answer]


@pytest.mark.parametrize(
    ("status", "headers", "kept"),
    [
        (200, {"vary": "Accept-Encoding"}, True),
        (200, {"cache-control": "max-age=5\nNo-Store"}, False),
        (200, {"cache-control": "no-cache"}, False),
        (200, {"vary": "Cookie"}, False),
        (302, {}, False),
        (503, {}, False),
    ],
)
def test_what_is_kept(status, headers, kept):
    assert is_cacheable(Response(status, headers)) is kept
