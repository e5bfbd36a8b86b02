from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlstream.schemas.dedup import DEFAULT_IGNORED_PARAMS, DedupRules
from crawlstream.schemas.domains import Domains, bundled_suffix_list, partition_of
from crawlstream.schemas.urls import canonical, hostname_of, origin_of

SITE = "https://a.example"
RULES = DedupRules(DEFAULT_IGNORED_PARAMS)
DOMAINS = Domains(bundled_suffix_list())
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize(
    ("target", "form"),
    [
        ("/%7euser/%41%2d%c3%A9?%61=%2f", "/~user/A-%C3%A9?a=%2F"),
        ("/p?utm_source=x", "/p"),
        ("/p?UTM_Source=x&&", "/p"),
        ("/p?utm%5Fsource=x&gclid", "/p"),
        ("/p?b=2&fbclid=x=y/z&a=1&utm_=", "/p?b=2&a=1"),
        ("/p?ASPSESSIONIDQQGG=x&id=1", "/p?id=1"),
        ("/p;JSESSIONID=A1.node2?id=1", "/p?id=1"),
        ("/a;jsessionid=1;v=2/b", "/a;v=2/b"),
        ("/p?PHPSESSID=1;topic=7", "/p?;topic=7"),
        ("/p?a=1&PHPSESSID=1;topic=7", "/p?a=1&;topic=7"),
    ],
)
def test_form(target, form):
    assert RULES.form(SITE + target) == SITE + form
    assert RULES.key(SITE + target) == RULES.key(SITE + form)


@pytest.mark.parametrize(
    "target",
    [
        *("/p?", "/p?b=2&a=1&a=1", "/p?a=&b&", "/P/", "//p", "/index.html"),
        *("/a%3Ab%2Fc?d=%26+%20", "/a:b", "/%2541", "/%7C|", "/100%", "/%2%46", "/%%32"),
        *("/p?sid=1&sessionid=2&ref=3&source=4&id=5", "/p?xgclid=1&gclid2=2&utm=3", "/p?q=utm_source"),
        *("/p?next=/q?utm_source=x", "/p?a=1%26gclid=2", "/p&gclid=1", "/p?a=1;jsessionid=2", "/utm_source=x"),
    ],
)
def test_what_may_choose_a_page_is_kept(target):
    assert RULES.form(SITE + target) == SITE + target


@pytest.mark.parametrize(
    "origin", ["http://a.example", "https://a.example.", "https://www.a.example", "https://a;jsessionid=1.example"]
)
def test_origin_is_kept(origin):
    assert RULES.form(origin + "/;jsessionid=1") == origin + "/"


@pytest.mark.parametrize(
    ("ignored", "query", "kept"),
    [
        ([], "?utm_source=x&&=1", "?utm_source=x&&=1"),
        ([""], "?&=1", "?&=1"),
        (["*"], "?a=1&b", ""),
        (["*_id", "a*b*c"], "?x_id=1&x_idx=2&abbc=3&acb=4&v=x_id", "?x_idx=2&acb=4&v=x_id"),
        (["a.b", "f[x]", "(?"], "?a.b=1&axb=2&f[x]=3&(?=4", "?axb=2"),
        (["тег", "a b"], "?%d1%82%d0%b5%d0%b3=1&a%20b=2", ""),
        pytest.param(["*a*a*a*a*b"], "?" + "a" * 16_000, "?" + "a" * 16_000, id="no backtracking"),
    ],
)
def test_own_list(ignored, query, kept):
    assert DedupRules(ignored).form(f"{SITE}/{query}") == f"{SITE}/{kept}"


def test_stored_keys_do_not_change():
    # printf https://a.example/ | b2sum -l 128
    assert RULES.key(SITE + "/").hex() == "6b6c70ad956a4f1f4873497f2c5e20ff"


def test_every_escape():
    for code in range(256):
        plain = chr(code).isascii() and (chr(code).isalnum() or chr(code) in "-._~")
        high, low = f"{code:02X}"
        for escape in (high + low, high.lower() + low, high + low.lower(), (high + low).lower()):
            assert RULES.form(f"{SITE}/x%{escape}") == f"{SITE}/x" + (chr(code) if plain else f"%{high}{low}")


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


@SEEDED
@given(texts(*"%25aF/?&", "%25", "%32", "%46", "%2f", "%7e"))
def test_respelling_keeps_the_bytes_that_a_server_reads(target):
    url = f"{SITE}/{target}"
    assert unquote_to_bytes(RULES.form(url)) == unquote_to_bytes(url)


@SEEDED
@given(st.lists(st.sampled_from(["a=1", "b", "a=gclid", "utm_x=1", "GCLID=2", "gclid", "gclids=3"]), min_size=1))
def test_agrees_with_filtering_a_list(parameters):
    kept = [parameter for parameter in parameters if parameter.partition("=")[0].lower() not in ("utm_x", "gclid")]
    assert RULES.form(f"{SITE}/?{'&'.join(parameters)}") == f"{SITE}/?{'&'.join(kept)}".removesuffix("?")


@SEEDED
@given(texts("a", ".", "É", "%41", "co.uk", ";jsessionid=1", ":81", "&gclid=1"), texts(*"/?&;a", "%2e", "gclid=1"))
def test_equal_urls_share_a_partition(host, target):
    url = canonical(f"http://a{host}/{target}")
    if url is not None:
        # Equal keys mean equal forms, and the form alone gives the partition.
        form = RULES.form(url)
        assert origin_of(form) == origin_of(url)
        assert RULES.key(form) == RULES.key(url)
        assert len({partition_of(DOMAINS.of(hostname_of(each)), 64) for each in (url, form)}) == 1
