"""Side jobs whose course depends on what the workers have learnt, and so must not forget."""

import itertools
import math
import random
import time
from collections import defaultdict

from crawlstream.jobs import control
from crawlstream.schemas.records import Seed
from tests.chaos.side_jobs import SideJob, answered_once, too_close
from tests.support.names import tenants
from tests.support.sites import Reply, page


class Revisited(SideJob):
    """Its even pages never change, and its odd ones always do."""

    LEAST, MOST = 0.4, 1.5

    def __init__(self, world):
        super().__init__(world, self._answer)
        self.submit(10, delay=0, revisit=self.LEAST, revisit_max=self.MOST)

    def _answer(self, request):
        tag = f'"{request.serial if request.target[-1] in "13579" else 0}"'
        headers = {"Content-Type": "text/html", "ETag": tag}
        return Reply("", 304, headers) if request.headers.get("if-none-match") == tag else Reply(tag, 200, headers)

    def under_way(self, result):
        return sum(each["status"] == 304 for each in result.pages) >= 10

    def all_revisited(self, result, since):
        return {each["url"] for request, each in self.requests_of(result.pages) if request.at > since} == {*self.seeds}

    def end(self):
        self.stop(control.cancel)

    def done(self, result):
        return "cancelled" in (events := [event["event"] for event in result.events]) and events[-1] == "finished"

    def judge(self, result):
        visits = defaultdict(list)
        for request, record in self.requests_of(result.pages):
            visits[request.url].append((request, record))
        for url, made in visits.items():
            interval, changing = self.LEAST, url[-1] in "13579"
            for (last, old), (request, new) in itertools.pairwise(made):
                if request.headers.get("if-none-match") != old["headers"]["etag"]:
                    yield f"not revisited with the validator of its last page: {url}"
                if new["changed"] is not changing:
                    yield f"changed is {new['changed']}: {url}"
                if request.at - last.at < interval:
                    yield f"revisited after {request.at - last.at:.2f} s, not {interval:.2f}: {url}"
                interval = interval if changing else min(self.MOST, interval * 1.5)
        kept = {request.serial for made in visits.values() for request, _ in made}
        for request in self.site.log:
            excused = request.target == "/robots.txt" or any(a <= request.at <= b for a, b in self.world.faults)
            if request.serial not in kept and not excused:
                yield f"a revisit gave no page: {request.url}"
        runs = [(event["run"], event["event"]) for event in result.events if event["event"] != "cancelled"]
        if runs != [(run + 1, name) for run in range(len(result.finished)) for name in ("started", "finished")]:
            yield f"events: {runs}"
        elif (said := result.finished[-1]["pages"]) != len(result.pages):
            yield f"finished counts {said} pages, and there are {len(result.pages)}"


class Strained(SideJob):
    """Its server takes a second to answer, which earns it a delay of up to 0.6 s."""

    def __init__(self, world):
        super().__init__(world, lambda request: page(after=0 if request.target == "/robots.txt" else 1))
        self.submit(500, delay=0)
        self._known = math.inf

    def under_way(self, result):
        if len(result.pages) >= 6:
            self._known = min(self._known, time.time())
        return self._known < math.inf

    def end(self):
        self.stop(control.cancel)

    def judge(self, result):
        yield from answered_once(self.seeds, result, ["cancelled"], ["cancelled"])
        yield from too_close([each for each in self.site.log if each.at > self._known], 0.3)


class Ranked(SideJob):
    """Seeds with shuffled priorities. Those of the lowest repeat the text of those of the highest."""

    def __init__(self, world):
        super().__init__(world, self._answer)
        numbers = world.dice.sample(range(300), 300)
        self.submit([Seed(self.site / str(n), priority=n // 100) for n in numbers], delay=0.2, concurrency=1)

    def _answer(self, request):
        dice = random.Random(int(number) % 200 if (number := request.target[1:]).isdigit() else 0)
        return Reply("<title>A text</title><p>" + " ".join(dice.randbytes(3).hex() for _ in range(150)))

    def end(self):
        self.update(delay=0)

    def judge(self, result):
        yield from answered_once([seed.url for seed in self.seeds], result)
        first, ranks = {}, []
        for request, record in self.requests_of(result.pages):
            ranks.append(int(request.target[1:]) // 100)
            original = first.setdefault(record["content_hash"], record["url"])
            if (record["duplicate_of"] or record["url"]) != original:
                yield f"duplicate_of is {record['duplicate_of']}: {record['url']}"
        # So that nothing starves, a few turns go to whatever has waited longest.
        if ranks[:100].count(2) < 85 or ranks[-100:].count(0) < 85:
            yield f"fetched in the order {ranks}"


class Trapped(SideJob):
    """An endless calendar."""

    def __init__(self, world):
        super().__init__(world, self._answer)
        self.submit([self.site / "calendar/2026/01"], delay=0.3)

    def _answer(self, request):
        if not request.target.startswith("/calendar/"):
            return None
        year, month = map(int, request.target.split("/")[2:])
        return page(f"/calendar/{year + month // 12}/{month % 12 + 1:02}", title=f"No events in {month}/{year}")

    def end(self):
        self.update(delay=0)

    def judge(self, result):
        count = len(result.pages) + 1
        return answered_once(
            [self.site / f"calendar/{2026 + n // 12}/{n % 12 + 1:02}" for n in range(count)], result, ["trap"]
        )


class Crowded(SideJob):
    """A domain in each partition, all on one address."""

    def __init__(self, world, dns):
        super().__init__(world)
        origins = tenants(dns, self.site, world.submitter.partitioner, range(4))
        self.submit([f"{origin}/{n}" for origin in origins for n in range(150)], delay=0, ip_delay=0.2)
        self.unshared = []  # spans of time without Redis

    def end(self):
        self.unshared.append((time.time(), math.inf))
        self.update(ip_delay=0)

    def judge(self, result):
        yield from answered_once(self.seeds, result)
        yield from too_close(
            [each for each in self.site.log if all(not a < each.at < b for a, b in self.unshared)], 0.2
        )
