import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlstream.schemas.urls import (
    MAX_HOST_LENGTH,
    MAX_URL_LENGTH,
    canonical,
    host_of,
    hostname_of,
    origin_of,
    target_of,
)

BASE = "https://a.example/dir/page?x=1"
LONGEST_HOST = "a" * MAX_HOST_LENGTH
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize(
    ("href", "expected"),
    [
        ("", BASE),
        ("#top", BASE),
        ("?", "https://a.example/dir/page?"),
        ("\n\t /fir\nst \n", "https://a.example/first"),
        ("/a #b", "https://a.example/a%20"),
        ("../../x/./%2e%2E/guide", "https://a.example/guide"),
        ("\\\\b.example\\x", "https://b.example/x"),
        ("HTTP://B.Example:80", "http://b.example/"),
        ("//user:p%40ss@b.example/@me?to=a@b", "https://b.example/@me?to=a@b"),
        ("/@me", "https://a.example/@me"),
        ("/page:2/a%3ab?q=a+b%2Cc&next=%2Fa", "https://a.example/page:2/a%3ab?q=a+b%2Cc&next=%2Fa"),
        ("/^|{é}?^|{é}'", "https://a.example/%5E|%7B%C3%A9%7D?^|{%C3%A9}%27"),
        ("/100%", "https://a.example/100%"),
        ("//Bücher.example./", "https://xn--bcher-kva.example./"),
        ("//faß.example/", "https://xn--fa-hia.example/"),
        ("//a..example/", "https://a..example/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[0:0::1]:8080", "http://[::1]:8080/"),
        ("/a\0b\ud800?\udfff", "https://a.example/a%00b%EF%BF%BD?%EF%BF%BD"),
        ("mailto:a@b.example", None),
        (" JavaScript:void(0)", None),
        ("ftp://b.example/", None),
        ("blob:https://a.example/1", None),
        ("http://", None),
        ("http://[", None),
        ("http://b.example:65536/", None),
        ("http://a b/", None),
        ("http://\ud800/", None),
    ],
    ids=ascii,
)
def test_link(href, expected):
    assert canonical(href, BASE) == expected


@pytest.mark.parametrize(
    ("href", "base", "expected"),
    [
        ("/a", None, None),
        ("/a", "not a base", None),
        ("a", "http://u:p@b.example/\ud800/#f", "http://b.example/%EF%BF%BD/a"),
        ("a", "http://b.example/^/", "http://b.example/%5E/a"),
        ("http://b.example", "about:blank", "http://b.example/"),
    ],
    ids=ascii,
)
def test_base(href, base, expected):
    assert canonical(href, base) == expected


def test_length_is_left_to_the_caller():
    assert len(canonical("a" * MAX_URL_LENGTH, BASE)) > MAX_URL_LENGTH


@pytest.mark.parametrize(
    "href",
    [
        f"http://{LONGEST_HOST}:8080/",
        "//" + "%61" * MAX_HOST_LENGTH,
        f"http://{'u' * 999}:{'p' * 999}@b.example/",
        "http://b.example" + " " * 999,
        "é" * 999,
        "/" + "é" * 999,
        "https:" + "é" * 999,
    ],
    ids=lambda href: ascii(href[:12]),
)
def test_long_link_with_a_possible_host(href):
    assert canonical(href, BASE) is not None


@pytest.mark.parametrize("start", ["http://", " //", "\\\t/", "http:", "ws://", "HTTPS:///u:p@"])
def test_overlong_host_is_invalid(start):
    assert canonical(f"{start}{LONGEST_HOST}a/", BASE) is None
    assert canonical(start + "é." * 100, BASE) is None  # too long only as punycode
    # Were it converted, this would outlast the test's timeout.
    assert canonical(start + "".join(map(chr, range(0x4E00, 0x9E00))) * 20 + "\u0301\u0316" * 10**6, BASE) is None


@pytest.mark.parametrize(
    ("encoding", "query", "expected"),
    [
        ("gb2312", "春天", "%B4%BA%CC%EC"),
        ("GBK", "€😀", "%80%26%23128512%3B"),
        ("gb18030", "€😀\ufe10", "%A2%E3%949%FC6%A6%D9"),
        ("big5", "功€十仝", "%A5\\%A3%E1%A4Q%C6%DF"),
        ("shift_jis", "表髙¥ｱ\u2212", "%95\\%FB%FC\\%B1%81|"),
        ("euc-jp", "①ｱé", "%AD%A1%8E%B1%26%23233%3B"),
        ("iso-2022-jp", "あaｱ¥~é", "%1B$B$%22%1B(Ba%1B$B%%22%1B(J\\%1B(B~%26%23233%3B"),
        ("iso-2022-jp", "Ａ", "%1B$B%23A%1B(B"),
        ("euc-kr", "한똠", "%C7%D1%8Cc"),
        ("latin1", "é€\x81я", "%E9%80%81%26%231103%3B"),
        ("windows-1251", "я я%20'\n", "%FF%20%FF%20%27"),
        ("windows-1251", "я #я", "%FF%20"),
        ("windows-1251", "\ud800", "%26%2365533%3B"),
        ("koi8-u", "ў", "%AE"),
        ("x-user-defined", "\uf780", "%80"),
        ("UTF-8", "é", "%C3%A9"),
        ("utf-16", "é", "%C3%A9"),
        ("iso-2022-kr", "é", "%C3%A9"),
        ("no such", "é", "%C3%A9"),
        ("\ud800", "é", "%C3%A9"),
    ],
    ids=ascii,
)
def test_query_is_in_the_encoding_of_the_page_and_the_path_is_not(encoding, query, expected):
    assert canonical(f"/书?{query}", BASE, encoding) == f"https://a.example/%E4%B9%A6?{expected}"


def test_question_mark_in_a_fragment_starts_no_query():
    assert canonical("/é#?é", BASE, "windows-1252") == "https://a.example/%C3%A9"


@pytest.mark.parametrize(
    ("url", "origin", "host", "hostname", "target"),
    [
        ("http://a/", "http://a", "a", "a", "/"),
        ("https://a.b:8443//x:1?y=/z", "https://a.b:8443", "a.b:8443", "a.b", "//x:1?y=/z"),
        ("http://[::1]/?", "http://[::1]", "[::1]", "[::1]", "/?"),
        ("http://[::1]:81/a", "http://[::1]:81", "[::1]:81", "[::1]", "/a"),
    ],
)
def test_parts(url, origin, host, hostname, target):
    assert (origin_of(url), host_of(url), hostname_of(url), target_of(url)) == (origin, host, hostname, target)
    assert (host_of(origin), hostname_of(origin)) == (host, hostname)


PIECES = [*"/\\.?#@:;%^|[]' \t\n\0aZ1éß書。\xad\ud800", "..", "%2e", "%41", "xn--", "0x", "[::1]", ":80", "a" * 130]
LINKS = st.builds(
    str.__add__,
    st.sampled_from(["", "//", "http://", "HTTPS://a.example", "http:", "/"]),
    st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text(),
)


@SEEDED
@given(LINKS, st.none() | st.just(BASE) | LINKS, st.sampled_from(["utf-8", "shift_jis", "iso-2022-jp", "latin1"]))
def test_result_is_printable_ascii_and_its_own_canonical_form(href, base, encoding):
    url = canonical(href, base, encoding)
    if url is not None:
        assert canonical(url) == canonical(url, BASE, encoding) == url
        assert all("!" <= character <= "~" and character != "#" for character in url)
        assert "@" not in origin_of(url)
        assert origin_of(url) + target_of(url) == url
