"""Gives every seed its canonical URL and its scope, or its answer if it has none."""

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.scope import anchor_of
from crawlstream.agents.stages.admit import Admit
from crawlstream.agents.stages.emit import Outputs
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import RawSeed, Task
from crawlstream.schemas.urls import seed_url, without_password
from crawlstream.streams.clock import now
from crawlstream.streams.ownership import InputHeaders


class Router:
    def __init__(self, partitioner: Partitioner, admit: Admit, outputs: Outputs, traces: Traces | None) -> None:
        self._partitioner = partitioner
        self._admit = admit
        self._outputs = outputs
        self._traces = traces

    def seed(self, job: Job, seed: RawSeed, headers: InputHeaders = ()) -> None:
        try:
            if seed.problem:
                raise ValueError(seed.problem)
            url = seed_url(seed.url)
        except ValueError as error:
            shown = without_password(seed.url)
            task = Task(job.id, shown, seed=shown, meta=seed.meta)
            if self._traces:
                self._traces.seed(job, task, headers)
            self._outputs.unfetched(job, task, "invalid_seed", str(error))
            return
        task = Task(job.id, url, seed=seed.url, meta=seed.meta, priority=seed.priority, refetch=seed.refetch)
        task.scope, task.seeded_at = anchor_of(job, url, self._partitioner), now()
        if self._traces:
            self._traces.seed(job, task, headers)
        self._admit.offer(job, task)
