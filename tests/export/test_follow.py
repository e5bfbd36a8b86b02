"""`export --follow` on real Kafka: each record is in exactly one finished file, whatever happens to a follower."""

import base64
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest

from crawlstream.export.bookmarks import Bookmark
from crawlstream.export.folder import Manifest
from crawlstream.jobs.watch import totals_partition_of
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import JOB_HEADER, PROGRESS, Progress
from tests.export.following import Following, ids_under
from tests.export.samples import record
from tests.support.jobs import Submitter, new_name
from tests.support.processes import Process, until
from tests.support.topics import produce

FAULTS = [
    ("SIGKILL", "writing", ".jsonl.gz"),
    ("SIGKILL", "sealed", ".warc.gz"),
    ("SIGKILL", "committed", ".parquet"),
    ("SIGKILL", "published", ".csv"),
    ("SIGSTOP", "writing", ".jsonl"),
    ("SIGSTOP", "sealed", ".jsonl"),
    ("SIGSTOP", "committed", ".jsonl"),
]


class Topic:
    def __init__(self, broker):
        self.submitter = Submitter(broker.address, new_name("follow"), partitions=2)
        self.cluster, self.ids, self._random = self.submitter.cluster, [], random.Random(1)

    def add(self, count):
        """To each partition."""
        for partition in range(2):
            numbers = range(len(self.ids), len(self.ids) + count)
            values = [record(n, text=base64.b64encode(self._random.randbytes(900)).decode()) for n in numbers]
            produce({"bootstrap.servers": self.cluster.brokers}, self.cluster.names.pages, values, partition)
            self.ids = sorted(self.ids + [msgspec.json.decode(value)["id"] for value in values])


@pytest.fixture
def topic(broker):
    return Topic(broker)


def test_a_follower_that_is_killed_or_frozen_at_each_step(topic, tmp_path):
    topic.add(40)

    def scenario(fault, step, ending):
        folder = tmp_path / f"{fault}-{step}"
        (folder / "taken").mkdir(parents=True)
        target = folder / f"pages{ending}"
        command = sys.executable, "-P", Path(__file__).with_name("faulty_follower.py"), fault, step, "export"
        flags = "--follow", "-o", target, "--roll-size", "10KB", "--roll-age", "1", "--session-timeout", "3"
        settings = {"brokers": topic.cluster.brokers, "prefix": topic.cluster.names.prefix}
        with Process([*command, *flags], folder / "log", **settings) as victim:
            victim.wait_for("The fault is now")
            finished = list(folder.glob(f"pages-*{ending}"))
            assert len(finished) == (2 if step == "published" else 1), victim.log
            for path in finished:
                path.rename(folder / "taken" / path.name)
            with Following(topic.submitter, target) as heir:
                heir.wait_until(lambda: set(ids_under(folder)) == set(topic.ids))
            assert any("an earlier follower wrote" in line for line in heir.said) == (step == "committed")
            if fault == "SIGSTOP":
                victim.signal(signal.SIGCONT)
                victim.wait_for("(?s)The fault is now.*Reading 2 of 2")
                assert victim.terminate() == 0 and "Traceback" not in victim.log, victim.log
        assert ids_under(folder) == topic.ids, (fault, step)
        assert not list(folder.glob(".*/*.part")), (fault, step)

    with ThreadPoolExecutor(len(FAULTS)) as pool:  # together, since each waits for a session to time out
        list(pool.map(scenario, *zip(*FAULTS, strict=True)))


def test_followers_share_the_partitions_and_hand_them_over(topic, tmp_path):
    target = tmp_path / "pages.jsonl"
    topic.add(5)
    produce({"bootstrap.servers": topic.cluster.brokers}, topic.cluster.names.pages, [b"stray"], 0)
    with Following(topic.submitter, target, seconds=600) as first:
        first.wait_for("10 in the next")
        assert not ids_under(tmp_path)
        with Following(topic.submitter, target) as second:
            second.wait_for("Reading 1 of 2")
            assert ids_under(tmp_path) == topic.ids
            topic.add(3)
            second.wait_for("3 records in")
            first.wait_for("3 in the next")
        first.wait_for("13 records in 2 finished")
        topic.add(1)
        first.wait_for("2 in the next")
    assert ids_under(tmp_path) == topic.ids and "Skipped 1 foreign or damaged record." in first.said

    with pytest.raises(InputError, match="began with no --job"):
        Following(topic.submitter, target, job="other")
    group = first.said[0].rpartition(" ")[2].rstrip(".")
    assert group.startswith(f"{topic.cluster.names.prefix}.")
    admin = topic.cluster.admin
    admin.delete_consumer_groups([group])[group].result()
    with pytest.raises(CrawlstreamError, match="would be repeated"), Following(topic.submitter, target) as late:
        late.wait_for("Finished")


def test_a_file_committed_in_one_folder_outlasts_a_follower_in_another(topic, tmp_path):
    here, there = (tmp_path / name / "pages.jsonl" for name in ("here", "there"))
    here.parent.mkdir()
    there.parent.mkdir()
    topic.add(2)
    with Following(topic.submitter, here, group="shared", seconds=600) as first:
        first.wait_for("4 in the next")
    [path] = here.parent.glob("pages-*")  # put back, as a kill just after the commit leaves it
    path.rename(here.with_name(".pages.jsonl.follow") / f"{path.stem.removeprefix('pages-')}.part")
    topic.add(1)
    with Following(topic.submitter, there, group="shared") as second:
        second.wait_for("2 records in")
    with Following(topic.submitter, here, group="shared"):
        until(path.exists, "the file")
    assert ids_under(tmp_path) == topic.ids


def test_the_stored_forms():
    mark = Bookmark(7, {"f": "t"}, "ab", 3)
    assert msgspec.json.encode(mark) == b'{"offset":7,"files":{"f":"t"},"job":"ab","seen":3}'
    manifest = b'{"id":"f","options":{"--job":null},"generation":2}'
    assert msgspec.json.encode(Manifest("f", {"--job": None}, 2)) == manifest
    for number in range(500):
        mark.name_file(f"{number:012x}", "20260301T120000Z-0123456789ab")
    assert f"{499:012x}" in mark.files and len(msgspec.json.encode(mark)) < 4000


def test_retention_overtakes_a_follower_that_was_stopped(topic, tmp_path):
    spec, names = topic.submitter.define("j"), topic.cluster.names
    place, header = (names.pages, 0), [(JOB_HEADER, spec.id.hex())]
    producer = topic.cluster.producer({"enable.idempotence": False})

    def crawl(numbers):
        for number in numbers:
            producer.produce(names.pages, record(number), partition=0, headers=header)
        progress = PROGRESS.to_record(Progress(spec.id, 0, pages=len(numbers), starts={names.pages: 0}))
        producer.produce(names.progress, progress, spec.id, totals_partition_of(spec, 2))
        assert not producer.flush(30)

    crawl(range(4))
    with Following(topic.submitter, tmp_path / "pages.csv", job="j") as first:
        first.wait_for("4 records in")
    crawl(range(4, 10))
    topic.cluster.trim({place: 7})
    with Following(topic.submitter, tmp_path / "pages.csv", job="j") as second:
        second.wait_for("3 of its 10 pages are missing")
        second.wait_for("3 records in")
    assert [found[-1] for found in ids_under(tmp_path)] == list("0123789")
