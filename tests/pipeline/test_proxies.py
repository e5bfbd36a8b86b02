import contextlib
import socket
import time

import pytest

from tests.agents.fetch.proxies import Proxy, tls_for
from tests.support.jobs import new_name
from tests.support.sites import Reply, gaps, new_address, page, text


@pytest.fixture
def start(tmp_path):
    """Starts a tinyproxy that signs plain requests with `name`."""
    with contextlib.ExitStack() as stack:
        yield lambda name, login=None: stack.enter_context(
            Proxy(tmp_path, "http", login, [f'ViaProxyName "{name}"'], new_address())
        )


def shop(count=5):
    pages = {f"/{number}": page() for number in range(count)}
    return {"/robots.txt": text("User-agent: *\nDisallow: /private"), "/": page(*pages, "/private"), **pages}


def routes(web):
    return [request.headers.get("via", "- direct").split()[1] for request in web.log]


def test_proxies_are_chosen_by_domain_and_region(pipeline, site, start):
    one, two, far, name = start("one"), start("two"), start("far", "ann:pw-7c1e55"), new_name("proxies")
    (pipeline.secrets / name).write_text(far.url)
    near, abroad, direct = sites = [site(shop()) for _ in range(3)]
    result = pipeline.crawl(
        *(web / "" for web in sites),
        proxies={"eu": [one.url, two.url], "us": f"secret:{name}"},
        proxy_region="eu",
        domains={abroad.address: {"proxy_region": "us"}, direct.address: {"proxies": "none"}},
        delay=0.1,
    )
    assert len(result.pages) == 18 and [reason for _, reason in result.reasons] == ["robots_disallowed"] * 3
    assert sorted(map(routes(near).count, ("one", "two"))) == [3, 4]
    assert (routes(abroad), routes(direct)) == (["far"] * 7, ["direct"] * 7)
    assert not any("proxy-authorization" in request.headers for request in abroad.log)
    assert "pw-7c1e55" not in "".join(worker.log for worker in pipeline.workers) + pipeline.request_log.read_text()


def test_a_dead_proxy_and_a_hung_one_cost_no_try(pipeline, site, start):
    web, good, dead = site(shop()), start("good"), start("dead")
    dead.stop()
    with socket.create_server((new_address(), 0)) as hung:
        proxies = [dead.url, "http://{}:{}".format(*hung.getsockname()), good.url]
        result = pipeline.crawl(web / "", proxies=proxies, retries=0, timeout=3, concurrency=1)
    assert len(result.pages) == 6 and routes(web) == ["good"] * 7


def test_urls_wait_while_every_proxy_is_down(pipeline, site, start):
    web, proxy = site(shop()), start("only")
    proxy.stop()
    job = pipeline.start(web / "", proxies=proxy.url, retries=0)
    pipeline.wait_until(lambda: any(f"Resting the proxy {proxy.url}" in worker.log for worker in pipeline.workers))
    with proxy:
        result = pipeline.result(job)
    assert len(result.pages) == 6 and routes(web) == ["only"] * 7


def test_and_end_as_proxy_error_with_no_harm_to_the_host(pipeline, site, start):
    proxy, unknown = start("only"), site(shop())
    web = site(shop(30))
    job = pipeline.start(web / "0", proxies=proxy.url, retries=0, patience=1.5)
    pipeline.result(job)
    proxy.stop()
    began = time.monotonic()
    seeds = [unknown / "", *(web / str(number) for number in range(1, 30))]
    result = pipeline.result(pipeline.start(*seeds, job=job, proxies=proxy.url), run=2)
    assert time.monotonic() - began >= 1.5 and not unknown.log and len(web.log) == 2
    assert sorted(result.reasons) == sorted((url, "proxy_error") for url in seeds)
    assert all("connection refused" in record["detail"] for record in result.unfetched)
    assert pipeline.crawl(web / "1", patience=0.001).urls == [web / "1"]


def test_a_proxy_that_dies_while_its_host_is_being_probed(pipeline, site, start):
    proxy = start("only")
    web = site(lambda request: text("") if len(web.log) == 1 else Reply("", 502))
    seeds = [web / str(number) for number in range(12)]
    job = pipeline.start(*seeds, proxies=proxy.url, concurrency=1, patience=2, adaptive=False)
    pipeline.wait_until(lambda: len(web.log) >= 6)
    proxy.stop()
    result = pipeline.result(job)
    assert len(result.unfetched) == 12 and {reason for _, reason in result.reasons} <= {"proxy_error", "host_down"}


def test_a_private_proxy_is_refused_at_once(pipeline, site):
    web, inside = site(shop()), site(address="127.0.0.77")
    result = pipeline.crawl(web / "", proxies=inside.origin)
    assert result.reasons == [(web / "", "proxy_error")] and "--allow-proxies" in result.unfetched[0]["detail"]
    assert not inside.accepted and not web.accepted


def test_a_tls_profile_through_a_proxy_obeys_robots_txt_and_the_delay(pipeline, site, start):
    web = site(shop(3), tls=tls_for())
    proxies = [start("one").url, start("two").url]
    result = pipeline.crawl(web / "", tls_profile="chrome", proxies=proxies, verify_tls=False, delay=0.25)
    assert len(result.pages) == 4 and result.reasons == [(web / "private", "robots_disallowed")]
    assert all("Chrome/" in request.headers["user-agent"] for request in web.log)
    assert sum(gaps(web)) >= 3 * 0.25 and web.accepted == 2
