import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlstream.schemas.urls import MAX_URL_LENGTH, canonical, seed_url, without_password


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.example", "https://a.example/"),
        ("\ufeff WWW.A.example/A b?c#d\xa0\r\n", "https://www.a.example/A%20b?c"),
        ("//a.example/x", "https://a.example/x"),
        ("a.example/@me", "https://a.example/@me"),
        ("a.example?to=http://b.example:81/", "https://a.example/?to=http://b.example:81/"),
        ("bücher.example", "https://xn--bcher-kva.example/"),
        ("a.example:443", "https://a.example/"),
        ("a.example:80", "http://a.example/"),
        ("a.example:8443/x", "http://a.example:8443/x"),
        ("intranet:8080", "http://intranet:8080/"),
        ("localhost", "http://localhost/"),
        ("app.localhost/x", "http://app.localhost/x"),
        ("127.0.0.1", "http://127.0.0.1/"),
        ("127.0.0.1:443", "https://127.0.0.1/"),
        ("[::1]", "http://[::1]/"),
        ("[::1]:8000/x", "http://[::1]:8000/x"),
        ("HTTP://intranet", "http://intranet/"),
        ("https:/a.example", "https://a.example/"),
        ("https://127.0.0.1:8443", "https://127.0.0.1:8443/"),
    ],
    ids=ascii,
)
def test_accepted(text, expected):
    assert seed_url(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "empty"),
        *((text, "not a URL") for text in ("not a url", "word", "word.", "n/a", "/path", "./a.html", "?a", "#a.b")),
        *((text, "not a URL") for text in ("42", "3.14", "1.2.3", "0x7f.0.0.1", "12:30", "Note: see a.example")),
        *((text, "not a URL") for text in ("a.example,b.example", "a.example b.example", "a..example", "\ud800.a")),
        ("a.example/x\nb.example", "line break"),
        *((text, "invalid host") for text in ("http://", "http://[", "https://a.example:99999", "https://*.example")),
        ("http://https://a.example", "invalid host"),
        ("me@a.example", "e-mail"),
        *((text, "only http") for text in ("mailto:me@a.example", "ftp://a.example", "file:///a", "javascript:f()")),
        *((text, "credentials") for text in ("https://u:secret@a.example", "u:secret@a.example", "http://u@a.example")),
        ("a.example/" + "x" * MAX_URL_LENGTH, "longer than 16384"),
        ("a.example/" + "é" * (MAX_URL_LENGTH // 2), "longer than 16384"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_refused(text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        seed_url(text)
    assert "secret" not in str(refusal.value)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.sampled_from([*"/\\.:@?# a1é[]\ud800", "http://", "a.example", ":443", "1.2.3.4"])).map("".join))
def test_seed_is_canonical_or_refused_by_us(text):
    try:
        url = seed_url(text)
    except ValueError as error:
        assert str(error).startswith(("empty", "not a URL", "only http", "credentials", "an e-mail"))
    else:
        assert canonical(url) == seed_url(url) == url


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://u:secret@a.example/x@y", "https://u:***@a.example/x@y"),
        ("https://me@b.example:se@cr:et@a.example/", "https://me@b.example:***@a.example/"),
        ("https://u:se#cr/e?t@a.example/", "https://u:***@a.example/"),
        ("https://u:sec ret@a.example/", "https://u:***@a.example/"),
        ("https://u:1234@a.example/", "https://u:***@a.example/"),
        ("redis://:secret@a.example", "redis://:***@a.example"),
        ("http:\\\\u:secret@a.example", "http:\\\\u:***@a.example"),
        ("//u:secret@a.example", "//u:***@a.example"),
        (" u:secret@a.example", " u:***@a.example"),
        ("u:sec/ret@a.example", "u:***@a.example"),
        ("1,http://u:secret@a.example/,ftp://v:secret@b", "1,http://u:***@a.example/,ftp://v:***@b"),
    ],
)
def test_password_is_masked(text, expected):
    assert without_password(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "https://a.example:8443/@me",
        "a.example:8443/@me",
        "https://a.example/a:b@c",
        "http://[::1]/@me",
        "mailto:me@a.example",
        "me@a.example",
        "Note: ask me@a.example",
        pytest.param("@ " + "://a:a" * 500_000, id="no quadratic search"),
    ],
)
def test_text_without_a_password_is_unchanged(text):
    assert without_password(text) == text
