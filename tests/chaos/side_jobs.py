"""Jobs that run beside the main one. Each has a site of its own, and judges what became of it."""

import itertools
import math
import time
from collections import Counter

from crawlstream.jobs import control
from crawlstream.schemas.options import check_options
from tests.chaos.checks import finished
from tests.support.sites import Site, page

ORDER_SECONDS = 2  # by which every worker obeys


class SideJob:
    def __init__(self, world, routes=lambda request: page()):
        self.name = type(self).__name__.lower()
        self.world = world
        self.site = world.stack.enter_context(Site(routes))
        self.silent = math.inf, math.inf  # a span of time in which its site must not be asked
        world.side_jobs.append(self)

    def submit(self, seeds, **options):
        self.seeds = [self.site / str(number) for number in range(seeds)] if isinstance(seeds, int) else seeds
        self.spec = self.world.submitter.submit(self.name, self.seeds, **options)

    def update(self, **options):
        control.update(self.world.session, self.name, check_options(options))

    def stop(self, order):
        order(self.world.session, self.name)
        self.silent = time.time() + ORDER_SECONDS, math.inf

    def under_way(self, result):
        return bool(result.pages)

    def done(self, result):
        return bool(result.finished)

    def violations(self, result):
        start, end = self.silent
        yield from (f"requested against an order: {each.url}" for each in self.site.log if start < each.at < end)
        yield from self.judge(result)

    def requests_of(self, pages):
        """Pairs each page with the request that gave it, in the order of the requests."""
        by_serial = {str(request.serial): request for request in self.site.log}
        return sorted(((by_serial[page["headers"]["x-serial"]], page) for page in pages), key=lambda pair: pair[0].at)


def each_once(urls, records):
    found = Counter(record["url"] for record in records)
    yield from (f"lost: {url}" for url in set(urls) - set(found))
    yield from (f"doubled: {url}" for url, count in found.items() if count > 1)


def answered_once(urls, result, reasons=(), orders=()):
    yield from each_once(urls, result.pages + result.unfetched)
    yield from finished(result, orders)
    if (found := {record["reason"] for record in result.unfetched}) != set(reasons):
        yield f"unfetched as {sorted(found)}"


def too_close(requests, least):
    for earlier, later in itertools.pairwise(sorted(requests, key=lambda request: request.at)):
        if later.at - earlier.at < least:
            yield f"asked twice in {later.at - earlier.at:.4f} s: {later.url}"
