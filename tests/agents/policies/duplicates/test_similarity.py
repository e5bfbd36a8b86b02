"""Which pages are one page. Each case makes its nth version."""

import tracemalloc
import uuid
from hashlib import sha256

import pytest

from tests.agents.policies.duplicates.pages import CHINESE, THAI, html, links, prose, templated, unspaced, words

SHORT = prose("short", 12)
ARTICLE = prose("article", 400)
SEMANTIC = "nav", "footer"


def token(n):
    return sha256(bytes([n])).hexdigest()[:32]


def advert(n):
    return f'<a href="https://ads.example/click?n={n}"><img src="https://ads.example/{n}.png"></a>'


SAME = {
    "banner": lambda n: html(f"<div>{words(n, 40)}</div>", ARTICLE),
    "banner on a short page": lambda n: html(f"<div>{words(n, 10)}</div>", prose("short", 60)),
    "banner with a link": lambda n: html(links(f"/offer/{n}", text=words(n, 8)), ARTICLE),
    "banner on some": lambda n: html(f"<div>{words(n, 20 * (n % 2))}</div><!-- {n} -->", ARTICLE),
    "banner in a template": lambda n: templated(f"<p>{words(n, 12)}</p>{ARTICLE}", tags=SEMANTIC),
    "banner on a huge page": lambda n: html(f"<div>{words(n, 40)}</div>", prose("huge", 10_000)),
    "advert in the text": lambda n: html(prose(1, 300), f"<p>{words(n, 20)}{advert(n)}</p>", prose(2, 300)),
    "picture advert": lambda n: html(ARTICLE, advert(n)),
    "counter": lambda n: html(prose("short", 60), f"<p>Visitor {n}</p>"),
    "time on a short page": lambda n: html(SHORT, f"<p>Made 2026-01-0{n + 1}T10:0{n}:1{n}.{n}25Z</p>"),
    "time in the only line": lambda n: html(f"{words(0, 10)} as of Mon, 0{n + 1} Jan 2026 9:0{n}:1{n} GMT"),
    "time in the title": lambda n: html(SHORT, title=f"Status at 10:00:0{n}"),
    "session in the text": lambda n: html(SHORT, f"<p>Session {token(n)}, request {uuid.UUID(token(n + 9))}</p>"),
    "session in the links": lambda n: html(SHORT, links(*(f"/{k}?a=1&amp;sid={token(n)}" for k in range(30)))),
    "session in the paths": lambda n: html(SHORT, links(*(f"/{k};jsessionid={token(n)}" for k in range(30)))),
    "hidden field": lambda n: html(SHORT, f'<input type=hidden value="{n}">'),
    "script": lambda n: html(ARTICLE, f"<script>seen({n})</script>"),
    "Chinese": lambda n: html("，".join(unspaced(k or n + 99, 15, CHINESE) for k in range(-10, 20))),
    "Thai": lambda n: html(unspaced("a", 600, THAI), unspaced(n, 10, THAI), unspaced("b", 600, THAI)),
    "no punctuation": lambda n: html(f"{words('a', 200)} {words(n, 5)} {words('b', 200)}"),
}
DIFFERENT = {
    "articles": lambda n: html(prose(n, 100)),
    "Chinese": lambda n: templated(unspaced(n, 200, CHINESE)),
    "titles": lambda n: templated(f"<p>{n}</p>", 2000, title=f"Product {n}"),
    "ids as titles": lambda n: templated("", title=f"Order {token(n)}"),
    "headings": lambda n: templated(f"<h1>Shop</h1><h2 class=name>Product <b>{n}</b></h2>", 2000),
    "a paragraph in a template": lambda n: templated(prose(n, 40)),
    "a line in a marked template": lambda n: templated(f"<p>Product {n}</p>", 2000, SEMANTIC),
    "a line in a huge marked template": lambda n: templated(f"<p>Product {n}</p>", 8000, SEMANTIC),
    "little text": lambda n: html(f"<p>Product {n}</p><p>In stock. Add it to your basket, and pay later.</p>"),
    "pictures": lambda n: html(f'<img src="/{n}.jpg">'),
    "pictures with one caption": lambda n: templated(f'<img src="/{token(n)}.jpg">'),
    "frames": lambda n: html(SHORT, f"<iframe src=/{n}></iframe>"),
    "framesets": lambda n: f'<frameset><frame src="/{n}"></frameset>',
    "script shells": lambda n: html(f"<div id=app></div><script>show({n})</script>"),
    "script shells that wait": lambda n: html(SHORT, f"<script>show({n})</script>"),
    "script shells in a template": lambda n: templated(f"<script>show({n})</script>", tags=SEMANTIC),
    "lists": lambda n: html(ARTICLE, f"<p>Page {n}</p>", links(*(f"/item/{n}{k}" for k in range(10)))),
    "lists of other sites": lambda n: html(ARTICLE, links(*(f"//s{n}{k}.example/" for k in range(10)))),
    "lists by sid": lambda n: html(ARTICLE, links(*(f"/story?sid=10000{n}{k}" for k in range(10)))),
    "one link": lambda n: html(ARTICLE, links(f"http://www.a.test/page/{n + 1}")),
    "timetables": lambda n: html(SHORT, *(f"<p>Leaves at {k}:0{n}:00</p>" for k in range(20))),
}


@pytest.mark.parametrize("keep", [("text",), ()], ids=["text", "no text"])
@pytest.mark.parametrize("case", SAME)
def test_the_same_page_is_found(crawl, case, keep):
    crawl.use(duplicates="near", keep=keep)
    assert len({SAME[case](n) for n in range(4)}) == 4
    assert [crawl(f"{n}/page", SAME[case](n)) for n in range(4)] == [None, "0/page", "0/page", "0/page"]


@pytest.mark.parametrize("case", DIFFERENT)
def test_different_pages_stay_apart_and_their_exact_copies_do_not(crawl, case):
    assert [crawl(name, DIFFERENT[case](n)) for n, name in enumerate("abcdef")] == [None] * 6
    assert crawl("copy", DIFFERENT[case](4)) == "e"


def test_pages_that_show_the_number_in_their_url_stay_apart(crawl):
    assert not any(crawl(f"item?id={n}", templated(f"<p>Product {n}</p>", 2000)) for n in range(6))


@pytest.mark.parametrize("size", [300, 20_000])
def test_a_template_is_learned_from_the_first_page(crawl, size):
    assert crawl("", templated(prose("welcome", size // 10), size, title="Home")) is None
    assert [crawl("x" * n, templated(f"<p>Product {n}</p>", size)) for n in range(1, 11)] == [None] * 10


def test_more_may_change_where_pages_have_names_of_their_own(crawl):
    def version(name, n):
        return html(prose(name, 60), f"<p>{words(n, 20)}</p>", prose(name * 2, 60), title=name)

    assert [crawl(f"early/{n}", version("early", n)) for n in (1, 2)] == [None, None]
    assert not any(crawl(name, version(name, name)) for name in "xy")
    assert [crawl(f"late/{n}", version("late", n)) for n in (3, 4)] == [None, "late/3"]


def test_a_copy_is_found_among_many_pages_of_one_name_and_template(crawl):
    def version(n, banner):
        return templated(f"<p>{words(banner, 6)}</p>{prose(f'story {n}', 200)}")

    assert not any(crawl(f"{n}", version(n, n)) for n in range(100))
    assert [crawl(f"copy/{n}", version(n, n + 1000)) for n in range(100)] == [f"{n}" for n in range(100)]


def test_plain_text_and_other_encodings_are_compared_by_their_text(crawl):
    assert [crawl(f"{n}.txt", f"Note {n}\n{words(0, 300)}", content_type="text/plain") for n in (1, 2)][1] == "1.txt"
    crawl.use(duplicates="near", keep=())
    page = f"<title>Café</title><p>{'é'.join(words(1, 50))}"
    assert crawl("new", page.encode(), content_type="text/html; charset=utf-8") is None
    assert crawl("old", page.encode("latin-1"), content_type="text/html; charset=latin1") == "new"


@pytest.mark.parametrize(
    ("options", "near", "exact"),
    [
        ({}, "0", "0"),
        ({"keep": ("body",)}, None, "0"),
        ({"duplicates": "exact"}, None, "0"),
        ({"duplicates": "off"}, None, None),
    ],
)
def test_modes(crawl, options, near, exact):
    crawl.use(**options)
    assert [crawl(f"{k}", SAME["banner"](n)) for k, n in enumerate((0, 1, 0))] == [None, near, exact]


@pytest.mark.parametrize("how", [{"status": 404}, {"status": 301}, {"cut": True}, {"skipped": True}, {"body": ""}])
def test_some_responses_take_no_part(crawl, how):
    assert [crawl(name, **{"body": html(ARTICLE)} | how) for name in "ab"] == [None, None]
    assert not crawl.rows()


@pytest.mark.parametrize(
    "unit", ["a. ", "0:00:00 ", "0", "b", "，", "<h1 ", "<nav>", "</nav ", " href=a", "href='?sid=", "\0", "\udcff"]
)
def test_hostile_pages_take_little_memory_and_leave_small_rows(crawl, unit):
    body = (ARTICLE + unit * (300_000 // len(unit))).encode(errors="surrogateescape")
    tracemalloc.start()
    try:
        assert [crawl(name, body) for name in "ab"] == [None, "a"]
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    assert sum(map(len, crawl.rows().values())) < 4000
