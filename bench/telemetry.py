"""The CPU time that telemetry adds to its caller: python -m bench.telemetry"""

import asyncio
import os
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from crawlstream.agents.control.backlog import Survey
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.ready_queue import Alarm
from crawlstream.agents.tables.counters import Account
from crawlstream.agents.tables.frontier import HostQueue
from crawlstream.agents.tables.hosts import Hosts
from crawlstream.agents.telemetry.fetches import FetchNotes
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.http import Response
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.messages import PAGE, Task
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.settings import Settings
from crawlstream.streams.clock import now
from crawlstream.worker.telemetry import open_telemetry
from tests.agents.telemetry.collector import Collector

JOB, URL = Job(JobSpec("job", JobOptions())), "https://www.example.com/articles/123/a-title-of-some-length"


def per_page(settings, pages):
    """Microseconds for the calls that the stages make for one page: on the event loop, and in all threads."""
    telemetry = open_telemetry(settings, "bench", exit)
    counts, traces = telemetry.counts, telemetry.tracer and Traces(telemetry.tracer, 0)
    notes, fetched = FetchNotes(telemetry, traces), Response(200, {}, body=b"x" * 14_000, elapsed=0.05)
    turn = SimpleNamespace(line=SimpleNamespace(job=JOB), logged=None, probe=False, written=now(), address="192.0.2.1")
    started = time.thread_time(), time.process_time()
    for _ in range(pages):
        task = Task(JOB.id, URL)
        counts.lateness.observe(now() - turn.written)
        if traces:
            traces.sample("link", JOB, (task,))
            traces.queued(JOB, (task,))
        if notes.requests:
            turn.logged = notes.requests.request(JOB, task, URL, PAGE)
            turn.logged.sending(turn.address)
        notes.ended(turn, task, fetched, None)
        counts.pages += 1
        notes.stage_ended("parse", JOB, task)
        if task.traceparent:
            traces.staged(JOB, task, "page")
            traces.flush()
            traces.committed()
    if telemetry.tracer:
        telemetry.tracer.close()
    return (time.thread_time() - started[0]) / pages * 1e6, (time.process_time() - started[1]) / pages * 1e6


async def survey(count):
    table, partitioner = SimpleNamespace(get=lambda key: None), SimpleNamespace(of=lambda origin: (origin, 0))
    hosts, account = Hosts(table, partitioner, 0.0, lambda domain: Alarm(print)), Account(JOB, None)
    for number in range(count):
        hosts.join(HostQueue(table, b"http://d%d.test\0%b\1" % (number, JOB.id), 100), account).origin.address = number
    started = time.thread_time()
    backlog = await Survey(now()).of(hosts.origins.values())
    print(f"A survey of {count:,} domains: {time.thread_time() - started:.2f} s, {backlog.fetchable:,} fetchable")


if __name__ == "__main__":
    print(f"Metrics: {per_page(Settings(), 200_000)[0]:.1f} µs a page")
    with tempfile.TemporaryDirectory() as folder:
        print(f"With the request log: {per_page(Settings(request_log=Path(folder, 'log')), 50_000)[0]:.0f} µs")
    with Collector() as collector:
        os.environ.update(each.split("=", 1) for each in collector.env()[1:])
        loop, whole = per_page(Settings(trace_sample=1), 1000)
    print(f"A sampled page: {loop:.0f} µs on the loop, {whole:.0f} µs with sending and receiving its spans")
    asyncio.run(survey(100_000))
