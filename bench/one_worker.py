"""Workloads for workers on a running broker."""

import re
import shutil
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from confluent_kafka import Producer

from bench import servers
from bench.crawlers import bytes_in, cpu_of
from crawlstream.jobs.watch import JobWatcher, totals_partition_of
from crawlstream.schemas.jobs import PROGRESS, Progress
from crawlstream.schemas.messages import Batcher, RawSeed, Task
from crawlstream.streams.reader import Reader
from crawlstream.streams.writer import Record, TransactionalWriter
from tests.support.jobs import Submitter, new_name
from tests.support.processes import Worker, run, until


def _worker(bench, submitter, name="worker"):
    place = {"brokers": bench.broker.address, "prefix": submitter.cluster.names.prefix, "state": bench.folder / name}
    return Worker(bench.folder / f"{name}.log", allow_networks=servers.NETWORK, **place)


def _submitter(bench, partitions):
    return Submitter(bench.broker.address, new_name("bench"), partitions)


def admit(bench):
    """1 and 10 million distinct URLs on 1,000 hosts, from the `urls` topic into the frontier of 4 partitions."""
    with servers.Synthetic(bench.folder, 1000) as web:
        for count in 1_000_000, 10_000_000:
            submitter = _submitter(bench, 4)
            spec, prefix = _queue_up(submitter, web.origins, count), submitter.cluster.names.prefix
            with _worker(bench, submitter) as worker, Reader(submitter.cluster) as reader:
                watch = JobWatcher(submitter.cluster, 4, spec, reader)
                worker.wait_for("Ready")
                started = time.monotonic()
                until(lambda: watch.take(reader.poll(0.1)) or watch.totals.unfetched == 4, "admission", 3600)  # noqa: B023
                rate = count / (time.monotonic() - started)
                status = Path(f"/proc/{worker.popen.pid}/status").read_text()
                started = time.monotonic()
                run("status", cwd=bench.folder, brokers=bench.broker.address, prefix=prefix).check_returncode()
                took = time.monotonic() - started
            peak, lost = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6, count - watch.totals.pending
            print(f"  {count:,} URLs: {rate:,.0f} a second, {lost} dropped, {peak:.0f} MB at most")
            tables, logs = (
                bytes_in(bench.folder / "worker"),
                bytes_in(bench.folder / "broker", f"{prefix}.*-changelog-*/*"),
            )
            print(f"    {tables / count:.0f} bytes each in tables, {logs / count:.0f} in Kafka; status: {took:.1f} s")
            sys.stdout.flush()
            shutil.rmtree(bench.folder / "worker")


def restore(bench):
    """One partition with a million URLs queued, onto an empty disk."""
    submitter, rates = _submitter(bench, 1), []
    with servers.Synthetic(bench.folder, 100) as web:
        spec = _queue_up(submitter, web.origins, 1_000_000)
        with _worker(bench, submitter), Reader(submitter.cluster) as reader:
            watch = JobWatcher(submitter.cluster, 1, spec, reader)
            until(lambda: watch.take(reader.poll(0.1)) or watch.totals.unfetched, "admission", 600)
        for _ in range(bench.runs):
            shutil.rmtree(bench.folder / "worker")
            with _worker(bench, submitter) as worker:
                worker.wait_for("Recovering")
                started = time.monotonic()
                worker.wait_for("Ready")
                rates.append(2_000_000 / (time.monotonic() - started))  # each URL is a key of `seen` and of `frontier`
                worker.terminate()
    print(f"  {median(rates):,.0f} keys a second")


def takeover(bench):
    """One of two workers ends. The longest that any of 64 hosts then goes without a request, at --delay 0.1."""
    submitter = _submitter(bench, 16)
    with servers.Synthetic(bench.folder, 64) as web, _worker(bench, submitter, "stays") as stays:
        submitter.submit("job", [origin + "/plain/0" for origin in web.origins], delay=0.1)
        for label, end in ("kill -9", Worker.kill), ("SIGTERM", Worker.terminate):
            pauses = []
            for _ in range(bench.runs):
                with _worker(bench, submitter, "goes") as goes:
                    until(lambda: len(goes.partitions or ()) == len(stays.partitions or ()) == 8, "a rebalance")
                    time.sleep(2)
                    web.requests()
                    time.sleep(1)
                    end(goes)
                until(lambda: len(stays.partitions) == 16, "the takeover")
                time.sleep(5)
                last, longest = {}, 0
                for moment, host, _ in [
                    *web.requests(),
                    *((time.time(), o[7:].partition(":")[0], 0) for o in web.origins),
                ]:
                    longest, last[host] = max(longest, moment - last.get(host, moment)), moment
                pauses.append(longest)
            print(f"  after {label}: {median(pauses):.1f} s")


def quiet(bench):
    """A worker with 16 partitions: its CPU when idle, and the time from producing a seed to reading its page."""
    submitter, delays = _submitter(bench, 16), []
    names, producer = (
        submitter.cluster.names,
        Producer({"bootstrap.servers": bench.broker.address, "linger.ms": 0, "log_level": 0}),
    )
    submitter.define("default", max_depth=0)
    with servers.Synthetic(bench.folder, 41) as web, _worker(bench, submitter) as worker:
        submitter.define("default", delay=0)
        worker.wait_ready()
        with Reader(submitter.cluster) as reader:
            reader.add({(names.pages, number): 0 for number in range(16)})
            for origin in web.origins:
                started = time.monotonic()
                producer.produce(names.seeds, origin + "/plain/0")
                while not reader.poll(30):
                    if time.monotonic() - started > 30:
                        sys.exit("a page did not come")
                delays.append(time.monotonic() - started)
                time.sleep(0.3)
        producer.flush()
        time.sleep(5)
        before = cpu_of(worker.popen.pid)
        time.sleep(30)
        print(f"  idle: {(cpu_of(worker.popen.pid) - before) / 30:.1%} of a core")
    print(f"  seed to page: median {median(delays[1:]):.2f} s, 95% within {quantiles(delays[1:], n=20)[-1]:.2f} s")


def _queue_up(submitter, origins, count):
    """Writes links as another partition would, then one bad seed a partition, whose answer marks the end."""
    spec, names, partitions = (
        submitter.define("job", delay="1d"),
        submitter.cluster.names,
        submitter.partitioner.partitions,
    )
    writer = TransactionalWriter(submitter.cluster, "bench")
    writer.fence()
    report = PROGRESS.to_record(Progress(spec.id, pending=count + partitions))
    writer.commit([Record(names.progress, totals_partition_of(spec, partitions), spec.id, report)])
    batchers, records = [Batcher() for _ in range(partitions)], []

    def send(partition, message):
        if full := batchers[partition].add(message):
            records.append(Record(names.urls, partition, None, full))

    owners = [submitter.partitioner.partition_of(origin) for origin in origins]
    for number in range(count):
        origin = origins[host := number // 10 % len(origins)]
        url, parent = f"{origin}/articles/{number}/a-title-of-some-length", f"{origin}/articles/{number // 50}/a-parent"
        send(owners[host], Task(spec.id, url, depth=2, parent=parent, seed=origin, scope=origin[7:]))
        if len(records) == 100:
            writer.commit(records)
            records.clear()
    for partition, batcher in enumerate(batchers):
        send(partition, RawSeed(spec.id, "the end"))
        records.append(Record(names.urls, partition, None, batcher.finish()))
    writer.commit(records)
    return spec
