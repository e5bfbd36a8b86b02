"""Which of a domain's queues is served next."""

from collections import OrderedDict
from itertools import islice
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

_MOST_COMPARED = 8
_OPEN_REQUESTS = attrgetter("open_requests")


class HasOpenRequests(Protocol):
    """A job or a queue, as far as RoundRobin needs to know it."""

    @property
    def open_requests(self) -> int: ...


Q = TypeVar("Q", bound=HasOpenRequests)


class RoundRobin(Generic[Q]):
    """The queues of one domain that may have something to fetch. Jobs take turns, and so do each job's queues.

    One with fewer open requests may jump ahead, so that a host that hangs does not come to hold all of them.
    """

    __slots__ = ("_by_job",)

    def __init__(self) -> None:
        self._by_job: OrderedDict[HasOpenRequests, OrderedDict[Q, None]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._by_job)

    def add(self, job: HasOpenRequests, queue: Q, *, first: bool = False) -> None:
        """A queue that is already there keeps its place, unless it is to go `first`."""
        queues = self._by_job.get(job)
        if queues is None:
            queues = self._by_job[job] = OrderedDict()
        queues[queue] = None
        if first:
            queues.move_to_end(queue, last=False)
            self._by_job.move_to_end(job, last=False)

    def remove(self, job: HasOpenRequests, queue: Q) -> None:
        queues = self._by_job[job]
        del queues[queue]
        if not queues:
            del self._by_job[job]

    def next(self) -> Q:
        job = next(iter(self._by_job))
        if len(self._by_job) > 1 and job.open_requests:
            job = min(islice(self._by_job, _MOST_COMPARED), key=_OPEN_REQUESTS)
        queues = self._by_job[job]
        queue = next(iter(queues))
        if len(queues) > 1 and queue.open_requests:
            queue = min(islice(queues, _MOST_COMPARED), key=_OPEN_REQUESTS)
        return queue

    def served(self, job: HasOpenRequests, queue: Q) -> None:
        self._by_job[job].move_to_end(queue)
        self._by_job.move_to_end(job)
