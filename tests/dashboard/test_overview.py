"""The shared reading, the chart's values, workers' names, and the stored counts of status codes."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlstream.dashboard import poller
from crawlstream.dashboard.members import Group, Member, describe_workers
from crawlstream.dashboard.rates import SPAN, Rates
from crawlstream.schemas.control import Report
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.jobs import PROGRESS, TOTALS, Progress, Totals
from tests.support.processes import until

JOB = b"12345678"


class Source:
    def __init__(self, look, pause=0.01):
        self.look, self.pause, self.opened, self.closed = look, pause, 0, 0

    def open(self):
        self.opened += 1
        return self

    def read(self):
        return self.look(), self.pause

    def close(self):
        self.closed += 1


def outcome(reading):
    try:
        return reading.get()
    except CrawlstreamError as error:
        return str(error)


def test_viewers_share_one_reading():
    looks = []
    source = Source(lambda: looks.append(1) or len(looks), pause=3600)
    reading = poller.SharedPoller(source.open, timeout=60)
    assert not source.opened
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: reading.get(), range(50))) == {b"1"}
    assert source.opened == 1


def test_a_reading_ends_when_nobody_looks_and_starts_again():
    source = Source(lambda: source.opened)
    reading = poller.SharedPoller(source.open, idle=0.1, timeout=60)
    first = int(reading.get())
    until(lambda: source.closed == source.opened, "it to close")
    until(lambda: int(reading.get()) > first, "a new reading")


def test_a_reading_that_fails_or_hangs_is_not_passed_off_as_current(monkeypatch):
    monkeypatch.setattr(poller, "_RETRY_SECONDS", 0.01)
    released = threading.Event()

    def fail():
        raise CrawlstreamError("Kafka is away")

    source = Source(fail)
    reading = poller.SharedPoller(source.open, idle=1, timeout=0.2)
    until(lambda: outcome(reading) == "Kafka is away", "the cause")
    source.look = lambda: 1
    until(lambda: outcome(reading) == b"1", "recovery")
    with contextlib.ExitStack() as stack:
        stack.callback(released.set)
        source.look = released.wait
        until(lambda: "not answered" in str(outcome(reading)), "it to count as stale")


@pytest.mark.parametrize("skew", [0, -3600, 3600])
def test_a_steady_crawl_has_a_steady_rate_whatever_its_workers_clock_says(skew):
    rates = Rates()
    for commit in range(1, 61):
        moment = 10_000 + 1.1 * commit
        rates.note(JOB, 110 * commit, moment + skew, moment)
    _, values = rates.history(moment)
    assert len(values) == SPAN and values[0] == 0
    assert values[-30:] == pytest.approx([100] * 30) and rates.of(JOB, moment) == pytest.approx(100)
    assert rates.history(moment + 20)[1][-1] == rates.of(JOB, moment + 20) == 0


def test_pages_of_unknown_time_make_no_spike():
    rates = Rates()
    rates.start_at(b"resting", 7_000_000, 10_000)
    for second in range(20):
        rates.recall(JOB, 1_000_000 + 10 * second, 9980 + second)
    rates.note(b"resting", 7_000_000, 10_000, 10_000)
    values = rates.history(10_000)[1]
    assert values[0] is None and set(values) == {None, 10}


def test_workers_are_named_as_well_as_kafka_allows():
    members = [
        Member("crawlstream-00000000-spare", None, "10.0.0.4", []),
        Member("crawlstream-11111111-x", "pod-10", "10.0.0.1", [0]),
        Member("crawlstream-22222222-x", None, "10.0.0.2", [1]),
        Member("crawlstream-33333333-new", None, "10.0.0.3", [2]),
    ]
    reports = {number: Report(number, name, 0, []) for number, name in enumerate(["pod-10", "box-77", "pod-10"])}
    workers = describe_workers(Group(members, False), reports, 3)["workers"]
    assert [(each["name"], each["spare"]) for each in workers] == [
        ("box-77", False),
        ("pod-10", False),
        ("crawlstream-33333333", False),
        ("crawlstream-00000000", True),
    ]
    assert not describe_workers(Group(members[:1], True), reports, 3)["workers"][0]["spare"]


def test_status_codes_are_stored_and_added_to_rows_that_lack_them():
    job, statuses = "a36a6f62c4083132333435363738", "a8737461747573657382ccc802cd019401"
    progress = Progress(JOB, statuses={200: 2, 404: 1})
    assert PROGRESS.to_row(progress).hex() == f"0182{job}{statuses}"
    totals = TOTALS.from_row(bytes.fromhex(f"0181{job}"))
    totals.add(progress, 0)
    assert TOTALS.to_row(totals).hex().endswith(statuses)
    totals.add(progress, 1)
    assert totals.statuses == {200: 4, 404: 2} and Totals(JOB).statuses == {}
