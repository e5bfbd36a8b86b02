"""--track, night after night, on the worker's own pipeline."""

import random
import zlib
from dataclasses import replace
from itertools import pairwise

import pytest

from crawlstream.agents.jobs import job as job_module
from crawlstream.agents.stages import recheck
from crawlstream.plugins import Drop
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.units import rfc3339
from crawlstream.streams import clock
from crawlstream.streams.names import SEEN
from tests.support.changes import check_replay, compact
from tests.support.simulation import JOB, Simulation
from tests.support.sites import Reply

HOME = "http://a.test/"
A = HOME + "a"
B = HOME + "b"
DAY = 86400
HTML = {"Content-Type": "text/html"}


def article(text, *links, head="", headers=None, status=200):
    menu = "".join(f'<a href="{link}">more</a>' for link in links)
    body = f"<title>Harbour</title>{head}<nav>{menu}</nav><main><h1>Harbour</h1><p>{text}</p></main>"
    return Reply(f"<!doctype html>{body}", status, HTML | (headers or {}))


def moved(location, status=301):
    return Reply("", status, {"Location": location})


def with_etag(reply):
    etag = f'"{zlib.crc32(reply.body.encode())}"'

    def answer(sent):
        if sent.headers.get("if-none-match") == etag:
            return Reply("", 304, {"ETag": etag})
        return replace(reply, headers=reply.headers | {"ETag": etag})

    return answer


class Nights:
    def __init__(self, sim):
        self.sim = sim
        self.routes = sim.web.routes
        self.routes |= {HOME: article("Welcome.", A, B), A: article("Dues are 5 euros."), B: article("Tides turn.")}
        self.seen = set()

    def crawl(self, *seeds, **options):
        """Returns that night's changes."""
        self.sim.run_for(DAY)
        self.sim.web.log.clear()
        self.result = self.sim.crawl_afresh(*seeds or [HOME], **{"track": True, "retries": 0} | options)
        return self.news()

    def news(self):
        changes = self.sim.worker.records(self.sim.names.changes)
        check_replay(changes, self.documents())
        news = [change for change in changes if change["id"] not in self.seen]
        self.seen |= {change["id"] for change in news}
        return news

    def documents(self):
        logs = [log for (topic, _), log in self.sim.worker.topics.records.items() if topic == self.sim.names.documents]
        return compact((record.key, record.value) for log in logs for record in log)


@pytest.fixture
def nights(sim):
    return Nights(sim)


def brief(changes):
    return sorted((change["url"], change["change"], change["reason"]) for change in changes)


def test_each_night_gives_just_its_own_changes(nights):
    assert brief(nights.crawl()) == [(url, "created", None) for url in (HOME, A, B)]
    assert [page["markdown"] for page in nights.result.pages] == [None] * 3
    assert nights.crawl() == []
    assert [page["changed"] for page in nights.result.pages] == [False] * 3
    assert nights.result.unfetched == []

    nights.routes |= {A: article("Dues are 6 euros.", HOME + "c"), HOME + "c": article("New.")}
    del nights.routes[B]
    changes = nights.crawl()
    assert brief(changes) == [(A, "updated", None), (B, "deleted", "not_found"), (HOME + "c", "created", None)]
    [update] = [change for change in changes if change["url"] == A]
    assert {"-Dues are 5 euros.", "+Dues are 6 euros.", " # Harbour"} <= set(update["diff"].split("\n"))
    assert [chunk["text"] for chunk in update["chunks_added"]] == ["# Harbour\n\nDues are 6 euros."]
    assert update["at"] == nights.result.page(A)["fetched_at"]
    assert [nights.result.page(url)["changed"] for url in (HOME, A, B)] == [False, True, True]
    totals = nights.sim.totals()
    assert (totals.changes, totals.change_reasons) == ({"created": 1, "updated": 1, "deleted": 1}, {"not_found": 1})


def test_finished_covers_the_changes_and_each_record_has_its_event_time(nights):
    nights.crawl()
    nights.routes[A] = article("Dues are 6 euros.")
    nights.crawl()
    records = nights.sim.worker.topics.records
    for topic in nights.sim.names.change_outputs:
        [covered] = [each for each in nights.result.finished[0]["offsets"] if each["topic"] == topic]
        [record] = records[topic, covered["partition"]][covered["start"] : covered["end"]]
        assert b"6 euros" in record.value
        assert rfc3339(record.timestamp / 1000 + 0.0005) == nights.result.page(A)["fetched_at"]


def test_other_bytes_around_the_same_document_are_no_change(nights):
    nights.crawl()
    nights.routes[A] = article("Dues are 5 euros.", B, head='<meta name="csrf" content="8f3a">')
    assert nights.crawl() == []
    assert nights.result.page(A)["changed"] is False


def test_a_refresh_for_readers_without_scripts_is_no_move(nights):
    nights.routes[A] = article("Dues are 5 euros.", head=f"<noscript>{REFRESH.format(B)}</noscript>")
    assert (A, "created", None) in brief(nights.crawl())


NOT_FOUND = Reply("<title>Page not found</title><h1>Page not found</h1><p>It may have moved.</p>")
NOINDEX = '<meta name="robots" content="noindex">'
REFRESH = '<meta http-equiv="refresh" content="0; url={}">'


@pytest.mark.parametrize(
    ("routes", "reason"),
    [
        ({A: Reply("", 404)}, "not_found"),
        ({A: Reply("", 410)}, "gone"),
        ({A: NOT_FOUND}, "soft_404"),
        ({A: moved(B)}, "moved"),
        ({A: article("Redirecting.", head=REFRESH.format(B))}, "moved"),
        ({A: moved("http://elsewhere.test/a", 308)}, "moved"),
        ({A: article("Dues are 5 euros.", head=NOINDEX)}, "noindex"),
        ({A: article("Dues are 5 euros.", headers={"X-Robots-Tag": "none"})}, "noindex"),
        ({HOME + "robots.txt": Reply("User-agent: *\nDisallow: /a")}, "robots_disallowed"),
    ],
)
def test_a_page_is_deleted_when_the_site_says_so_though_nothing_links_to_it_and_can_come_back(nights, routes, reason):
    nights.routes[A] = with_etag(nights.routes[A])
    before = dict(nights.routes)
    nights.crawl()
    nights.routes |= {HOME: article("Welcome.", B)} | routes
    assert brief(nights.crawl()) == [(A, "deleted", reason)]
    assert nights.crawl() == []
    nights.routes.clear()
    nights.routes |= before
    assert brief(nights.crawl()) == [(A, "created", None)]


CHALLENGE = f"<title>Just a moment...</title>{NOINDEX}<p>Verifying you are human. This may take a few seconds.</p>"
LOGIN = f'<title>Sign in</title>{NOINDEX}<h1>Sign in</h1><form><input name="u"><input type="password"></form>'
SHELL = '<noscript>This application needs JavaScript.</noscript><div id="root"></div><script src="/m.js"></script>'


@pytest.mark.parametrize(
    "routes",
    [
        {A: article("It broke.", status=500)},
        {A: article("Back soon.", head=NOINDEX, status=503)},
        {A: article("Keep out.", status=403)},
        {A: Reply("", 404, {"cf-mitigated": "challenge"})},
        {A: Reply(CHALLENGE)},
        {A: Reply(LOGIN)},
        {A: Reply(SHELL)},
        {A: Reply("")},
        {A: Reply("", 204)},
        {A: moved(B, 302)},
        {A: moved(A)},
        {A: article("Redirecting.", head=REFRESH.format("/login")), HOME + "login": Reply(LOGIN)},
        {A: moved("/login"), HOME + "login": Reply(LOGIN)},
        {A: moved("http://sso.test/start?return=http%3A%2F%2Fa.test%2Fa")},
        {A: FetchError("timeout", "no answer", True)},
        {HOME + "robots.txt": Reply("", 503)},
    ],
)
def test_a_failure_to_see_a_page_deletes_and_updates_nothing(nights, routes):
    before = dict(nights.routes)
    nights.crawl()
    nights.routes |= routes
    assert nights.crawl() == []
    assert {page["changed"] for page in nights.result.pages if page["url"] == A} <= {None}
    nights.routes.clear()
    nights.routes |= before
    assert nights.crawl() == []


def test_a_spent_budget_a_cancel_and_a_host_that_is_down_delete_nothing(nights):
    sim = nights.sim
    nights.crawl()
    assert nights.crawl(max_pages=1) == []
    assert nights.result.reasons == [(A, "over_budget"), (B, "over_budget")]
    sim.web.down.add("http://a.test")
    assert nights.crawl() == []
    sim.web.down.clear()
    nights.routes[HOME] = lambda sent: sim.order("cancelled") or article("Welcome.", A, B)
    assert nights.crawl(delay=5) == []
    assert len(nights.documents()) == 3


def test_a_crawl_afresh_sends_validators_and_reaches_what_lies_behind_a_304(nights):
    nights.routes |= {HOME: with_etag(article("Welcome.", A)), A: with_etag(article("Dues.", B)), B: Reply("", 500)}
    assert len(nights.crawl()) == 2
    nights.routes |= {B: article("Mended.", HOME + "c"), HOME + "c": article("New.")}
    assert brief(nights.crawl()) == [(B, "created", None), (HOME + "c", "created", None)]
    assert [(nights.result.page(url)["status"], nights.result.page(url)["changed"]) for url in (HOME, A)] == [
        (304, False)
    ] * 2


def test_links_that_changed_without_the_document_are_the_ones_behind_a_later_304(nights):
    nights.routes[HOME] = with_etag(article("Welcome.", A))
    nights.crawl()
    nights.routes[HOME] = with_etag(article("Welcome.", A, HOME + "c"))
    assert nights.crawl() == []
    nights.routes[HOME + "c"] = article("New.")
    assert brief(nights.crawl()) == [(HOME + "c", "created", None)]


def test_an_obstacle_s_validators_are_not_taken_for_the_document_s(nights):
    nights.crawl()
    nights.routes[A] = Reply(CHALLENGE, 200, HTML | {"ETag": '"1"'})
    nights.crawl()
    nights.routes[A] = lambda sent: Reply("", 304) if "if-none-match" in sent.headers else article("Dues are gone.")
    assert brief(nights.crawl()) == [(A, "updated", None)]


def many_pages(nights, count):
    urls = [f"{HOME}p{number}" for number in range(count)]
    nights.routes |= {url: article(f"About {url}.") for url in urls} | {HOME: article("Welcome.", *urls)}
    return urls


def test_under_a_budget_the_pages_that_change_go_first_and_the_others_get_their_turn(nights):
    urls = many_pages(nights, 8)
    lively = urls[-2:]
    asked = []
    for night in range(11):
        nights.routes |= {url: article(f"Berths cost {night} euros.") for url in lively}
        nights.crawl(**({"max_pages": 4} if night > 2 else {}), concurrency=1, delay=1)
        asked.append(nights.sim.web.pages)
    assert set(asked[3][:3]) == {HOME, *lively}
    assert {url for night in asked[3:] for url in night} == {HOME, *urls}


def test_a_sitemap_s_date_puts_a_page_first(nights):
    urls = many_pages(nights, 8)
    nights.routes[HOME + "robots.txt"] = Reply(f"Sitemap: {HOME}map.xml")

    def sitemap(sent):
        dates = dict.fromkeys(urls, "2020-01-01") | {urls[5]: rfc3339(clock.now() - DAY)[:10]}
        entries = "".join(f"<url><loc>{url}</loc><lastmod>{date}</lastmod></url>" for url, date in dates.items())
        return Reply(f"<urlset>{entries}</urlset>", headers={"Content-Type": "application/xml"})

    nights.routes[HOME + "map.xml"] = sitemap
    nights.crawl()
    nights.routes[urls[5]] = article("Rewritten.")
    assert brief(nights.crawl(max_pages=3, concurrency=1, delay=1)) == [(urls[5], "updated", None)]


def test_an_update_by_other_rules_says_so_and_a_page_that_reads_the_same_gives_none(nights):
    nights.routes[A] = with_etag(article("Dues are <b>5</b> euros."))
    nights.crawl()
    assert brief(nights.crawl(drop="b")) == [(A, "updated", "rules_changed")]
    assert nights.result.page(A)["changed"] is None
    nights.routes[B] = article("Tides fall.")
    assert brief(nights.crawl(drop="b")) == [(B, "updated", None)]
    assert {reason for _, _, reason in brief(nights.crawl(drop="b", chunk_size=500))} == {"rules_changed"}


def test_an_update_after_an_upgrade_says_so(nights, monkeypatch):
    nights.crawl()
    monkeypatch.setattr(job_module, "reader_digest", lambda: b"next release")
    nights.routes[A] = article("Dues are read otherwise.")
    assert brief(nights.crawl()) == [(A, "updated", "upgraded")]
    nights.routes[A] = article("Dues are 7 euros.")
    assert brief(nights.crawl()) == [(A, "updated", None)]


def test_with_track_only_fields_nothing_else_counts(nights):
    options = {"track": False, "track_only": "fields", "rules": [{"urls": "/a$", "fields": {"price": "b"}}]}
    nights.routes[A] = article("A kettle is <b>5</b> euros.")
    assert brief(nights.crawl(**options)) == [(A, "created", None)]
    nights.routes[A] = article("A fine kettle is <b>5</b> euros.")
    assert nights.crawl(**options) == []
    nights.routes[A] = article("A fine kettle is <b>4</b> euros.")
    [change] = nights.crawl(**options)
    assert (change["previous_fields"], change["fields"], change["markdown"]) == ({"price": "5"}, {"price": "4"}, None)


def test_a_url_with_other_ignored_parameters_is_the_same_document(nights):
    nights.routes |= {HOME: article("Welcome.", A + "?utm_source=1"), "*": article("Dues are 5 euros.")}
    nights.routes[HOME + "robots.txt"] = Reply("", 404)
    nights.crawl()
    nights.routes["*"] = article("Dues are 6 euros.")
    assert brief(nights.crawl(A + "?utm_source=2")) == [(A + "?utm_source=1", "updated", None)]
    assert nights.crawl(ignore_params="none") == []


def test_what_the_options_now_keep_out_is_neither_asked_for_nor_deleted(nights):
    nights.crawl()
    assert nights.crawl(exclude=["/a$"]) == []
    assert sorted(nights.sim.web.pages) == [HOME, B]
    assert nights.crawl(max_depth=0) == []
    assert nights.sim.web.pages == [HOME]


@pytest.mark.parametrize("scope", ["host", "any"])
def test_credentials_do_not_go_to_the_seeds_of_an_earlier_crawl(nights, scope):
    nights.routes["http://other.test/"] = article("Another site.")
    nights.crawl(scope=scope)
    nights.crawl("http://other.test/", cookies={"session": "k3"}, scope=scope)
    assert nights.sim.web.pages == ["http://other.test/"]
    nights.routes[HOME] = article("Welcome.")
    nights.crawl(cookies={"session": "k3"}, scope=scope)
    assert sorted(nights.sim.web.pages) == [HOME, A, B]


def test_delete_tombstones_the_documents_of_every_night_and_frees_their_rows(nights):
    sim = nights.sim
    nights.routes[A] = with_etag(article("Dues.", B))
    nights.crawl()
    nights.crawl(max_depth=0)
    for spec in list(sim.catalog.specs.values()):
        sim.catalog.set_state(spec, "deleted")
    sim.run_for(1)
    assert brief(nights.news()) == [(url, "deleted", "job_deleted") for url in (HOME, A, B)]
    assert nights.documents() == {}
    assert [key for key in sim.rows(SEEN) if not key.startswith(b"\xff\xff")] == []
    assert brief(nights.crawl()) == [(url, "created", None) for url in (HOME, A, B)]


def test_nightly_crawls_do_not_pile_up_rows(nights):
    nights.crawl()
    rows = len(nights.sim.rows(SEEN))
    nights.crawl()
    nights.crawl()
    assert len(nights.sim.rows(SEEN)) == rows


def test_with_revisit_changes_flow_and_the_interval_follows_the_document(nights):
    sim = nights.sim
    nights.routes[A] = lambda sent: article("Dues are 5 euros.", head=f'<meta name="token" content="{sent.at}">')
    sim.start(HOME, track=True, revisit=100)
    sim.run_for(500)
    times = sim.web.times(A)
    assert [round(later - earlier) for earlier, later in pairwise(times)] == [100, 150, 225]
    assert len(nights.news()) == 3
    nights.routes |= {A: article("Dues are 6 euros."), B: Reply("", 410)}
    sim.run_for(1000)
    assert brief(nights.news()) == [(A, "updated", None), (B, "deleted", "gone")]


def test_turning_track_on_reads_pages_that_would_answer_304(nights):
    nights.routes |= {url: with_etag(nights.routes[url]) for url in (HOME, A, B)}
    nights.sim.crawl(HOME, revisit=100)
    nights.sim.define(track=True)
    nights.sim.run_for(110)
    assert brief(nights.news()) == [(url, "created", None) for url in (HOME, A, B)]


def test_a_document_is_what_the_plugins_leave(tmp_path, monkeypatch):
    async def process_page(page):
        page.markdown = page.markdown.replace("euros", "coins")
        return Drop("unwanted") if page.url == B else page

    nights = Nights(Simulation(tmp_path, monkeypatch, process_page=process_page))
    changes = nights.crawl(keep="markdown")
    nights.sim.close()
    assert brief(changes) == [(HOME, "created", None), (A, "created", None)]
    assert "euros" not in str(changes)


def test_a_document_too_large_for_its_topic_is_cut_alike_in_both(nights):
    nights.sim.worker.jobs.change_topics.record_limit = 20_000
    for word in "first", "second":
        nights.routes[A] = article("</p><p>".join(f"The {word} rule {n} is long. " * 10 for n in range(300)))
        [change] = [change for change in nights.crawl() if change["url"] == A]
        assert {"markdown", "chunks"} <= set(change["truncated"]) and change["chunks_added"]
    records = nights.sim.worker.topics.records
    sizes = [
        len(each.value) for key, log in records.items() if key[0] in nights.sim.names.change_outputs for each in log
    ]
    assert 10_000 < max(sizes) < 20_000


def test_a_document_of_several_pieces_is_compared_whole_and_freed(nights, monkeypatch):
    monkeypatch.setattr("crawlstream.agents.tables.documents._PIECE_BYTES", 100)
    words = " ".join(random.Random(1).choices(["tide", "dues", "berth", "quay", "lock"], k=1000))
    nights.routes[A] = article(f"{words} first")
    nights.crawl()
    rows = len(nights.sim.rows(SEEN))
    nights.routes[A] = article("Short.")
    [change] = nights.crawl()
    assert f"-{words} first\n" in change["diff"]
    assert len(nights.sim.rows(SEEN)) < rows - 5


@pytest.mark.parametrize("seed", range(3))
def test_each_change_is_written_once_through_kills(nights, monkeypatch, seed):
    monkeypatch.setattr(recheck, "_ROWS_PER_STEP", 2)
    sim = nights.sim
    urls = many_pages(nights, 12)
    nights.crawl()
    nights.routes |= {HOME: article("Welcome.")} | dict.fromkeys(urls[:4], article("Rewritten."))
    nights.routes |= dict.fromkeys(urls[4:8], Reply("", 410))
    sim.catalog.define(sim.catalog.new_spec(JOB, sim.catalog.current[JOB].options))
    sim.start(HOME)
    chance = random.Random(seed)
    for _ in range(8):
        sim.run_for(chance.choice([0.0002, 0.006, 0.012, 3.01]))
        sim.kill_and_restart()
    sim.run_until(lambda: len(sim.result().finished) == 2)
    wanted = [(url, "updated", None) for url in urls[:4]] + [(url, "deleted", "gone") for url in urls[4:8]]
    assert brief(nights.news()) == sorted(wanted)


def test_a_job_stands_still_until_its_topics_can_be_had(nights, monkeypatch):
    sim = nights.sim

    def refuse():
        raise CrawlstreamError("--track needs the topics")

    with monkeypatch.context() as patch:
        patch.setattr(sim.worker.jobs.change_topics, "_describe", refuse)
        sim.start(HOME, track=True)
        sim.run_for(20)
        assert (sim.totals().fault, sim.web.pages) == ("--track needs the topics", [])
    sim.finish()
    assert len(nights.news()) == 3
