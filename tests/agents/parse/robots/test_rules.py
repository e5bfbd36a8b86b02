import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlstream.agents.parse.robots.rules import MAX_ROBOTS_BYTES, Rules, parse_robots
from crawlstream.schemas.headers import product_token
from crawlstream.schemas.urls import canonical, target_of

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)
TOO_COSTLY = "too many wildcard rules to check against a URL of this length"
# Enough rules to bring in the index of wildcards.
PADDING = "".join(f"\nDisallow: /*unused{number}" for number in range(40))


def parse(text):
    return parse_robots(text.encode(errors="surrogateescape") if isinstance(text, str) else text, "crawlstream")


def allowed(rules, link):
    return rules.refusal(target_of(canonical("http://a.example" + link))) is None


@pytest.mark.parametrize(
    ("user_agent", "token"),
    [
        ("crawlstream/1.0", "crawlstream"),
        (" My-Bot (+https://a.example)", "my-bot"),
        ("MJ12bot;v1", "mj12bot"),
        ("archive.org_bot", "archive.org_bot"),
        ("(nameless)", ""),
    ],
)
def test_product_token(user_agent, token):
    assert product_token(user_agent) == token


@pytest.mark.parametrize("padding", ["", PADDING], ids=["few", "indexed"])
@pytest.mark.parametrize(
    ("lines", "forbidden", "permitted"),
    [
        ("Disallow: /a", ["/a", "/ab", "/a/b?c"], ["/", "/A", "/b/a"]),
        ("Disallow:", [], ["/"]),
        ("Disallow: /", ["/", "/robots.txt?x", "/a/robots.txt"], ["/robots.txt"]),
        ("Disallow: *", ["/"], []),
        ("Disallow: a\nDisallow: http://a.example/b\nDisallow: $", [], ["/", "/a", "/b"]),
        ("Disallow: /a # why\nDisallow:\t/b#c", ["/a", "/b"], ["/c"]),
        ("Disallow: /a\nAllow: /a", [], ["/a"]),
        ("Allow: /a\nDisallow: /a*", ["/a"], []),
        ("Disallow: /a***\nAllow: /ab", ["/abc"], []),
        ("Disallow: /\nAllow: /$", ["/a", "/?"], ["/"]),
        ("Disallow: /shop/\nAllow: /shop/*/page=*/$", ["/shop/a/", "/shop/a/page=2/b"], ["/shop/a/page=2/"]),
        ("Disallow: /*sort=\nDisallow: /cart?", ["/?sort=a", "/cart?"], ["/cart", "/?next=%3Fsort%3Da"]),
        ("Disallow: /a*a$", ["/aa", "/aba"], ["/a", "/aab"]),
        ("Disallow: /a$b\nDisallow: /c*$", ["/a$b", "/a%24b", "/cd"], ["/a"]),
        ("Disallow: /a%2A.html\nDisallow: /b%24", ["/a*.html", "/a%2a.html", "/b$c"], ["/ab.html", "/b"]),
        ("Disallow: /%7eme\nDisallow: /~you", ["/~me", "/%7Eme", "/%7e%79ou"], ["/%257Eme"]),
        ("Disallow: /ツ\nDisallow: /%c3%a9", ["/ツ", "/%e3%83%84", "/é"], ["/%E9"]),
        ("Disallow: /\udce9\udc85\udca0", ["/%E9%85%A0"], ["/é", "/%E9"]),
        ("Disallow: /a b\nDisallow: /*{^|'\"`}", ["/a b", "/{^|'\"`}", "/?{^|'\"`}"], ["/a", "/a+b"]),
        ("Disallow: /*?f[", ["/?f[a]", "/?f%5Ba%5D"], ["/?f"]),
        ("Disallow: /a%2fb\nDisallow: /*%3F\nDisallow: /c:", ["/a%2Fb", "/%3f"], ["/a/b", "/?", "/c%3A"]),
        ("Disallow: /p?to=https://b", ["/p?to=https://b", "/p?to=https%3a%2F%2Fb"], ["/p"]),
        ("Disallow: /p?to=https%3A%2F%2Fb", ["/p?to=https://b", "/p?to=https%3A%2F%2Fb"], ["/p"]),
        ("Disallow: /%61%62\nAllow: /abc", ["/ab"], ["/abc"]),
        ("Disallow: /*%", ["/a b", "/100%"], ["/a|*"]),
    ],
    ids=ascii,
)
def test_matching(lines, forbidden, permitted, padding):
    rules = parse(f"User-agent: *\n{lines}{padding}")
    assert [link for link in forbidden + permitted if allowed(rules, link)] == permitted


@pytest.mark.parametrize(
    ("agent", "ours"),
    [
        *((agent, True) for agent in ("crawlstream", "CrawlStream/2.0", "crawlstream*", "crawlstream bot", "* all")),
        *((agent, False) for agent in ("crawl", "stream", "crawlstream2", "crawlstream-news", "*bot", "")),
    ],
)
def test_agent_is_the_whole_token(agent, ours):
    assert allowed(parse(f"User-agent: {agent}\nDisallow: /"), "/") != ours


@pytest.mark.parametrize(
    ("text", "forbidden", "delay"),
    [
        ("Disallow: /a|Crawl-delay: 9|User-agent: *|Disallow: /b", "b", None),
        ("User-agent: *|Disallow: /a|Crawl-delay: 9|User-agent: crawlstream|Disallow: /b", "b", None),
        ("User-agent: *|Disallow: /|User-agent: crawlstream", "", None),
        ("User-agent: crawlstream|Disallow:|User-agent: *|Disallow: /", "", None),
        ("User-agent: *|Disallow: /a|User-agent: x|Disallow: /b|User-agent: *|Disallow: /c", "ac", None),
        ("User-agent: *||Sitemap: /s|Host: a|User-agent: x|Crawl-delay: 2||Disallow: /a", "a", 2),
        ("User-agent: *|Disallow: /a|User-agent: slow|Crawl-delay: 3600|Disallow: /b", "a", None),
        ("User-agent: slow|Crawl-delay: 3600|User-agent: *|Disallow: /a", "a", None),
        ("User-agent: *|Crawl-delay: 1|User-agent: slow|Crawl-delay: 3600|Disallow: /a", "a", 1),
        ("User-agent: *|Crawl-delay: 1|Crawl-delay: 3|Crawl-delay: x|Allow: /|Crawl-delay: 2", "", 3),
        ("useragent: *|dissallow: /a|DISALOW : /b|  Disallowed:/c", "abc", None),
        ("user agent *|diasllow /a|disallaw\t/b # why|Disallow /c and more|crawldelay 4", "ab", 4),
        ("# Gr\udcfc\udcdfe|User-agent: *|Disallow: /a # \udcff|Disallow: /b", "ab", None),
        ("<html><body>User-agent: *|Disallow: /a", "", None),
    ],
)
def test_groups(text, forbidden, delay):
    rules = parse(text.replace("|", "\n"))
    assert "".join(name for name in "abc" if not allowed(rules, "/" + name)) == forbidden
    assert rules.crawl_delay == delay


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        *{"0": 0, ".5": 0.5, "1,5": 1.5, "10s": 10, "2 seconds # why": 2}.items(),
        *((value, None) for value in ("", "-1", "nan", "inf", "1e999", "5 minutes", "٣", "9" * 400)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_crawl_delay(value, seconds):
    assert parse(f"User-agent: *\nCrawl-delay: {value}").crawl_delay == seconds


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff", "\ufeff\ufeff"], ids=ascii)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_refusal_names_the_line_however_the_file_is_saved(encoding, mark, newline):
    text = mark + newline.join(
        ["User-agent: *", "", "# Å\x85\u2028", "Disallow: /", "Disallow: /é # b", "Disallow: /é"]
    )
    assert parse(text.encode(encoding)).refusal("/%C3%A9") == "line 5: Disallow: /é"


def test_refusal_is_short_and_can_be_stored():
    refusal = parse("User-agent: *\nDisallow: /\udce9" + "*" * 9000).refusal("/%E9")
    assert refusal == "line 2: Disallow: /%E9" + "*" * 198 + "..."


def test_sitemaps_belong_to_no_group():
    text = "Sitemap: /a.xml\nUser-agent: x\nsite-map:HTTP://B/é?x=1 # c\nSitemap: /a.xml\nSitemap:\nSitemap http://c/\udce9"
    assert parse(text).sitemaps == ["/a.xml", "HTTP://B/é?x=1", "http://c/%E9"]


def test_empty_file_allows_everything():
    assert parse(b"") == Rules()
    assert Rules().refusal("/") is None


@pytest.mark.parametrize(
    ("kept", "rest", "forbidden"),
    [("Disallow: /", "b\nDisallow: /c", "a"), ("Disallow: /", "", "a"), ("Disallow: /b\n", "Disallow: /c", "ab")],
)
def test_line_that_the_size_limit_cuts_is_dropped(kept, rest, forbidden):
    rules = parse("User-agent: *\n" + f"\nDisallow: /a\n{kept}".rjust(MAX_ROBOTS_BYTES - 14, "#") + rest)
    assert "".join(name for name in "abc" if not allowed(rules, "/" + name)) == forbidden


def test_large_honest_file_is_within_the_match_limit_on_the_longest_url():
    rules = parse("User-agent: *\n" + "".join(f"Disallow: /*/item-{number}/*?print=\n" for number in range(12_000)))
    assert rules.refusal("/shop/item-11999/x?print=1") == "line 12001: Disallow: /*/item-11999/*?print="
    assert rules.refusal("/shop/item-12000/x?print=1&" + "text=some+words&" * 1000) is None
    assert rules.refusal("/shop/item-12000/x?print=1&ids=" + ",".join(map(str, range(3000)))) is None
    assert rules.refusal("/shop/" + "x" * 16_000 + "/item-7/?print=").startswith("line 9:")


def test_stars_do_not_backtrack():
    rules = parse("User-agent: *\nDisallow: /" + "*a" * 5000 + "*b")
    assert rules.refusal("/" + "a" * 16_000) is None
    assert rules.refusal("/" + "a" * 16_000 + "b").startswith("line 2")


def test_hostile_file_forbids_the_urls_that_are_too_costly_to_check():
    rules = parse(
        "User-agent: *\n" + "".join(f"Disallow: /*{'a' * n}*{'a' * 40}b{'a' * 40}*a*aaa\n" for n in range(900))
    )
    assert rules.refusal("/" + "a" * 16_000) == TOO_COSTLY
    assert rules.refusal("/page") is None


@pytest.mark.parametrize(
    "line", ["b'allow:*%x*a\\n' % n", "b'disallow:/%x\\n' % n", "b'*a' * 99", "b'\\xff' * 99", "b'sitemap:%x\\n' % n"]
)
def test_hostile_file_fits_a_memory_cap(line):
    code = f"""
import resource
from crawlstream.agents.parse.robots.rules import parse_robots
resource.setrlimit(resource.RLIMIT_DATA, (96 * 2**20,) * 2)
body = b"User-agent: *\\nDisallow: /x\\nAllow: /y" + b"".join({line} for n in range(50_000))
print(parse_robots(body[:511_999], "bot").refusal("/x"))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "line 2: Disallow: /x\n"


def by_the_rfc(lines, target):
    matches = [(0, True)]
    for allows, pattern in lines:
        expression = ".*".join(map(re.escape, pattern.removesuffix("$").split("*"))) + "$" * pattern.endswith("$")
        if re.match(expression, target):
            matches.append((len(pattern), allows))
    return max(matches)[1]


def paths(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=6).map(lambda parts: "/" + "".join(parts))


@SEEDED
@given(
    st.lists(st.tuples(st.booleans(), paths("a", "b", "aba", "*", "$", "/")), max_size=8),
    st.lists(paths("a", "b", "aba", "$", "/"), min_size=5, max_size=5),
    st.sampled_from(["", PADDING]),
    st.sampled_from(["", "x" * 300]),  # rules are sifted for a long URL
)
def test_agrees_with_a_plain_reading_of_the_rfc(lines, targets, padding, tail):
    text = "".join(f"\n{'Allow' if allows else 'Disallow'}: {pattern}" for allows, pattern in lines)
    rules = parse(f"User-agent: *{text}{padding}")
    for target in (start + tail for start in targets):
        assert (rules.refusal(target) is None) == by_the_rfc(lines, target)
        assert rules.refusal(target.replace("a", "%61")) == rules.refusal(target)


WORDS = [
    b"\nUser-agent:*",
    b"\nDisallow:",
    b"\nDisallow:/",
    b"\nCrawl-delay:",
    b"\nSitemap:",
    b"%2A",
    b"%24",
    b"\xff\xfe",
]


@SEEDED
@given(st.lists(st.sampled_from([*WORDS, *(bytes([byte]) for byte in b"*$%?/1\0\r")]) | st.binary(max_size=3)))
def test_any_bytes_give_rules_whose_text_can_be_stored(parts):
    rules = parse(b"".join(parts))
    assert rules.crawl_delay is None or 0 <= rules.crawl_delay < float("inf")
    for text in (*rules.sitemaps, rules.refusal("/1?%2A$") or ""):
        assert "\n" not in text.encode().decode()
