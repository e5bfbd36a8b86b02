"""Keeping a session: a lost one is noticed and renewed, and a page that is only forbidden causes no login."""

from dataclasses import replace

import pytest

from crawlstream.schemas.http import Request
from tests.support.members import login_for
from tests.support.sites import Reply, page, redirect, text

A = "https://a.test"
LOGIN = login_for(A)
TELLING = [("redirect", False), ("wall", False), (401, False), (403, False), (404, False), ("home", False)]


def all_private(result, site):
    return sorted(each["url"] for each in result.pages if "for members" in (each["text"] or "")) == sorted(
        A + path for path in site.paths
    )


def end_sessions_at(site, path):
    def once():
        del site.special[path]
        site.sessions.clear()
        return site._for_stranger(path)

    site.special[path] = once


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize(("stranger", "log_out_link"), [*TELLING, ("redirect", True), ("public", True)])
def test_a_lost_session_is_renewed_once_and_its_pages_are_asked_again(
    sim, members, stranger, log_out_link, concurrency
):
    site = members(pages=40, stranger=stranger, log_out_link=log_out_link)
    end_sessions_at(site, "/page/15")
    result = sim.crawl(A, login=LOGIN, concurrency=concurrency, max_pages=41)
    assert all_private(result, site) and len(result.pages) == 41
    assert len(site.posts) == 2


def test_success_shows_that_a_wiki_has_gone_back_to_its_public_version(sim, members):
    site = members(pages=60, stranger="public", log_out_link=False)
    site.lifetime = 12
    assert all_private(sim.crawl(A, login=LOGIN | {"success": ".me"}), site)
    assert len(site.posts) == 6


def test_a_session_is_checked_by_a_private_page_if_the_landing_page_is_public(sim, members):
    site = members(pages=30, log_out_link=False)
    site.public = {"/"}
    end_sessions_at(site, "/page/15")
    result = sim.crawl(A, login=LOGIN)
    assert {each["status"] for each in result.pages} == {200} and len(site.posts) == 2


@pytest.mark.parametrize("log_out_link", [True, False])
@pytest.mark.parametrize("reply", [Reply("No.", 403), Reply("No.", 401), redirect("/login?next=x"), Reply("", 404)])
def test_forbidden_pages_and_the_login_page_are_stored_and_cause_no_login(sim, members, reply, log_out_link):
    site = members(pages=30, log_out_link=log_out_link)
    site.special = dict.fromkeys(site.paths[1::2], reply)
    result = sim.crawl(A + "/page/0", A, A + "/login", login=LOGIN)
    assert {result.page(A + path)["status"] for path in site.special} == {reply.status}
    assert result.page(A + "/login")["obstacle"] == "login" and len(site.posts) == 1


def test_a_site_that_marks_only_its_first_page_is_not_checked_for_ever(sim, members):
    site = members(pages=100)
    site.special = dict.fromkeys(site.paths[1:], page())
    sim.crawl(A, login=LOGIN, concurrency=1)
    assert sim.web.pages.count(A + "/") == 8  # the landing, the seed, five checks, and once as a stranger
    assert len(site.posts) == 1


def test_a_page_that_ends_the_session_is_given_up_and_takes_no_other_with_it(sim, members):
    site = members(pages=30)
    site.special["/page/9"] = lambda: site.sessions.clear() or redirect("/login")
    result = sim.crawl(A, login=LOGIN, concurrency=8)
    assert (A + "/page/9", "session_lost") in result.reasons and len(site.posts) == 4
    site.paths.remove("/page/9")
    assert all_private(result, site)


def test_a_session_that_never_lasts_stops_the_job(sim, members, stopped):
    site = members()
    site.lifetime = 1
    sim.start(*(A + path for path in site.paths), login=LOGIN)
    assert "was lost 8 times in a row" in stopped() and not sim.result().pages


def test_a_restart_keeps_the_session_and_still_notices_its_end(sim, members):
    site = members(pages=30, stranger="public")
    sim.start(A, login=LOGIN, delay=1)
    sim.run_for(10)
    sim.kill_and_restart()
    sim.run_for(10)
    assert len(site.posts) == 1
    site.sessions.clear()
    sim.kill_and_restart()
    assert all_private(sim.finish(), site) and len(site.posts) == 2


@pytest.mark.parametrize(("stranger", "log_out_link"), [*TELLING, (410, False), ("public", True)])
def test_a_lost_session_changes_no_tracked_document(sim, members, stranger, log_out_link):
    site = members(pages=12, stranger=stranger, log_out_link=log_out_link)
    sim.crawl(A, login=LOGIN, track=True)
    end_sessions_at(site, "/page/5")
    assert all_private(sim.crawl_afresh(A, login=LOGIN, track=True), site)
    assert [each["change"] for each in sim.worker.records(sim.names.changes)] == ["created"] * 13

    site.special["/page/5"] = Reply("", 404)
    sim.crawl_afresh(A, login=LOGIN, track=True)
    deleted = [each["url"] for each in sim.worker.records(sim.names.changes) if each["change"] != "created"]
    assert deleted == [A + "/page/5"] and len(site.posts) == 4


def test_a_page_is_rendered_again_if_its_scripts_were_turned_away(sim, members):
    site = members(pages=8, stranger=401, log_out_link=False)
    site.public = set(site.paths)
    site.special["/data"] = text('"private"', "application/json")
    site.lifetime = 8

    async def render(url, response, options, load):
        return replace(response, body=response.body + (await load(Request(A + "/data"))).body)

    sim.worker.resources.renderer.render = render
    result = sim.crawl(A, login=LOGIN, render="always", concurrency=1)
    assert len(result.pages) == 9 and all("private" in each["text"] for each in result.pages)
    assert len(site.posts) > 1


def test_imported_cookies_give_way_to_the_sites_own_until_the_file_is_replaced(sim, password, monkeypatch):
    def export(value):
        monkeypatch.setenv("CRAWLSTREAM_SECRET_JAR", f"#HttpOnly_a.test\tFALSE\t/\tTRUE\t0\tsid\t{value}")

    sim.web.routes = {A + "/1": Reply("You are first-session", headers={"Set-Cookie": "sid=renewed"})}
    export("first-session")
    result = sim.crawl(A + "/1", A + "/2", "https://b.test/", cookies_from="secret:jar", concurrency=1)
    assert result.page(A + "/1")["text"] == "You are REDACTED"
    export("second-session")
    sim.crawl(A + "/3")
    cookies = {sent.url: sent.headers.get("cookie") for sent in sim.web.log}
    assert [cookies[A + path] for path in ("/1", "/2", "/3")] == [
        "sid=first-session",
        "sid=renewed",
        "sid=second-session",
    ]
    assert cookies["https://b.test/"] is None
