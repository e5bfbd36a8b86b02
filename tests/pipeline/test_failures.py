import itertools
import ssl
import time

import pytest
import trustme

from tests.support.jobs import new_name
from tests.support.sites import Reply, gaps, in_turn, page, redirect, text

FORBIDDEN = "127.0.0.77"


def test_retries_back_off_and_the_last_response_is_the_page(pipeline, site):
    web = site({"/": Reply("busy", 500)})
    result = pipeline.crawl(web / "", retries=2)
    assert [(found["status"], found["body"]) for found in result.pages] == [(500, "busy")]
    _, first, second = gaps(web)
    assert first >= 0.5 and second >= 1


def drip():
    yield b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\n"
    while True:
        yield b"."
        time.sleep(0.1)


def test_each_kind_of_failure_has_its_reason(pipeline, site):
    closed = site()
    closed.stop()
    web = site({"/hangs": page(after=60), "/mute": Reply(raw=b""), "/drips": lambda request: Reply(raw=drip())})
    web.routes["/endless-head"] = Reply(raw=b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 100_000)
    nameless = f"http://{new_name('none')}.test/"
    seeds = [closed / "", nameless, *(web.origin + target for target in web.routes)]
    result = pipeline.crawl(*seeds, timeout=2, retries=1)
    assert {record["url"]: (record["reason"], record["attempts"]) for record in result.unfetched} == {
        closed / "": ("connect_error", 0),  # it is robots.txt that was tried
        nameless: ("dns_error", 0),
        web / "hangs": ("timeout", 2),
        web / "mute": ("connect_error", 2),
        web / "endless-head": ("bad_response", 1),
    }
    assert result.page(web / "drips")["truncated"] == ["body"] and result.page(web / "drips")["body"].startswith("..")


def test_tls_is_verified_unless_the_job_says_not(pipeline, site):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("other.test").configure_cert(context)
    web = site({"/": page()}, tls=context)
    assert pipeline.crawl(web / "").reasons == [(web / "", "tls_error")] and not web.log
    assert pipeline.crawl(web / "", verify_tls=False).urls == [web / ""]


def test_the_guard_judges_seeds_links_redirects_names_robots_txt_and_sitemaps(pipeline, site):
    inside = site(lambda request: page(), FORBIDDEN)
    name = new_name("inside") + ".test"
    pipeline.dns.add(name, FORBIDDEN)
    spelled = [f"http://{host}:{inside.port}/{n}" for n, host in enumerate([name, "0x7f.77", "[::ffff:127.0.0.77]"])]
    web = site({"/": page("/out", *spelled), "/out": redirect(inside / "hop")})
    web.routes["/robots.txt"] = text(f"Sitemap: {inside / 'map'}")
    leaky = site({"/robots.txt": redirect(inside / "robots.txt")})
    result = pipeline.crawl(inside / "seed", web / "", leaky / "", scope="any", sitemaps=True)
    assert not inside.log and result.urls == [web / "", web / "out"]
    assert sorted(reason for _, reason in result.reasons) == ["private_address"] * 6 + ["robots_unreachable"]


@pytest.mark.parametrize(("status", "fetched"), [(401, True), (404, True), (429, False), (500, False), (503, False)])
def test_the_status_of_robots_txt(pipeline, site, status, fetched):
    web = site({"/robots.txt": Reply("User-agent: *\nDisallow: /", status), "/": page()})
    result = pipeline.crawl(web / "", retries=0)
    assert (result.urls, result.reasons) == (([web / ""], []) if fetched else ([], [(web / "", "robots_unreachable")]))


def test_robots_txt_is_kept_for_a_job_but_its_failure_is_not_held_against_later_seeds(pipeline, site):
    web = site({"/robots.txt": in_turn(Reply("", 500), text("User-agent: *\nDisallow: /no"), text(""))})
    job = pipeline.start(web / "1", retries=0)
    for run, path in enumerate(["2", "no"], 1):
        pipeline.result(job, run)
        pipeline.start(web / path, job=job)
    assert pipeline.result(job, 3).reasons == [(web / "1", "robots_unreachable"), (web / "no", "robots_disallowed")]
    assert web.targets == ["/robots.txt", "/robots.txt", "/2"]
    assert pipeline.crawl(web / "no").urls == [web / "no"]


def test_robots_txt_may_redirect_to_another_partition(pipeline, apart):
    web, other = apart
    web.routes["/robots.txt"], other.routes["/rules"] = redirect(other / "rules"), text("User-agent: *\nDisallow: /no")
    result = pipeline.crawl(web / "no", web / "yes")
    assert (result.urls, result.reasons) == ([web / "yes"], [(web / "no", "robots_disallowed")])


def test_a_redirect_that_sets_a_cookie_and_returns_gets_its_page(pipeline, apart):
    web, consent = apart

    def front(request):
        return (
            page(title="In") if request.headers.get("cookie") == "ok=1" else redirect(consent / "", set_cookie="ok=1")
        )

    web.routes["/"], consent.routes["/"] = front, redirect(web / "")
    for _ in range(2):  # the second job has a jar of its own
        result = pipeline.crawl(web / "")
        assert sorted(found["status"] for found in result.pages) == [200, 302, 302] and not result.unfetched
    assert not any("cookie" in request.headers for request in consent.log)


def test_a_redirect_that_only_drops_a_tracking_parameter_gets_its_page(pipeline, site):
    web = site({"/p?utm_source=x": redirect("/p"), "/p": page()})
    assert pipeline.crawl(web / "p?utm_source=x").urls == [web / "p", web / "p?utm_source=x"]


def test_redirects_end_after_twenty_hops(pipeline, site):
    web = site({f"/{n}": redirect(f"/{n + 1}") for n in range(30)})
    result = pipeline.crawl(web / "0")
    assert (len(result.pages), result.reasons) == (21, [(web / "21", "too_many_redirects")])


def test_the_breaker_spares_a_host_that_is_down_and_its_queue_survives(pipeline, site):
    count, down = itertools.count(), range(3, 10)
    web = site(lambda request: Reply("", 502) if next(count) in down else page())
    result = pipeline.crawl(*(web / str(n) for n in range(30)), concurrency=1)
    assert [found["status"] for found in result.pages] == [200] * 30
    assert web.targets[8:11] == ["/robots.txt"] * 3  # after five failures only probes are sent
    assert gaps(web)[7] >= 1 and gaps(web)[8] >= 2


def test_a_host_that_stays_down_is_given_up(pipeline, site):
    web = site(in_turn(text(""), Reply(raw=b"")))
    result = pipeline.crawl(*(web / str(n) for n in range(30)), concurrency=1, patience=1)
    assert [reason for _, reason in result.reasons] == ["host_down"] * 30 and len(web.log) < 12
