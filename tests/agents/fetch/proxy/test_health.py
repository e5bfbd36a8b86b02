"""Which proxy takes the next request, and how a job's proxies are read."""

import pytest

from crawlstream.agents.fetch.proxy.health import DEMOTION_SECONDS, MAX_BACKOFF, ProxyHealth
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import Proxy, proxy_address, read_proxies

A, B = PROXIES = proxy_address("a.test:1"), proxy_address("b.test:1")
DOWN = FetchError("proxy_error", "down", True)


def picks(health, now, origin="site", count=4):
    return [health.pick(PROXIES, origin, (), now) for _ in range(count)]


def test_a_backoff_doubles_with_each_failed_probe_and_ends_with_a_success():
    health, now = ProxyHealth(), 100.0
    for _ in range(5):  # under way together
        health.record_failure(A, DOWN, 99, now)
    for pause in (1, 2, 4, 8, 16, MAX_BACKOFF, MAX_BACKOFF):
        assert A not in picks(health, now + pause - 0.01)
        now += pause
        assert picks(health, now).count(A) == 1
        health.record_failure(A, DOWN, now, now)
    health.record_success(A, now - 1)
    assert A not in picks(health, now)
    health.record_success(A, now + 1)
    assert picks(health, now).count(A) == 2


def test_a_probe_that_learns_nothing_leaves_it_to_the_next_request():
    health = ProxyHealth()
    health.record_failure(A, DOWN, 0, 0)
    assert health.pick([A], "site", (), 5) == A and health.pick([A], "site", (), 6) is None
    health.end_probe(A, 0)
    assert health.pick([A], "site", (), 6) is None
    health.end_probe(A, 5)
    assert health.pick([A], "site", (), 7) == A


def test_a_demoted_proxy_is_one_origins_last_choice_for_a_while():
    health = ProxyHealth()
    health.demote(A, "site", 0)
    assert picks(health, 1) == [B] * 4 and picks(health, 1, "other").count(A) == 2
    assert health.pick(PROXIES, "site", {B}, 1) == A
    assert picks(health, DEMOTION_SECONDS).count(A) == 2


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        ("none", []),
        ([], []),
        ("Host:3128, EU=socks5h://[::1]", [Proxy("http://host:3128"), Proxy("socks5h://[::1]:1080", "eu")]),
        ({"us": ["https://p.test/", "secret:pool"]}, [Proxy("https://p.test:443", "us"), Proxy("secret:pool", "us")]),
    ],
)
def test_what_a_job_stores(value, stored):
    assert list(read_proxies(value)) == stored


@pytest.mark.parametrize(
    "value",
    ["", [""], {"eu": []}, "none,p.test", "socks4://p.test", "p.test:0", "p.test/x", "http://ann:s3cret@p.test"],
)
def test_what_it_refuses(value):
    with pytest.raises(InputError, match="must") as caught:
        read_proxies(value)
    assert "s3cret" not in str(caught.value)


def test_credentials():
    assert proxy_address("socks5://a%40b:%FF%3A@p.test").credentials == (b"a@b", b"\xff:")
    for url in ("http://ann:1234#5@p.test", "http://ann:1234/5@p.test", f"socks5://ann:{'1234' * 64}@p.test"):
        with pytest.raises(ValueError, match="must") as caught:
            proxy_address(url)
        assert "1234" not in str(caught.value)
