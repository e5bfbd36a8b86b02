"""A job with credentials follows no link that looks like an action, however it is found."""

import pytest

from tests.support.sites import Reply, page, redirect, text

A = "http://a.test/"
LOGIN = {"cookies": "session=1"}
TRASH = "wp-admin/post.php?post=7&action=trash&_wpnonce=5f3a9c1b2d"
ADMIN = Reply(
    f'<a href="/{TRASH}">Trash</a> <a href="/logout">Bye</a> <a href="/go?id=3&sesskey=a1b2c3d4e5">Go</a>'
    '<a href="/posts/3/feature" data-method="post">Star</a> <a href="/x.php?a=7&i=3">Delete</a>'
    '<a href="/posts/3">Show</a> <a href="/posts/3" data-method="delete">Destroy</a>'
    '<a href="/blog/how-to-delete-your-account">How to delete your account</a>'
)
ACTIONS = [A + path for path in (TRASH, "logout", "go?id=3&sesskey=a1b2c3d4e5", "posts/3/feature", "x.php?a=7&i=3")]
PAGES = [A, A + "blog/how-to-delete-your-account", A + "posts/3"]


@pytest.mark.parametrize(
    "options",
    [
        LOGIN,
        LOGIN | {"keep": "none"},
        {"headers": "X-Api-Key: 1234"},
        {"domains": {"a.test": {"cookies": {"session": "1"}}}},
    ],
)
def test_each_is_unfetched_and_never_asked_for(sim, options):
    sim.web.routes = {A: ADMIN, A + "posts/3": ADMIN}
    result = sim.crawl(A, **options)
    assert result.reasons == [(url, "action_link") for url in sorted(ACTIONS)]
    assert sorted(sim.web.pages) == PAGES


@pytest.mark.parametrize("options", [{}, LOGIN | {"follow_actions": True}, {"headers": "Accept-Language: en"}])
def test_they_are_followed_without_credentials_or_on_request(sim, options):
    sim.web.routes = {A: ADMIN}
    assert sim.crawl(A, **options).urls == sorted(PAGES + ACTIONS)


@pytest.mark.parametrize(
    "routes",
    [
        {A: redirect("/logout")},
        {A: page("b"), A + "b": redirect("/logout")},
        {A: Reply('<meta http-equiv="refresh" content="0; url=/logout">')},
        {A: Reply("", headers={"Link": "</logout>; rel=next"})},
        {A: Reply('<iframe src="/logout"></iframe>')},
        {A: text(A + "logout")},
        {A + "robots.txt": text("Sitemap: /logout"), A: page()},
    ],
    ids=["seed's redirect", "redirect", "refresh", "header", "frame", "sitemap's entry", "sitemap"],
)
def test_no_way_leads_to_one(sim, routes):
    sim.web.routes = routes
    assert sim.crawl(A, **LOGIN).reasons == [(A + "logout", "action_link")]
    assert A + "logout" not in sim.web.pages


def test_one_of_another_partition_is_refused_there_once(sim):
    hosts = [f"http://site{number}.test/" for number in range(4)]
    links = Reply("".join(f'<a href="{host}x" data-method="post">x</a>' for host in hosts))
    sim.web.routes = {A: links, "http://b.test/": links}
    assert sim.crawl(A, "http://b.test/", scope="any", **LOGIN).reasons == [(h + "x", "action_link") for h in hosts]


def test_those_that_are_queued_when_the_job_gets_credentials_are_refused(sim):
    sim.web.routes = {A: page("logout")}
    sim.start(A, delay=60)
    sim.run_until(lambda: sim.result().pages)
    sim.define(**LOGIN)
    assert sim.finish().reasons == [(A + "logout", "action_link")]


def test_a_seed_and_a_signed_download_are_fetched(sim):
    signed = A + "file.zip?token=0123456789abcdef"
    sim.web.routes = {A: page("download", "logout"), A + "download": redirect(signed)}
    assert signed in sim.crawl(A, **LOGIN).urls
    assert A + "logout" in sim.crawl(A + "logout").urls


def test_robots_txt_does_not_redirect_to_one(sim):
    sim.web.routes = {A + "robots.txt": redirect("/logout")}
    assert sim.crawl(A, **LOGIN).urls == sim.web.pages == [A]


def test_a_signed_download_is_revisited(sim):
    signed = A + "file.zip?token=0123456789abcdef"
    sim.web.routes = {A: page("download"), A + "download": redirect(signed), signed: text("zip")}
    sim.start(A, revisit=100, **LOGIN)
    sim.run_for(150)
    assert sim.result().urls.count(signed) == 2 and not sim.result().unfetched
