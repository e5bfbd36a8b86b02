"""What `auto` has learnt of each host."""

from collections import OrderedDict
from dataclasses import dataclass

from crawlstream.agents.fetch.browser.shells import Shape

MOST_HOSTS = 10_000
MISSES = 5
LOOK_EVERY = 20

HostKey = tuple[bytes, str]  # with the job, whose credentials and blocks decide what scripts can load


@dataclass(slots=True)
class _Record:
    helped: bool = False
    misses: int = 0  # in a row
    passed: int = 0


class HostMemory:
    def __init__(self, most: int = MOST_HOSTS) -> None:
        self._most = most
        self._records: OrderedDict[HostKey, _Record] = OrderedDict()

    def helped(self, host: HostKey) -> bool:
        return host in self._records and self._records[host].helped

    def wants(self, host: HostKey, shape: Shape) -> bool:
        """Whether to render a page of this shape."""
        if shape is Shape.FULL:
            return False
        record = self._records.get(host)
        if record is None:
            return shape is Shape.SHELL
        self._records.move_to_end(host)
        if shape is Shape.BORDERLINE and not record.helped:
            return False
        # Where scripts have filled one shell, a run of pages that are truly empty says nothing of the next.
        if record.misses < MISSES or (record.helped and shape is Shape.SHELL):
            return True
        record.passed += 1
        return record.passed % LOOK_EVERY == 0

    def learn(self, host: HostKey, helped: bool) -> None:
        record = self._records.setdefault(host, _Record())
        record.helped |= helped
        record.misses = 0 if helped else record.misses + 1
        if len(self._records) > self._most:
            self._records.popitem(last=False)
