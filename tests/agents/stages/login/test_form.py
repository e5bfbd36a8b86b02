"""Logging in: where the password goes, and that a refused one goes there once."""

from itertools import pairwise
from urllib.parse import quote_plus

import pytest

from crawlstream.schemas.http import FetchError
from tests.support.members import PASSWORD, Members, login_for
from tests.support.sites import Reply, in_turn, page, redirect, text

A = "https://a.test"
LOGIN = login_for(A)


def posted_to(sim):
    return [sent.url for sent in sim.web.log if sent.method == "POST"]


def stored(sim):
    """Every record of every topic, the changelogs too, and every row of the tables."""
    records = [each.value or b"" for records in sim.worker.topics.records.values() for each in records]
    tables = [table for partition, _ in sim.worker.running for table in partition.tables.values()]
    return b"".join([*records, *(row for table in tables for _, row in table.store.scan(b""))])


def test_it_logs_in_once_and_politely_before_the_first_page(sim, members):
    site = members()
    result = sim.crawl(A, login=LOGIN, delay=30)
    assert sim.web.pages[:3] == [A + "/login", A + "/session", A + "/"]
    assert result.urls == sorted(A + path for path in site.paths)
    assert all("for members" in each["text"] for each in result.pages)
    assert result.reasons == [(A + "/logout", "action_link")] and len(site.posts) == 1
    assert min(later - earlier for earlier, later in pairwise(sim.web.times())) >= 30
    [post] = [sent for sent in sim.web.log if sent.method == "POST"]
    assert (post.headers["origin"], post.headers["referer"]) == (A, A + "/login")


def test_a_password_that_the_site_repeats_is_stored_nowhere(sim, members, caplog):
    site = members()
    echo = quote_plus(PASSWORD)
    site.landing = f"/?p={echo}"
    site.special["/page/1"] = Reply(f"<p>{PASSWORD} <a href='/page/2?p={echo}'>", 200, {"Set-Cookie": f"p={echo}"})
    with caplog.at_level("DEBUG"):
        assert "REDACTED" in sim.crawl(A, login=LOGIN).page(A + "/page/1")["text"]
    assert b"sesame" not in stored(sim) and "sesame" not in caplog.text


def test_a_password_may_be_a_word_of_the_markup(sim, members, password):
    members().password = "password"
    password("password")
    assert len(sim.crawl(A, login=LOGIN).pages) == 11


def test_a_tables_login_is_for_its_site_and_the_jobs_for_the_domain_of_its_url(sim, members):
    site = members(pages=0, stranger="public")
    seeds = A, "https://b.test", "https://c.test", "https://wiki.c.test"
    result = sim.crawl(*seeds, login=LOGIN, domains={"wiki.c.test": {"login": login_for("https://wiki.c.test")}})
    assert sorted(posted_to(sim)) == [A + "/session", "https://wiki.c.test/session"] and len(site.posts) == 2
    assert [each for each in seeds if "for members" in result.page(each + "/")["text"]] == [A, "https://wiki.c.test"]


@pytest.mark.parametrize("refusal", ["form", "home", 401, 403, 422, 429, 500, 200])
@pytest.mark.parametrize("more", [{}, {"success": ".me"}])
def test_a_refused_login_stops_the_job_and_is_not_repeated(sim, members, password, stopped, refusal, more):
    site = members(refusal=refusal)
    password("not sesame")
    sim.start(A, A + "/page/1", A + "/page/2", "http://a.test/page/3", login=LOGIN | more)
    cause = stopped()
    assert A + "/login" in cause and "sesame" not in cause and b"sesame" not in stored(sim)
    sim.kill_and_restart()
    sim.order("running")
    assert stopped() == cause
    assert len(site.posts) == 1 and not sim.result().pages

    password(PASSWORD)
    sim.order("running")
    assert {each["status"] for each in sim.finish().pages} == {200} and len(site.posts) == 2


def test_the_cause_quotes_the_site_without_even_a_short_password(sim, members, password, stopped):
    members()
    password("x1y")
    sim.start(A, login=LOGIN)
    assert 'was refused: the site says "No account has the password REDACTED". It is not tried again' in stopped()


def test_a_refusal_behind_a_public_front_page_is_not_repeated(sim, members, password, stopped):
    site = members(refusal="home")
    site.public = {"/"}
    password("not sesame")
    sim.start(A, login=LOGIN)
    assert "seems to have been refused" in stopped()
    assert len(site.posts) == 1 and sim.result().urls == [A + "/"]


def test_a_link_to_log_out_that_strangers_get_too_is_no_proof(sim, members, password, stopped):
    site = members(refusal="home")
    site.public = {"/"}
    site.special["/"] = page("/logout", *site.paths)
    password("not sesame")
    sim.start(A, login=LOGIN)
    assert "seems to have been refused" in stopped()
    assert len(site.posts) == 1 and sim.result().urls == [A + "/"]


def test_a_login_may_end_with_a_refresh(sim, members):
    site = members()
    thanks = Reply('<meta http-equiv="refresh" content="0; url=/done">Thank you')
    sim.web.routes[A + "/session"] = lambda sent: site(sent) and thanks
    sim.web.routes[A + "/done"] = lambda sent: redirect("/", Set_Cookie=f"sid={next(iter(site.sessions))}")
    assert len(sim.crawl(A, login=LOGIN).pages) == 11 and len(site.posts) == 1


def test_the_operator_can_have_the_same_password_sent_once_more(sim, members, stopped):
    site = members()
    site.password = "locked"
    sim.start(A, login=LOGIN)
    stopped()
    sim.catalog.set_state(sim.catalog.current["job"], "running", login_again=True)
    stopped()
    sim.order("running")
    stopped()
    assert len(site.posts) == 2
    site.password = PASSWORD
    sim.catalog.set_state(sim.catalog.current["job"], "running", login_again=True)
    assert len(sim.finish().pages) == 11


@pytest.mark.parametrize("log_out_link", [True, False])
@pytest.mark.parametrize("refusal", ["form", "home", 200])
def test_a_password_that_is_changed_in_mid_crawl_is_refused_once(sim, members, stopped, log_out_link, refusal):
    site = members(pages=30, refusal=refusal, log_out_link=log_out_link)
    site.special["/page/9"] = lambda: site.sessions.clear() or setattr(site, "password", "new") or page()
    sim.start(A, login=LOGIN)
    assert "refused" in stopped()
    assert len(site.posts) == 2 and {each["status"] for each in sim.result().pages} == {200}


@pytest.mark.parametrize("is_right", [True, False])
def test_no_kill_around_a_login_sends_an_unproven_password_twice(simulate, password, is_right):
    password(PASSWORD if is_right else "not sesame")
    outcomes = set()
    for requests, seconds_later in (2, 0), (2, 0.002), (3, 0), (3, 0.02), (4, 0.007):  # the third is the password
        sim = simulate(partitions=1)
        site = sim.web.routes["*"] = Members(pages=2)
        sim.start(A, login=LOGIN)
        while len(sim.web.log) < min(requests, 4 if is_right else 3):
            sim.run_for(0.0005)
        sim.run_for(seconds_later)
        sim.kill_and_restart()
        spec = sim.catalog.current["job"]
        sim.run_until(lambda sim=sim, spec=spec: sim.result().finished or sim.catalog.login_error_of(spec))
        sim.run_for(60)
        assert len(site.posts) <= 1
        assert all("for members" in each["text"] for each in sim.result().pages)
        outcomes.add((sim.catalog.login_error_of(spec) or "finished")[:15])
    assert outcomes == {"It is not known", "finished" if is_right else "The login at ht"}


def test_a_kill_while_a_proven_password_is_sent_costs_only_another_login(sim, members):
    site = members(pages=20)
    site.lifetime = 15
    sim.start(A, login=LOGIN)
    while len(site.posts) < 2:
        sim.run_for(0.0005)
    sim.kill_and_restart()
    assert len(sim.finish().pages) == 21 and len(site.posts) == 3


def test_a_form_that_got_no_answer_is_not_sent_again(sim, members, stopped):
    members()
    sim.web.routes[A + "/session"] = FetchError("timeout", "no response", True)
    sim.start(A, login=LOGIN)
    assert "It is not known whether" in stopped() and len(posted_to(sim)) == 1


def test_a_login_page_that_fails_for_a_while_is_waited_for(sim, members):
    site = members()
    failures = [FetchError("timeout", "no response", True), Reply("", 503, {"Retry-After": "40"})]
    sim.web.routes[A + "/login"] = lambda sent: failures.pop(0) if failures else site(sent)
    assert len(sim.crawl(A, login=LOGIN).pages) == 11
    _, second, third = sim.web.times(A + "/login")
    assert third - second >= 40


@pytest.mark.parametrize(
    "target", ["http://a.test/session", "https://b.test/session", "https://a.test:8443/s", "https://nota.test/s"]
)
@pytest.mark.parametrize("way", ["action", 307, 308])
def test_the_password_goes_to_no_other_site(sim, members, stopped, target, way):
    site = members()
    if way == "action":
        site.action = target
    else:
        sim.web.routes[A + "/session"] = redirect(target, way)
    sim.start(A, login=LOGIN)
    assert "The password was not sent" in stopped()
    assert posted_to(sim) == ([] if way == "action" else [A + "/session"])


def test_a_307_takes_the_form_on_within_the_site_but_not_in_a_circle(sim, members, stopped):
    members()
    sim.web.routes[A + "/session"] = redirect("/v2/session", 307)
    assert len(sim.crawl(A, login=LOGIN, job="other").pages) == 11
    sim.web.routes[A + "/session"] = redirect("/session?error=1", 307)
    sim.start(A, login=LOGIN)
    assert "was refused" in stopped() and len(posted_to(sim)) == 3


def test_a_login_can_pass_through_a_site_that_the_user_names(sim, members, stopped):
    site = members()
    site.landing = A + "/callback"
    sim.web.routes[A + "/login"] = redirect("https://id.test/login")
    sim.web.routes[A + "/callback"] = lambda sent: redirect("/", Set_Cookie=f"sid={next(iter(site.sessions))}")
    sim.start(A, login=LOGIN)
    assert "name it in the login's `sites`" in stopped() and not site.posts
    sim.define(login=LOGIN | {"sites": ["id.test"]})
    sim.order("running")
    assert len(sim.finish().pages) == 11 and posted_to(sim) == ["https://id.test/session"]
    assert "cookie" not in next(sent for sent in sim.web.log if sent.url == A + "/callback").headers


@pytest.mark.parametrize(
    ("routes", "login", "cause"),
    [
        ({"/login": page()}, {}, "has no login form"),
        ({"/login": Reply("", 404)}, {}, "gave 404 in place of the form"),
        ({"/login": redirect("/login")}, {}, "redirected more than 20 times"),
        ({"/login": Reply("<form><input name=user><input type=password name=password>")}, {}, "sent by GET"),
        ({"/robots.txt": text("User-agent: *\nDisallow: /session")}, {}, "robots.txt disallows https://a.test/session"),
        ({}, {"form": "#nothing"}, "has no form that matches #nothing"),
        ({}, {"fields": {"name": "ada", "password": "secret:pw"}}, "field 'name'. It asks for 'user', 'password'"),
        ({}, {"fields": {"user": "ada"}}, "password is not among the fields"),
    ],
)
def test_a_form_that_does_not_fit_costs_none_of_the_accounts_tries(sim, members, stopped, routes, login, cause):
    members()
    sim.web.routes |= {A + path: reply for path, reply in routes.items()}
    sim.start(A, login=LOGIN | login)
    assert cause in stopped() and not posted_to(sim)


def test_a_landing_page_that_robots_txt_forbids_is_not_asked_for(sim, members):
    site = members()
    site.landing = "/admin/"
    site.special["/robots.txt"] = text("User-agent: *\nDisallow: /admin")
    assert len(sim.crawl(A, login=LOGIN | {"success": ".me"}).pages) == 11
    assert A + "/admin/" not in sim.web.pages


def test_a_success_that_only_greets_costs_no_second_login(sim, members):
    site = members()
    site.landing = "/hello"
    greetings = in_turn(Reply("<p class=welcome>Hello"), Reply("<p>Nothing new"))
    site.special["/hello"] = lambda: greetings(None)
    assert len(sim.crawl(A, login=LOGIN | {"success": ".welcome"}).pages) == 11 and len(site.posts) == 1


def test_deleting_the_job_frees_its_sessions(sim, members):
    members()
    sim.crawl(A, login=LOGIN)
    assert any(key.startswith(b"L") for key in sim.rows("hosts"))
    sim.order("deleted")
    sim.run_for(10)
    assert not any(key.startswith(b"L") for key in sim.rows("hosts"))
