"""Job options as they are stored: the names derived from them, and the check of a decoded job."""

import math

import pytest

from crawlstream.jobs.definition import choose_name
from crawlstream.jobs.seeds import SeedInput
from crawlstream.schemas.domain_options import DomainOptions
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import SPEC, JobSpec
from crawlstream.schemas.option_checks import check_stored
from crawlstream.schemas.options import JobOptions, check_options
from crawlstream.schemas.proxies import Proxy
from crawlstream.schemas.rules import Field, Follow, Rule
from crawlstream.schemas.steps import Step

LIMITS = {
    "scope": "Domain",
    "include": ["/a/", r"\.html$"],
    "exclude": "logout",
    "ignore_params": "default,Ref",
    "max_depth": 0,
    "max_pages": "1,000",
    "max_pages_per_domain": "none",
    "delay": 0,
    "concurrency": 10_000,
    "timeout": "365d",
    "retries": 0,
    "patience": "5m",
    "max_body": "100MiB",
    "content_types": "text/html,image/*",
    "user_agent": " none ",
    "verify_tls": False,
    "sitemaps": False,
    "keep": "none",
    "ip_delay": "1ms",
    "max_rate": 0.001,
    "adaptive": False,
    "weights": ["/a=b=10", "/a=b=-100"],
    "revisit": "1h",
    "revisit_max": "2h",
    "revisit_only": "sources",
    "newer_than": "7d",
    "forget_after": "30d",
    "expire_after": 1,
    "duplicates": "exact",
    "follow_duplicates": False,
    "traps": False,
    "follow_links": False,
}
ACCESS = {
    "headers": ["Authorization: Token SECRET: key", "X-Empty:"],
    "user_agents": ["a/1", "b/2"],
    "cookies": "a=1; b=secret:b",
    "crawler_id": "us",
    "http2": True,
    "proxies": "EU=socks5h://[::1], proxy.test:3128, us=secret:pool",
    "proxy_region": "EU",
    "tls_profile": "Chrome",
    "render": "auto",
    "render_wait": ["none"],
}
DOMAINS = {
    "Bücher.DE.": {"delay": "2s", "concurrency": 1, "weight": 0.01},
    "a.test": ACCESS,
    "www.a.test": {"basic_auth": "secret:a", "headers": "none", "crawler_id": "none", "proxy_region": "none"},
    "[::1]": {"bearer_auth": "secret:b"},
}
ITEM = {"css": "li", "fields": {"link": "@href", "price": {"css": "b::text", "steps": ["strip", "number"]}}}
RULES = [
    {"name": "list", "urls": "/list", "fields": {"items": ITEM}, "follow": {"css": "a", "param": "p", "increment": 1}},
    {
        "fields": {"id": {"xpath": "//a:id", "default": 0}, "type": {"header": "Content-Type"}},
        "follow": {"builtin": "jsonld", "jmespath": "[].sku", "template": "/{}"},
        "namespaces": {"a": "urn:a"},
    },
]
# Each name is the one that release 82fc30b derives for these options and the seed http://a.test/.
NAMED = [
    ({}, "a.test-7a13c30b"),
    (LIMITS, "a.test-093d5bb0"),
    (ACCESS | {"render_timeout": 5, "headers": "A: b", "basic_auth": "secret:a"}, "a.test-4db855d2"),
    ({"domains": DOMAINS}, "a.test-295c8b57"),
    ({"extract": ["title=h1", "next=a.next@href", "text=@main_text"], "rules": RULES}, "a.test-2baf03c7"),
]


@pytest.mark.parametrize(("given", "name"), NAMED)
def test_a_derived_name_is_the_one_that_the_release_derives(given, name):
    summary = SeedInput(["http://a.test/"], None).scan(print)
    assert choose_name(None, summary, check_options(given)) == name


@pytest.mark.parametrize("given", [given for given, _ in NAMED] + [{"follow_actions": True}])
def test_whatever_a_command_stores_passes_the_check(given):
    options = JobOptions(**check_options(given))
    decoded = SPEC.from_record(SPEC.to_record(JobSpec("job", options))).options
    check_stored(decoded)
    assert decoded == options


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("concurrency", 0),
        ("delay", math.nan),
        ("delay", -1.0),
        ("timeout", math.inf),
        ("max_pages", 0),
        ("max_depth", -1),
        ("max_body", 0),
        ("max_rate", 0.0),
        ("scope", "site"),
        ("scope", "HOST"),
        ("keep", ("everything",)),
        ("exclude", ("(",)),
        ("weights", (("(", 1),)),
        ("weights", (("a", 101),)),
        ("user_agent", "a\r\nb: c"),
        ("headers", (("A", "b\r\nc: d"),)),
        ("basic_auth", "none"),
        ("proxies", (Proxy("ftp://a.test:1"),)),
        ("proxy_region", "eu"),
        ("domains", (DomainOptions("a.test", weight=0.0),)),
        ("domains", (DomainOptions("a.test", concurrency=0),)),
        ("domains", (DomainOptions("a.test", render=""),)),
        ("domains", (DomainOptions(""),)),
        ("extract", (Field("a", query="a["),)),
        ("extract", (Field("a", "sql", "a"),)),
        ("extract", (Field("a", query="a", default="{"),)),
        ("extract", (Field("a", query="a", fields=(Field("b", query="b", steps=(Step("regex", ("(",)),)),)),)),
        ("rules", (Rule(urls=("(",)),)),
        ("rules", (Rule(follow=(Follow(Field("1", query="a"), template="/"),)),)),
    ],
)
def test_a_value_that_no_command_could_store_is_named(key, value):
    with pytest.raises(InputError, match=f"^{key}"):
        check_stored(JobOptions(**{key: value}))
