import threading
import time
from collections import Counter
from email.utils import formatdate

import pytest

from crawlstream.schemas.records import Seed
from crawlstream.schemas.units import rfc3339
from tests.support.jobs import Submitter, new_name
from tests.support.processes import Worker, until
from tests.support.sites import gaps, most_open, page, text


def sitemap(dates):
    entries = "".join(f"<url><loc>{url}</loc><lastmod>{date}</lastmod></url>" for url, date in dates.items())
    return text(f"<urlset>{entries}</urlset>", "application/xml")


def test_the_order_within_a_host_is_seed_priority_then_weight_then_depth(pipeline, site):
    web = site(lambda request: page(*links.get(request.target, ())))
    links = {"/low": ["/news/low"], "/high": ["/tag/1", "/a", "/b", "/news/1"], "/a": ["/deep", "/news/deep"]}
    seeds = Seed(web / "low"), Seed(web / "high", priority=1)
    pipeline.crawl(*seeds, concurrency=1, weights=["/news/=10", "/tag/=-5"])
    expected = ["/high", "/news/1", "/a", "/news/deep", "/b", "/deep", "/tag/1", "/low", "/news/low"]
    assert web.targets[1:] == expected


def test_a_sitemaps_newest_entries_go_first_and_old_ones_can_be_skipped(pipeline, site):
    web, moment = site(), time.time()
    ages = {"year": 3e7, "month": 2.6e6, "hour": 3600, "linked": 60, "day": 86400}
    dates = {web / "undated": ""} | {web / name: rfc3339(moment - age) for name, age in ages.items()}
    web.routes |= {"/map": sitemap(dates), "/robots.txt": text(f"Sitemap: {web / 'map'}"), "/": page("/x", "/linked")}
    result = pipeline.crawl(web / "", concurrency=1, newer_than="90d", sitemaps=True)
    assert web.targets[3:] == ["/linked", "/hour", "/day", "/month", "/x", "/undated"] and not result.unfetched


def test_a_feeds_date_with_no_time_of_day_covers_the_whole_day(pipeline, site):
    web, moment = site(), time.time()
    item = "<item><link>{}</link><pubDate>{}</pubDate></item>".format
    items = item(web / "today", rfc3339(moment - 1)[:10]) + item(web / "old", formatdate(moment - 7200.5 - 86400))
    web.routes["/feed"] = text(f"<rss><channel>{items}</channel></rss>", "application/rss+xml")
    assert pipeline.crawl(web / "feed", newer_than=600).urls == [web / "feed", web / "today"]


def test_jobs_share_a_domain_evenly_however_many_hosts_each_has(pipeline, named):
    domain, release = new_name("d") + ".test", threading.Event()
    hosts = [named(f"h{n}.{domain}", lambda request: page(after=release)) for n in range(5)]
    wide = pipeline.start(*(host / f"wide/{n}" for host in hosts[1:] for n in range(10)), concurrency=1)
    narrow = pipeline.start(*(hosts[0] / f"narrow/{n}" for n in range(40)), concurrency=1)
    pipeline.wait_until(lambda: pipeline.tail.of(narrow).events and pipeline.tail.of(wide).events)
    time.sleep(1)
    release.set()
    pipeline.result(wide), pipeline.result(narrow)
    log = sorted((request for host in hosts for request in host.log), key=lambda request: request.at)
    assert 17 <= Counter(request.target.split("/")[1] for request in log[10:50])["narrow"] <= 23


def test_a_domain_can_have_its_own_delay_and_concurrency(pipeline, site):
    slow, narrow, usual = (site(lambda request: page("/1", "/2", "/3", after=0.1)) for _ in range(3))
    own = {slow.address: {"delay": 0.3}, narrow.address: {"concurrency": 1}}
    pipeline.crawl(slow / "", narrow / "", usual / "", domains=own)
    assert min(gaps(slow)) >= 0.3 and (most_open(narrow), most_open(usual)) == (1, 3)


@pytest.mark.slow
def test_scarce_slots_go_by_weight_and_starve_nobody(broker, site, tmp_path):
    heavy, *others = sites = [site(lambda request: page(after=0.01)) for _ in range(4)]
    submitter = Submitter(broker.address, new_name("slots"), 1)
    seeds = [each / str(n) for each in sites for n in range(300)]
    submitter.submit("job", seeds, delay=0, domains={heavy.address: {"weight": 6}})
    settings = {"brokers": broker.address, "prefix": submitter.cluster.names.prefix, "state": tmp_path}
    with Worker(tmp_path / "log", max_requests=1, **settings):
        until(lambda: len(heavy.log) >= 200, "requests")
    assert most_open(*sites) == 1 and all(15 <= len(each.log) <= 70 for each in others)
