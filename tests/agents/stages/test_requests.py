"""POSTs of seeds and rules, and values that links carry, through the whole pipeline."""

import json
import secrets
from dataclasses import replace
from itertools import pairwise
from urllib.parse import parse_qsl

import pytest

from crawlstream.schemas.http import FetchError
from crawlstream.schemas.messages import Retry
from tests.support.sites import Reply

A = "http://a.test/"
ROWS = {"rows": {"css": "li", "many": True}}
WORDS = ["ash", "birch", "cedar", "elm", "fir"]


def html(body, **headers):
    return Reply(body, headers={"Content-Type": "text/html", **headers})


def as_json(value):
    return Reply(json.dumps(value), headers={"Content-Type": "application/json"})


def moved(status, to):
    return Reply("", status, headers={"Location": to})


def form_of(sent):
    return dict(parse_qsl(sent.body.decode(), keep_blank_values=True))


def posts(sim):
    return [sent for sent in sim.web.log if sent.method == "POST"]


def hidden(name, value):
    return f'<input type="hidden" name="{name}" value="{value}">'


def search_form(token="csrf_token", action="/find"):
    return f'<form method="post" action="{action}">{hidden(token, secrets.token_hex(9))}<input name="q"></form>'


def test_seeds_are_told_apart_by_their_bodies_and_keep_the_delay(sim):
    sim.web.routes[A] = lambda sent: html(sent.body.decode())
    seeds = [{"url": A, "form": {"q": "é&"}}, {"url": A, "json": {"q": 1}}, {"url": A, "method": "post"}, A]
    result = sim.crawl(*seeds, seeds[0], {"url": A, "method": "PUT"}, delay=2)
    assert [(page["method"], page["request_body"]) for page in result.pages] == [
        ("POST", "q=%C3%A9%26"),
        ("POST", '{"q":1}'),
        ("POST", None),
        ("GET", None),
    ]
    assert [sent.headers["content-type"][12:] for sent in posts(sim)[:2]] == ["x-www-form-urlencoded", "json"]
    assert {(each["reason"], each["request_body"]) for each in result.unfetched} == {
        ("duplicate", "q=%C3%A9%26"),
        ("invalid_seed", None),
    }
    times = sim.web.times()
    assert min(later - earlier for earlier, later in pairwise(times)) >= 2


@pytest.mark.parametrize("token", ["csrf_token", "token", "authenticity_token"])
def test_a_search_form_on_every_page_is_posted_once(sim, token):
    sim.web.routes["*"] = lambda sent: html(
        f"<a href=/other>{sent.url}</a>{search_form(token)}", **{"Set-Cookie": "session=1"}
    )
    sim.crawl(A, rules=[{"follow": {"css": "form", "form": {"q": "lamp"}}}])
    [sent] = posts(sim)
    assert (sent.url, list(form_of(sent)), form_of(sent)["q"]) == (A + "find", [token, "q"], "lamp")
    assert (sent.headers["cookie"], sent.headers["referer"], sent.headers["origin"]) == ("session=1", A, A[:-1])


def test_markup_alone_makes_no_post(sim):
    sim.web.routes[A] = html(search_form() + "<a href=\"javascript:__doPostBack('a','')\">x</a>")
    sim.crawl(A, rules=[{"follow": ["form", "a", {"css": "form", "carry": {"x": "a"}}]}])
    assert not posts(sim)


@pytest.mark.parametrize(("scope", "cause"), [("host", "out of scope"), ("any", "on another site")])
def test_a_form_cannot_lead_the_body_elsewhere(sim, scope, cause):
    sim.web.routes[A] = html(search_form(action="http://b.test/"))
    [page] = sim.crawl(A, scope=scope, rules=[{"follow": {"css": "form", "form": {"q": "x"}}}]).pages
    assert not posts(sim)
    assert cause in page["errors"][0]


def web_forms(pager, state="__VIEWSTATE", size=10):
    """A list of five pages, whose place is kept in a hidden value that is never the same."""

    def respond(sent):
        fields = form_of(sent)
        number = int(fields.get(state, "1-").partition("-")[0])
        if fields.get("__EVENTARGUMENT"):
            number = int(fields["__EVENTARGUMENT"].removeprefix("Page$"))
        elif fields:
            number = min(number + 1, 5)
        value = f"{number}-{secrets.token_hex(size)}"
        return html(
            f"<form method=post>{hidden(state, value)}{hidden('__EVENTTARGET', '')}<input type=submit name=find>"
            f"<li>{WORDS[number - 1]}</li>{pager(number)}</form><p>At 10:15:{secrets.randbelow(50) + 10}"
        )

    return respond


def numbered(number):
    others = [each for each in range(1, 6) if each != number and abs(each - number) < 3]
    return "".join(f"<a href=\"javascript:__doPostBack('grid','Page${each}')\">{each}</a>" for each in others)


def next_link(number):
    return "<a href=\"javascript:__doPostBack('more','')\">Next</a>"


@pytest.mark.parametrize(
    ("site", "follow", "repeated"),
    [
        (web_forms(numbered, size=200_000), {"css": "a", "method": "POST"}, []),
        (web_forms(lambda n: next_link(n) * (n < 5)), {"css": "a", "form": {"__EVENTTARGET": "more"}}, []),
        (web_forms(next_link), {"css": "a", "method": "POST"}, ["fir"]),
        (web_forms(next_link, state="unheard_of"), {"css": "a", "method": "POST"}, ["fir"]),
    ],
)
def test_postbacks_reach_each_page_and_end(sim, site, follow, repeated):
    sim.web.routes[A] = site
    pages = sim.crawl(A, rules=[{"follow": follow, "fields": ROWS}]).pages
    assert [page["fields"]["rows"][0] for page in pages] == WORDS + repeated
    assert [page["fields"]["rows"][0] for page in pages if page["duplicate_of"]] == repeated
    assert not any("find" in form_of(sent) for sent in posts(sim))


def test_a_crash_repeats_a_post_but_no_record(sim):
    site = web_forms(numbered)
    sim.web.routes[A] = lambda sent: replace(site(sent), after=1)
    sim.start(A, rules=[{"follow": {"css": "a", "method": "POST"}, "fields": ROWS}], concurrency=1)
    for seconds in (1.5, 1.7, 0.9):
        sim.run_for(seconds)
        sim.kill_and_restart()
    assert sorted(page["fields"]["rows"][0] for page in sim.finish().pages) == WORDS
    assert len(posts(sim)) > 4


def test_a_page_that_names_a_carried_field_passes_it_on(sim):
    sim.web.routes = {A: html("<h1>Lamps</h1><a href=/2>x</a>"), A + "2": html("<a href=/3>y</a>"), A + "3": html("z")}
    rules = [{"fields": {"group": "h1"}, "follow": {"css": "a", "carry": ["group"]}}]
    assert [page["fields"] for page in sim.crawl(A, rules=rules).pages] == [{"group": "Lamps"}] * 3


def test_a_next_button_whose_place_the_server_keeps(sim):
    def respond(sent):
        word = WORDS[min(len(posts(sim)), 4)]
        return html(f"<li>{word}</li><form method=post>{hidden('csrf', secrets.token_hex())}<button name=next>")

    sim.web.routes[A] = respond
    pages = sim.crawl(A, rules=[{"follow": {"css": "button", "method": "POST"}, "fields": ROWS}]).pages
    assert [page["fields"]["rows"][0] for page in pages] == [*WORDS, "fir"]


QUERY = "query($after:String){items(after:$after){nodes{id} cursor}}"
CURSOR = {"jmespath": "cursor", "json": {"query": QUERY, "variables": {"first": 2, "after": "{}"}}}


def test_a_cursor_is_followed_until_it_is_missing(sim):
    following = {None: 'x"}', 'x"}': 7, 7: None}
    sim.web.routes[A] = lambda sent: as_json({"cursor": following[json.loads(sent.body)["variables"].get("after")]})
    sim.crawl({"url": A, "json": {"variables": {}}}, rules=[{"follow": CURSOR}])
    assert [json.loads(sent.body) for sent in posts(sim)[1:]] == [
        {"query": QUERY, "variables": {"first": 2, "after": after}} for after in ('x"}', 7)
    ]


def test_endless_empty_pages_are_a_trap_and_a_long_list_is_not(sim):
    def respond(sent):
        count = len(posts(sim))
        return as_json({"items": [count] if count <= 40 else [], "cursor": secrets.token_urlsafe()})

    sim.web.routes[A] = respond
    result = sim.crawl({"url": A, "json": {}}, rules=[{"follow": CURSOR}])
    assert len(result.pages) == 61
    assert [(each["reason"], each["method"]) for each in result.unfetched] == [("trap", "POST")]


def test_each_seed_pages_through_its_own_body(sim):
    sim.web.routes[A] = lambda sent: as_json(
        {"items": [sent.body.decode()] * (json.loads(sent.body)["at"]["page"] < 2)}
    )
    follow = {"jmespath": "items", "method": "POST", "param": "at.page", "increment": 1}
    sim.crawl(*({"url": A, "json": {"q": q, "at": {"page": 1}}} for q in "ab"), rules=[{"follow": follow}])
    assert sorted(sent.body.decode() for sent in posts(sim)) == [
        f'{{"q":"{q}","at":{{"page":{page}}}}}' for q in "ab" for page in (1, 2)
    ]


@pytest.mark.parametrize(
    ("failure", "tries"),
    [(Reply("", 503), 3), (Reply("", 429), 3), (Reply("", 500), 1), (FetchError("timeout", "slow", True), 1)],
)
def test_a_post_is_retried_only_if_it_was_not_carried_out(sim, failure, tries):
    sim.web.routes[A] = failure
    sim.crawl({"url": A, "form": {"q": "x"}}, retries=2)
    assert len(posts(sim)) == tries


def test_retry_sends_a_failed_form_again_with_what_it_carried(sim):
    sim.web.routes = {A: html("<h1>Lamps</h1>" + search_form()), A + "find": FetchError("timeout", "slow", True)}
    follow = {"css": "form", "form": {"q": "x"}, "carry": {"shop": "h1"}}
    [failed] = sim.crawl(A, rules=[{"follow": follow}]).unfetched
    sim.web.routes[A + "find"] = html("found")
    job = sim.catalog.current["job"].id
    sim.send(Retry(job, failed["url"], A, None, 1, A, "timeout", body=failed["request_body"].encode()))
    page = sim.finish(run=2).pages[-1]
    assert (page["request_body"], page["fields"]) == (failed["request_body"], {"shop": "Lamps"})
    assert posts(sim)[0].headers == posts(sim)[1].headers


def test_the_result_of_a_post_is_fetched_at_a_url_that_was_seen(sim):
    sim.web.routes[A] = lambda sent: html("found" if posts(sim) else search_form())
    sim.web.routes[A + "find"] = moved(303, "/")
    pages = sim.crawl(A, rules=[{"follow": {"css": "form", "form": {"q": "x"}}}]).pages
    assert [(page["method"], page["status"]) for page in pages] == [("GET", 200), ("POST", 303), ("GET", 200)]


@pytest.mark.parametrize("token", ["csrf", "unheard_of"])
def test_paging_by_redirects_reaches_each_page_and_ends(sim, token):
    def respond(sent):
        if sent.method == "POST":
            return moved(303, "/")
        return html(f"<li>{WORDS[min(len(posts(sim)), 4)]}</li><form method=post>{hidden(token, secrets.token_hex())}")

    sim.web.routes[A] = respond
    pages = sim.crawl(A, rules=[{"follow": {"css": "form", "method": "POST"}, "fields": ROWS}]).pages
    assert [page["fields"]["rows"][0] for page in pages if page["fields"]] == [*WORDS, "fir"]


def test_a_revisit_posts_again_with_a_fresh_token(sim):
    sim.web.routes = {A: lambda sent: html(search_form(), ETag="1"), A + "find": html("found", ETag="2")}
    sim.start(A, revisit=100, revisit_max=100, rules=[{"follow": {"css": "form", "form": {"q": "x"}}}])
    sim.run_for(250)
    assert len({sent.body for sent in posts(sim)}) == len(posts(sim)) == 3
    assert not any("if-none-match" in sent.headers for sent in sim.web.log)


SHOP = [
    {"urls": "/list", "follow": {"css": "li a", "carry": {"price": {"css": "b", "steps": ["number"]}}}},
    {"urls": "/item", "fields": {"about": "p"}},
]


def shop(sim, link="/item", price=5):
    sim.web.routes |= {
        A + "list": html(f"<li><a href={link}>Lamp</a><b>${price}</b></li>", ETag=str(price)),
        A + "item": html("<p>Bright</p>", ETag="1"),
    }


def item_fields(result):
    return [page["fields"] for page in result.pages if page["url"].endswith("/item")]


def test_values_are_carried_over_redirects_to_any_partition(sim):
    hosts = [f"http://{name}.test/item" for name in "bcdefg"]
    sim.web.routes[A + "list"] = html("".join(f"<li><a href=/to{n}>x</a><b>{n}</b></li>" for n in range(6)))
    for number, url in enumerate(hosts):
        sim.web.routes |= {f"{A}to{number}": moved(302, url), url: html(f"<p>{url}</p>")}
    result = sim.crawl(A + "list", scope="any", rules=SHOP)
    assert sorted(item_fields(result), key=str) == [{"price": n, "about": url} for n, url in enumerate(hosts)]
    assert {str(page["carried"]) for page in result.pages} == {"None", "['price']"}


@pytest.mark.parametrize(
    ("home", "link", "fetches"),
    [
        ("<a href=/list>1</a><a href=/item>2</a>", "/item", 1),
        ("<a href=/item>1</a><a href=/list>2</a>", "/item", 2),
        ("<a href=/old>1</a><a href=/list>2</a>", "/old", 2),
        ("<a href=/item>1</a><a href=/list>2</a>", "/old", 2),
    ],
)
def test_values_reach_a_url_that_a_plain_link_found_first(sim, home, fetches, link):
    shop(sim, link)
    sim.web.routes |= {A: html(home), A + "old": moved(301, "/item")}
    found = item_fields(sim.crawl(A, rules=SHOP, delay=1))
    assert (len(found), found[-1]) == (fetches, {"price": 5, "about": "Bright"})


def test_values_reach_a_page_that_is_being_fetched(sim):
    shop(sim)
    sim.web.routes[A + "item"] = Reply("<p>Bright</p>", headers={"Content-Type": "text/html"}, after=5)
    found = item_fields(sim.crawl(A + "item", A + "list", rules=SHOP, concurrency=2))
    assert found[-1] == {"price": 5, "about": "Bright"}


def test_a_revisit_carries_the_new_value(sim):
    shop(sim)
    sim.start(A + "list", rules=SHOP, revisit=100, revisit_max=100)
    sim.run_for(150)
    shop(sim, price=4)
    sim.run_for(200)
    prices = [fields["price"] for fields in item_fields(sim.result())]
    assert prices == sorted(prices, reverse=True)
    assert (prices[:2], prices[-2:]) == ([5, 5], [4, 4])


def test_a_tracked_document_changes_only_with_its_carried_value(sim):
    shop(sim)
    sim.web.routes[A] = html("<a href=/item>1</a><a href=/list>2</a>")
    options = {"rules": SHOP, "track_only": "fields", "delay": 1}
    sim.crawl(A, **options)

    def changes():
        return [change["fields"] for change in sim.worker.records(sim.names.changes)]

    before = changes()
    sim.crawl_afresh(A, **options)
    assert changes() == before
    shop(sim, price=4)
    sim.crawl_afresh(A, **options)
    assert changes() == [*before, {"price": 4, "about": "Bright"}]
