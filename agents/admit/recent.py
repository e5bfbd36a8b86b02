"""The first tier of dedup: links that were passed on a short while ago, with their depth."""

from crawlstream.agents.jobs.job import Job
from crawlstream.streams.clock import now

LONGEST_RECENT = 300
_RECENT_URLS = 400_000  # among all partitions


class Recent:
    def __init__(self, partitions: int) -> None:
        self.room = self._limit = max(4096, _RECENT_URLS // partitions)
        self._by_job: dict[bytes, tuple[float, dict[str, int]]] = {}

    def of(self, job: Job) -> dict[str, int]:
        """Whoever adds to it takes that off `room`."""
        if self.room <= 0:
            self._by_job, self.room = {}, self._limit
        found, forget_after = self._by_job.get(job.id), job.options.forget_after
        if found is None or (forget_after and now() - found[0] > forget_after / 10):
            found = self._by_job[job.id] = now(), {}
        return found[1]
