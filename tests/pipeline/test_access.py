"""Headers, cookies and logins, as the sites see them, and secrets as Kafka and the logs do not."""

import base64
import json
import threading

from crawlstream.streams.reader import Reader
from tests.support.commands import commands_for
from tests.support.jobs import new_name
from tests.support.sites import Reply, gaps, page, redirect, text

LOGIN = "Basic " + base64.b64encode(b"shopper:correct horse").decode()
TOKEN = "tok-4f9a1c7e2b"


def behind(authorization, routes):
    return lambda request: (
        routes.get(request.target) if request.headers.get("authorization") == authorization else Reply("", 401)
    )


def statuses(result):
    return {each["url"].rpartition("/")[2]: each["status"] for each in result.pages}


def reasons(result):
    return {each["url"].rpartition("/")[2]: each["reason"] for each in result.unfetched}


def stored(pipeline):
    """Every record of every topic, committed or not, and every log."""
    cluster = pipeline.submitter.cluster
    topics = cluster.admin.list_topics(timeout=30).topics
    places = [(name, n) for name in topics if name.startswith(pipeline.prefix) for n in topics[name].partitions]
    with Reader(cluster) as reader:
        reader.add(dict.fromkeys(places, 0))
        records = [(each.key() or b"") + (each.value() or b"") for each in reader.read_to(cluster.end_offsets(places))]
    return b"\n".join([*records, pipeline.request_log.read_bytes(), *(w.log.encode() for w in pipeline.workers)])


def test_every_request_has_the_jobs_headers_and_keeps_the_delay(pipeline, site):
    shop = site({"/": page("a", "b", headers={"Content-Type": "text/html", "Set-Cookie": "currency=USD"})})
    shop.routes["/a"] = page(headers={"Set-Cookie": "cart=7"})
    headers = {"Accept-Language": "de", "accept": "application/json", "X-Api-Key": "Key secret:token"}
    pipeline.crawl(shop / "", headers=headers, cookies={"currency": "EUR"}, crawler_id="acme-7", delay=0.1)
    assert shop.targets == ["/robots.txt", "/", "/a", "/b"]
    for sent in (request.headers for request in shop.log):
        assert (sent["accept-language"], sent["accept"]) == ("de", "application/json")
        assert (sent["x-api-key"], sent["x-crawler-id"]) == (f"Key {TOKEN}", "acme-7")
    assert [request.headers["cookie"] for request in shop.log] == [*["currency=EUR"] * 3, "cart=7; currency=EUR"]
    assert min(gaps(shop)) >= 0.1


def test_robots_txt_behind_a_login_is_obeyed_whatever_another_job_was_shown(pipeline, site):
    rules = text("User-agent: *\nDisallow: /private")
    shop = site(behind(LOGIN, {"/robots.txt": rules, "/": page("private", "a"), "/a": page(), "/private": page()}))
    commands_for(pipeline)("submit", "--job", job := new_name("earlier"), "--basic-auth", "secret:login")
    assert statuses(pipeline.crawl(shop / "")) == {"": 401}
    result = pipeline.crawl(shop / "", job=job)
    assert (statuses(result), reasons(result)) == ({"": 200, "a": 200}, {"private": "robots_disallowed"})


def test_another_sites_redirect_does_not_replace_the_rules_behind_a_login(pipeline, site):
    rules, asked = text("User-agent: *\nDisallow: /private"), threading.Event()
    shop = site(behind(LOGIN, {"/robots.txt": rules, "/": page("private", after=asked)}))
    other = site({"/robots.txt": redirect(shop / "robots.txt"), "/": lambda request: asked.set() or page()})
    job = pipeline.start(shop / "", basic_auth="secret:login")
    pipeline.wait_until(lambda: "/" in shop.targets)
    assert reasons(pipeline.crawl(other / "", job=job)) == {"private": "robots_disallowed"}


def test_a_mended_password_brings_the_rules_that_the_wrong_one_was_refused(pipeline, site):
    rules = text("User-agent: *\nDisallow: /private")
    shop = site(behind(LOGIN, {"/robots.txt": rules, "/": page("private"), "/private": page()}))
    (pipeline.secrets / "outdated").write_text("shopper:the old password")
    job = pipeline.start(shop / "", basic_auth="secret:outdated")
    assert statuses(pipeline.result(job)) == {"": 401}
    command = commands_for(pipeline)
    command("update", job, "--basic-auth", "secret:login")
    command("retry", job, "--status", "401")
    assert reasons(pipeline.result(job, run=2)) == {"private": "robots_disallowed"}


def test_credentials_stay_with_the_seeds_site(pipeline, site):
    other, target = site({"/": page()}), site({"/": page()})
    home = site({"/": page(other / "", "away"), "/away": redirect(target / "")})
    options = {"bearer_auth": "secret:token", "cookies": "a=b", "headers": ["X-Key: secret:token", "X-Plain: 1"]}
    assert len(pipeline.crawl(home / "", scope="any", **options).pages) == 4
    assert {request.headers["authorization"] for request in home.log} == {f"Bearer {TOKEN}"}
    for request in *other.log, *target.log:
        assert request.headers["x-plain"] == "1"
        assert not request.headers.keys() & {"authorization", "cookie", "x-key"}


def test_a_host_has_options_of_its_own(pipeline, named):
    domain = new_name("shop") + ".test"
    api, www = named(f"api.{domain}", {"/": page()}), named(f"www.{domain}", {"/": page()})
    tables = {domain: {"user_agents": "shopbot/1"}, f"api.{domain}": {"bearer_auth": "secret:token"}}
    pipeline.crawl(api / "", www / "", domains=tables)
    assert {(each.headers["user-agent"], each.headers.get("authorization")) for each in api.log} == {
        ("shopbot/1", f"Bearer {TOKEN}")
    }
    assert {(each.headers["user-agent"], each.headers.get("authorization")) for each in www.log} == {
        ("shopbot/1", None)
    }


def test_user_agents_vary_and_robots_txt_binds_under_each_name(pipeline, site):
    rules = "".join(f"User-agent: {name}\nDisallow: /no-{name}\n" for name in ("alpha", "beta", "crawlstream"))
    shop = site({"/robots.txt": text(rules), "/": page(*range(20), "no-alpha", "no-beta", "no-crawlstream")})
    job = pipeline.start(shop / "", user_agents=["alpha/1", "beta/2 (+x)"], traps=False)
    assert reasons(pipeline.result(job)) == dict.fromkeys(
        ("no-alpha", "no-beta", "no-crawlstream"), "robots_disallowed"
    )
    sent = {request.url: request.headers["user-agent"] for request in shop.log}
    assert set(sent.values()) == {"alpha/1", "beta/2 (+x)"}
    lines = map(json.loads, pipeline.request_log.read_text().splitlines())
    assert {line["url"]: line["user_agent"] for line in lines if line["job"] == job} == sent


def test_a_missing_secret_sends_nothing_and_can_be_retried(pipeline, site):
    shop = site({"/": page()})
    job = pipeline.start(shop / "", bearer_auth="secret:late")
    [record] = pipeline.result(job).unfetched
    assert (record["reason"], shop.log) == ("setup_error", [])
    assert "CRAWLSTREAM_SECRET_LATE" in record["detail"]
    (pipeline.secrets / "late").write_text("better-than-never")
    commands_for(pipeline)("retry", job, "--reason", "setup_error")
    assert statuses(pipeline.result(job, run=2)) == {"": 200}


def test_a_secret_that_a_site_repeats_reaches_no_topic_and_no_log(pipeline, site):
    secret = new_name("hush")
    (pipeline.secrets / "echoed").write_text(secret)

    def echo(request):
        said = f"{request.headers['authorization']} {request.headers['cookie']}"
        headers = [("Content-Type", "text/html"), ("ETag", said), ("Set-Cookie", f"copy={secret}")]
        if request.target == "/moved":
            return redirect(f"/?key={secret}")
        if request.target == "/broken":
            return Reply(raw=f"HTTP/1.1 {secret}\r\n\r\n".encode())
        return Reply(f"<title>{said}</title><a href=moved>{said}</a><a href=broken></a>", headers=headers)

    options = {"basic_auth": "secret:login", "cookies": "session=secret:echoed", "retries": 0}
    result = pipeline.crawl(site(echo) / "", **options)
    assert {each["title"] for each in result.pages} == {"Basic REDACTED session=REDACTED", None}
    everything = stored(pipeline)
    assert b"session=REDACTED" in everything and b"secret:echoed" in everything
    assert [each for each in (secret, LOGIN, "correct horse") if each.encode() in everything] == []
