"""Scenarios in which workers die while a job with --track is crawled night after night."""

import json
import shutil
import signal

from crawlstream.jobs import control, definition
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.options import check_options
from crawlstream.streams.reader import Reader
from tests.support.changes import check_replay, compact
from tests.support.processes import until
from tests.support.sites import Reply, Site

_STEPS = ["before_commit", "inside_transaction", "before_rocksdb"]
_PAGES = 12


def changes_outlive_workers(world):
    world.begin()
    steps = world.dice.sample(_STEPS, 3)
    worker = world.start("a", steps.pop(), instance_id="a")
    worker.wait_ready()  # so that the topics of changes appear under a running worker
    job = _TrackedJob(world)
    for act in job.next_night, job.next_night, job.delete:
        with world.fault():
            world.arm(worker, "changes")
            act()
            assert worker.wait() == -signal.SIGKILL
        if world.dice.random() < 0.5:
            shutil.rmtree(world.folder / "a")
        worker = world.start("a", steps.pop() if steps else None, instance_id="a")
        job.check()


class _TrackedJob:
    """Three sites whose front pages link to their pages only on the first night. It knows what the feed must say."""

    name = "tracked"

    def __init__(self, world):
        self._world = world
        self._sites = [world.stack.enter_context(Site(self._answer)) for _ in range(3)]
        self._urls = [site / str(number) for site in self._sites for number in range(_PAGES)]
        self._texts = {}
        self._night = 0
        self._wanted = []
        self._ends = {}

    def _answer(self, request):
        text = self._texts.get(request.url)
        if text is None:
            return None
        links = "".join(f'<a href="/{number}"></a>' for number in range(_PAGES) if self._night == 1)
        headers = {"Content-Type": "text/html", "ETag": f'"{text}"'}
        if request.headers.get("if-none-match") == headers["ETag"] and request.target != "/":
            return Reply("", 304, headers)
        return Reply(
            f'<title>A page</title><meta name="csrf" content="{request.serial}">{links}<p>{text}', 200, headers
        )

    def next_night(self):
        dice = self._world.dice
        self._night += 1
        before = dict(self._texts)
        seeds = [site / "" for site in self._sites]
        self._texts |= dict.fromkeys(seeds, "Welcome")
        for url in self._urls:
            if self._night == 1 or dice.random() < 0.4:
                self._texts[url] = f"The price is {self._night} euros"
            elif dice.random() < 0.3:
                del self._texts[url]
        self._expect(before)
        submitter = self._world.submitter
        submitter.catalog.sync()
        definition.create(submitter.catalog, self.name, check_options({"track": True, "delay": 0.05}))
        self._spec = submitter.submit(self.name, seeds)

    def delete(self):
        before = self._texts
        self._texts = {}
        self._expect(before)
        self._deletion = control.delete(self._world.session, self.name)

    def check(self):
        """Reads no further than `finished` says, so that must cover them all."""
        cluster = self._world.submitter.cluster
        topics = cluster.names.change_outputs
        if self._texts:
            until(lambda: self._totals().run and not self._totals().running, self._world.logs, 120)
            ranges = [each for each in self._totals().ranges if each.topic in topics]
            self._ends |= {(each.topic, each.partition): each.end for each in ranges}
        else:
            control.wait_until_freed(self._world.session, self._deletion)
            self._ends = cluster.end_offsets(self._ends)
        with Reader(cluster) as reader:
            reader.add(dict.fromkeys(self._ends, 0))
            records = list(reader.read_to(self._ends))
        changes = [json.loads(record.value()) for record in records if record.topic() == cluster.names.changes]
        documents = compact((each.key(), each.value()) for each in records if each.topic() == cluster.names.documents)
        check_replay(changes, documents)
        assert sorted((change["url"], change["change"]) for change in changes) == sorted(self._wanted)
        assert {url: document["markdown"] for url, document in documents.items()} == self._texts

    def _totals(self):
        [totals] = read_totals(self._world.submitter.cluster, self._world.session.partitions, [self._spec])
        return totals

    def _expect(self, before):
        for url in before.keys() | self._texts.keys():
            if url not in self._texts:
                self._wanted.append((url, "deleted"))
            elif before.get(url) != self._texts[url]:
                self._wanted.append((url, "updated" if url in before else "created"))
