"""A nightly reader of `crawl --topic changes` misses nothing, whatever becomes of a night."""

import signal
import threading

import pyarrow.parquet as pq

from tests.export.samples import csv_rows
from tests.support.processes import CRAWLSTREAM, Process, until

CHANGES = "--topic", "changes", "-o", "changes.jsonl"


def start_and_hold(nightly, text):
    """Starts a crawl that finds `tides` changed, and cannot finish before the returned event is set."""
    nightly.web.articles["tides"][0] = text
    gate = threading.Event()
    nightly.web.gates["flags"] = gate
    run = nightly.start(*CHANGES, "--concurrency", "4")
    part = nightly.folder / "changes.jsonl.part"
    until(lambda: part.exists() and text in part.read_text(), lambda: run.log)
    return run, gate


def test_a_night_that_is_killed_cancelled_or_finds_the_site_down(nightly):
    web = nightly.web
    nightly.crawl(*CHANGES)
    first_night = nightly.changes()

    run, gate = start_and_hold(nightly, "High at one.")
    run.kill()
    gate.set()
    assert nightly.changes() == first_night
    assert "Resuming" in nightly.crawl(*CHANGES)
    assert nightly.changes() == [("tides", "updated")]

    run, gate = start_and_hold(nightly, "High at two.")
    with run:
        nightly.command("cancel", "docs")
        gate.set()
        assert run.wait() == 1, run.log
    assert "High at one." in nightly.records("changes.jsonl")[0]["markdown"]
    del web.articles["knots"]
    assert "did not complete its file" in nightly.crawl(*CHANGES)
    assert nightly.changes() == [("knots", "deleted"), ("tides", "updated")]

    web.is_down = True
    assert "No page was fetched" in nightly.crawl(*CHANGES, "--retries", "0", "--expire-after", "3", status=1)
    assert nightly.changes() == []

    web.is_down = False
    assert "leaves out" not in nightly.crawl("--topic", "changes", "-o", "none.parquet")
    assert pq.read_table(nightly.folder / "none.parquet").num_rows == 0
    nightly.crawl("--topic", "documents", "-o", "documents.csv")
    assert [row["title"] for row in csv_rows(nightly.folder / "documents.csv")] == ["Handbook", "flags", "tides"]


def test_a_follower_and_a_crawl_that_revisits_get_changes_as_they_happen(nightly):
    def followed():
        return sorted(change for path in nightly.folder.glob("f-*.jsonl") for change in nightly.changes(path.name))

    path = nightly.folder / "changes.jsonl"
    follow = [*CRAWLSTREAM, "export", "--follow", "--job", "docs", "--topic", "changes", "-o", "f.jsonl"]
    nightly.crawl("-o", "pages.jsonl")
    with (
        Process([*follow, "--roll-age", "0.2"], nightly.folder / "follow.log", **nightly.settings) as follower,
        nightly.start(*CHANGES, "--revisit", "1", "--revisit-max", "1") as run,
    ):
        until(path.exists, lambda: run.log)
        for text in "High at one.", "High at two.":
            nightly.web.articles["tides"][0] = text
            until(lambda text=text: text in path.read_text(), lambda: run.log)
        run.signal(signal.SIGINT)
        assert run.wait() == 130 and "Wrote 2 changes" in run.log, run.log
        until(lambda: len(followed()) == 6, lambda: follower.log)
    assert nightly.changes() == [("tides", "updated")] * 2
