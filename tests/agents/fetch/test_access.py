"""Which request gets which of a job's options, and how those are read."""

from types import SimpleNamespace

import pytest

from crawlstream.agents.fetch.access.client import SiteClient
from crawlstream.agents.fetch.access.redact import redact_response
from crawlstream.agents.fetch.access.secrets import SecretStore
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.robots.rules import parse_robots
from crawlstream.cli.flags import job_of
from crawlstream.jobs.definition import choose_name
from crawlstream.jobs.seeds import SeedSummary
from crawlstream.schemas.domains import bundled_suffix_list
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.http import FetchError, Request, Response
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.manifest import Manifest, Partitioner
from crawlstream.schemas.messages import PAGE
from crawlstream.schemas.option_checks import check_together
from crawlstream.schemas.options import JobOptions, check_options
from crawlstream.schemas.secrets import SecretError, read_secret

PARTITIONER = Partitioner(Manifest(1, 1, "", "", "", bundled_suffix_list()))
SECRETS = {"a": "first-token", "b": "second-token", "login": "Aladdin:open sesame", "two": "one\ntwo", "blank": "\n"}
SECRETS["paid"] = "# ours\nhttp://u:p%40ss@p1.test:8000\r\nsocks5://p2.test, http://u:a,b@p3.test:1\n"


@pytest.fixture
def prepare(tmp_path):
    for name, text in SECRETS.items():
        (tmp_path / name).write_text(text)

    def run(url, seed="https://shop.com/", page=None, **options):
        job = Job(JobSpec("job", check_together(JobOptions(**check_options(options)))))
        client = SiteClient(None, SecretStore(tmp_path), PARTITIONER)
        prepared = client.prepare(Request(url), job.fetch_options[PAGE], job.sites, seed, page=page)
        headers = dict(prepared.request.headers)
        cookies = dict(pair.split("=") for pair in headers.pop("Cookie", "").split("; ") if pair)
        return SimpleNamespace(headers=headers, cookies=cookies, options=prepared.options)

    return run


@pytest.mark.parametrize(
    ("seed", "url", "scope", "sent"),
    [
        ("https://shop.com/", "https://shop.com/a", "host", True),
        ("shop.com", "https://www.shop.com/", "host", True),
        ("https://www.shop.com/", "https://shop.com/", "host", True),
        ("http://shop.com/", "https://shop.com/", "host", True),
        ("https://shop.com/", "http://shop.com/", "host", False),
        ("https://shop.com/", "https://shop.com:8443/", "host", False),
        ("https://shop.com/", "https://myshop.com/", "any", False),
        ("https://shop.com/", "https://shop.com.evil.com/", "any", False),
        ("https://api.shop.com/", "https://blog.shop.com/", "any", False),
        ("https://api.shop.com/", "https://blog.shop.com/", "domain", True),
        ("https://github.io/", "https://someone.github.io/", "any", False),
        ("", "https://shop.com/", "host", False),
    ],
)
def test_where_a_jobs_credentials_go(prepare, seed, url, scope, sent):
    request = prepare(url, seed, scope=scope, bearer_auth="secret:a", cookies="c=d", headers="X-Key: secret:b")
    expected = ({"Authorization": "Bearer first-token", "X-Key": "second-token"}, {"c": "d"}) if sent else ({}, {})
    assert (request.headers, request.cookies) == expected


def test_another_domains_page_cannot_borrow_credentials(prepare):
    options = {"domains": {"bank.com": {"bearer_auth": "secret:a"}}}
    assert prepare("https://bank.com/", **options).headers == {"Authorization": "Bearer first-token"}
    assert prepare("https://bank.com/", page="https://www.bank.com/", **options).headers
    assert prepare("https://bank.com/", page="https://shop.com/", **options).headers == {}
    assert prepare("http://bank.com/", **options).headers == {}


def test_tables_lie_over_the_job_and_the_longer_name_wins(prepare):
    domains = {
        "shop.com": {"headers": {"x-b": "2", "X-C": "2"}, "basic_auth": "secret:login", "crawler_id": "none"},
        "api.shop.com": {"headers": {"X-C": "3"}, "http2": True},
        "open.shop.com": {"basic_auth": "none", "headers": "none"},
    }
    options = {"headers": {"X-A": "1", "X-B": "1"}, "bearer_auth": "secret:a", "crawler_id": "me", "domains": domains}
    request = prepare("https://v1.api.shop.com/", **options)
    login = "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="  # RFC 7617's example
    assert request.headers == {"X-A": "1", "x-b": "2", "X-C": "3", "Authorization": login}
    assert request.options.http2 and not prepare("https://shop.com/", **options).options.http2
    assert prepare("https://open.shop.com/", **options).headers == {}
    assert prepare("https://other.com/", **options).headers == {"X-A": "1", "X-B": "1", "X-Crawler-Id": "me"}


@pytest.mark.parametrize(
    ("host", "proxies"),
    [
        ("shop.com", ["http://eu.test:1"]),
        ("us.com", ["http://p1.test:8000", "socks5://p2.test:1080", "http://p3.test:1"]),
        ("own.com", ["http://own.test:2"]),
        ("direct.com", []),
    ],
)
def test_proxies_by_domain_and_region(prepare, host, proxies):
    domains = {"us.com": {"proxy_region": "US"}, "own.com": {"proxy": "own.test:2"}, "direct.com": {"proxies": "none"}}
    options = {"proxies": {"eu": "http://eu.test:1", "us": "secret:paid"}, "proxy_region": "eu", "domains": domains}
    chosen = prepare(f"https://{host}/", **options).options.proxies
    assert list(map(str, chosen)) == proxies
    assert [proxy.password for proxy in chosen if proxy.trusted] == (["p@ss", None, "a,b"] if host == "us.com" else [])


@pytest.mark.parametrize(
    ("options", "url", "agent"),
    [
        ({}, "https://shop.com/", ""),
        ({}, "http://shop.com/", JobOptions().user_agent),
        ({"user_agent": "mine/1"}, "https://shop.com/", "mine/1"),
        ({"user_agent": "crawlstream/1 (+me)"}, "https://shop.com/", "crawlstream/1 (+me)"),
    ],
)
def test_a_tls_profile_names_itself_unless_the_job_has_a_name(prepare, options, url, agent):
    assert prepare(url, tls_profile="chrome", **options).options.user_agent == agent


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"bearer_auth": "secret:absent"}, "set CRAWLSTREAM_SECRET_ABSENT"),
        ({"bearer_auth": "secret:blank"}, "the secret blank is empty"),
        ({"bearer_auth": "secret:two"}, "must be one line"),
        ({"basic_auth": "secret:a"}, "must be user:password"),
        ({"proxies": "secret:login"}, "each proxy in the secret login must be a URL"),
    ],
)
def test_a_secret_that_will_not_do_is_named_and_not_quoted(prepare, options, problem):
    with pytest.raises(FetchError, match=problem) as raised:
        prepare("https://shop.com/", **options)
    assert raised.value.reason == "setup_error"
    assert not any(part in str(raised.value) for part in ("first-token", "sesame", "one\n"))


@pytest.mark.parametrize("name", ["../outside", "/etc/hostname", "", ".", "a/b", "PATH", "HOME"])
def test_a_name_reaches_only_what_is_set_aside(tmp_path, name):
    (tmp_path / "outside").write_text("not for jobs")
    (tmp_path / "secrets").mkdir()
    with pytest.raises(SecretError):
        read_secret(name, tmp_path / "secrets")


@pytest.mark.parametrize("saved", [b"pa ss", b"pa ss\r\n", b"\xef\xbb\xbfpa ss\n", "pa ss\r\n".encode("utf-16")])
def test_a_secrets_file_is_read_as_editors_save_it(tmp_path, saved):
    (tmp_path / "my-key").write_bytes(saved)
    assert read_secret("my-key", tmp_path, {}) == "pa ss"
    assert read_secret("my-key", tmp_path, {"CRAWLSTREAM_SECRET_MY_KEY": "first"}) == "first"


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"basic_auth": "me:hunter22"}, "basic_auth must be secret:NAME"),
        ({"bearer_auth": "hunter22"}, "bearer_auth must be secret:NAME"),
        ({"headers": "Authorization: Bearer hunter22"}, "would be written to Kafka"),
        ({"headers": "Cookie: a=hunter22"}, "set by the option cookies"),
        ({"headers": "Bearer hunter22"}, "must give each name one text"),
        ({"headers": {"X-A": "hunter22\r\nX-B: 1"}}, "X-A must be one line"),
        ({"headers": {"X A hunter22": "1"}}, "a name with a space"),
        ({"headers": "Host: other"}, "set by crawlstream itself"),
        ({"headers": ["X-A: 1", "x-a: 2"]}, "x-a is given twice"),
        ({"cookies": {"a": "secret:../hunter22"}}, "secret:NAME must have a name"),
        ({"proxies": "http://me:hunter22@proxy.test:1"}, "set aside as a secret"),
        ({"proxies": "proxy.test:1:me:hunter22"}, "must be a URL"),
        ({"domains": {"a.com": {"basic_auth": "me:hunter22"}}}, "basic_auth of a.com must be secret:NAME"),
        ({"domains": {"a.com": {"basic_auth": {"user": "me", "password": "hunter22"}}}}, "must be secret:NAME"),
        ({"domains": {"api.a.com": {"delay": 1, "http2": True}}}, "write a.com for api.a.com"),
        ({"basic_auth": "secret:a", "bearer_auth": "secret:b"}, "only one of"),
        ({"proxies": "eu=p.test:1", "domains": {"a.com": {"proxy_region": "us"}}}, "of a.com is us.*regions are eu"),
        ({"render_wait": "h1"}, "render_wait needs --render"),
        ({"render_wait": "div["}, "render_wait must be a CSS selector"),
    ],
)
def test_a_bad_option_is_refused_without_its_secret(options, problem):
    with pytest.raises(InputError, match=problem) as raised:
        check_together(JobOptions(**check_options(options)))
    assert "hunter22" not in str(raised.value)


def test_a_flag_replaces_one_entry_of_the_file(tmp_path):
    (file := tmp_path / "job.toml").write_text('[headers]\nX-A = 1\nX-B = "2"\n[extract]\na = "h1"\nb = "h2"\n')
    options = job_of({"config": file, "headers": ("x-b: 3",), "extract": ("c=p",), "cookies": ("a=1; b=2",)})[1]
    assert options["headers"] == (("X-A", "1"), ("x-b", "3"))
    assert [field.name for field in options["extract"]] == ["a", "b", "c"]
    assert options["cookies"] == (("a", "1"), ("b", "2"))


def test_a_derived_name_is_that_of_earlier_releases():
    options = check_options({"delay": 2, "domains": {"a.com": {"delay": 5}}})
    assert choose_name(None, SeedSummary(first="https://a.com/", fingerprint="f"), options) == "a.com-26dfd707"


@pytest.mark.parametrize(
    "form",
    [
        "a/b c&d+é<",
        "a/b%20c%26d%2B%C3%A9%3C",
        "a\\/b c&d+\\u00e9<",
        "a/b c&amp;d+é&lt;",
        "a%2fb+c%26d%2b%c3%a9%3c",
        "a&#x2F;b c&#38;d&#043;&eacute;&amp;lt;",
        "a\\u002Fb%2520c\\x26d+\\u00E9\\u003c",
    ],
)
def test_a_secret_is_redacted_in_each_form(form):
    response = Response(200, {"x": form.encode().decode("latin-1")}, [f"k={form}", "s=new", "other=1"], f"/?{form}")
    response.body = f"[{form}] short".encode()
    response = redact_response(response, ("a/b c&d+é<", "short"), ["s"])
    assert (response.body, response.headers, response.location) == (
        b"[REDACTED] short",
        {"x": "REDACTED"},
        "/?REDACTED",
    )
    assert response.set_cookies == ["other=1"]


def test_a_near_miss_of_a_long_secret_is_left():
    response = redact_response(Response(200, {}, body=b"a-" * 60 + b"y"), ("a-" * 60 + "x",))
    assert response.body == b"a-" * 60 + b"y"


def test_the_start_of_a_secret_at_the_end_of_a_cut_body_goes_too():
    response = redact_response(Response(200, {}, body=b"key=first-tok", cut=True), ("first-token",))
    assert response.body == b"key="


def test_a_rule_of_robots_txt_that_names_a_secret_still_forbids():
    response = Response(200, {}, body=b"# acmecorp\nUser-agent: *\nDisallow: /acmecorp/x\nAllow: /acmecorp/xy")
    response = redact_response(response, ("acmecorp",), is_robots=True)
    assert b"acmecorp" not in response.body
    assert parse_robots(response.body, "bot").refusal("/acmecorp/x") and parse_robots(response.body, "bot").refusal(
        "/a/xy"
    )
