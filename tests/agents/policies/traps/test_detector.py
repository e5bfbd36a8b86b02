"""What the detector stores, and which tasks it never cuts. test_sites.py runs it on whole sites."""

import random

import pytest
from msgspec.structs import replace

from crawlstream.agents.policies.traps.state import LINK_CONTEXT, LinkContext, PageDigest
from crawlstream.agents.stages.traps import Traps
from crawlstream.agents.tables.traps import TrapTable
from crawlstream.schemas.messages import SITEMAP, Task
from crawlstream.schemas.urls import seed_url
from tests.agents.policies.traps.cases import REAL, TRAPS
from tests.agents.policies.traps.simulator import DOMAIN, ORIGIN, crawl, new_job, read
from tests.agents.policies.traps.sites import html, random_ids, sessions, shop

JOB = new_job()


def own_rows(table):
    return {key: row for key, row in table.freeze().items() if len(key) != 24}


@pytest.fixture
def cut(table):
    """A day that was cut."""
    return crawl(TRAPS["timestamps"][2](), table, JOB).cut[0][0]


def test_a_verdict_outlasts_its_owner_and_changes_nothing(cut, table):
    table.freeze()
    table.apply(0)
    assert Traps(table).cause(JOB, DOMAIN, cut).startswith("endless calendar")
    assert not table.freeze()


def test_what_is_never_cut(cut, table):
    listed = {"link_context": b"", "parent": ORIGIN + "/sitemap.xml"}
    for change in {"depth": 0}, {"repeat": True}, {"kind": SITEMAP}, listed:
        assert Traps(table).cause(JOB, DOMAIN, replace(cut, **change)) is None, change
    assert Traps(table).cause(new_job("other"), DOMAIN, cut) is None
    assert Traps(table).cause(JOB, "other.test", cut) is None


def test_revisits_are_not_counted(table):
    traps = Traps(table)
    task = Task(JOB.id, "", depth=9, parent=ORIGIN + "/", link_context=LINK_CONTEXT.to_row(LinkContext(1, 9)))
    for revisit in True, False:
        for year in range(1800, 2299):
            task = replace(task, url=f"{ORIGIN}/cal/{year}/01", revisit=revisit)
            traps.learn(JOB, DOMAIN, task, read(task.url, html("Month", [])), False)
        assert bool(traps.cause(JOB, DOMAIN, task)) != revisit


def test_a_second_pass_over_an_archive_loses_nothing(table):
    web = REAL["a diary"]()
    assert crawl(web, table, JOB).fetched == crawl(web, table, JOB).fetched


def test_real_random_ids_beside_session_ids(table):
    assert crawl(sessions("/p/{page}?s={id}"), table, JOB).cut
    web = shop(random_ids(50), (1,))
    assert not crawl(web, table, JOB).lost(web)


def test_ordinary_pages_and_deleted_jobs_leave_no_rows(table):
    crawl(shop([f"/p?id={n}" for n in range(50)], (1,)), table, JOB)
    deleted = new_job("deleted")
    deleted.deleted = True
    crawl(TRAPS["timestamps"][2](), table, deleted, 50)
    assert not own_rows(table)


def test_stored_bytes(table):
    stats = TrapTable(table, JOB.id, JOB.dedup, DOMAIN)
    stats.add("family", 300)
    stats.record_new(7, "family", [b"thing"])
    stats.put_digest(ORIGIN, PageDigest(9, True))
    assert {key.removeprefix(JOB.id).hex(): row.hex() for key, row in own_rows(table).items()} == {
        "74631edb1037a184189efa7f79ee": "01cd012c",
        "7473af0b0afa44255a032e4582cc": "0107",
        "7470162dc99fea84dbaee94bc7a9": "019209c3",
    }
    assert LINK_CONTEXT.to_row(LinkContext(1, 2, "id", (3,))) == b"\x01\x94\x01\x02\xa2id\x91\x03"


def test_any_url_and_body(table):
    rng = random.Random(7)
    traps = Traps(table)
    parts = [*"///??&&==;,+%-.1a", "2020", "05", "page", "cal", "%2F", "date=", "a1b2c3d4e5", "é"]
    markup = ["<a ", "<script", "<!--", ">", "</a>", "\0", "May 2020", "no results"]

    def url():
        return seed_url(ORIGIN + "/" + "".join(rng.choices(parts, k=rng.randrange(12))))

    for _ in range(1000):
        trail = LINK_CONTEXT.to_row(LinkContext(rng.randrange(7), rng.randrange(15), rng.choice(["", "a1b2c3d4e5"])))
        task = Task(JOB.id, url(), depth=1, parent=url(), link_context=trail)
        body = html(rng.choice(markup), [url() for _ in range(4)]) + "".join(rng.choices(markup, k=5))
        traps.cause(JOB, DOMAIN, task)
        context = traps.learn(JOB, DOMAIN, task, read(task.url, body), rng.random() < 0.5)
        if context:
            assert LINK_CONTEXT.from_row(context).streak <= 15
