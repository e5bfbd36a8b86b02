"""Scenarios in which Kafka, or what is in it, goes wrong."""

import os
import shutil
import signal
import time

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.chaos.world import JOB
from tests.support.kafka import Cluster
from tests.support.processes import until
from tests.support.sites import Reply, page
from tests.support.topics import Tail, produce


def broker_killed(world):
    broker = world.own_broker()
    world.begin()
    workers = [world.start(name) for name in "ab"]
    until(lambda: all(len(worker.partitions or ()) == 2 for worker in workers), world.logs)
    world.crawl_on()
    with world.fault():
        os.kill(broker.pid, signal.SIGKILL)
        until(lambda: all(worker.probe("/readyz") == 503 for worker in workers), world.logs)
        assert all(worker.probe("/healthz") == 200 for worker in workers)
        time.sleep(world.dice.choice([0, 0, 5, 15]))
        broker.start()
        for worker in workers:
            worker.wait_ready()
    world.crawl_on()


def cluster_loses_a_node(world):
    cluster = world.stack.enter_context(Cluster(world.folder / "cluster"))
    world.brokers = cluster.address
    world.begin()
    described = world.submitter.cluster.admin.list_topics(f"{world.prefix}.pages", 30).topics
    assert len(described[f"{world.prefix}.pages"].partitions[0].replicas) == 3
    world.start("a", rack="one", session_timeout=10)
    world.crawl_on()
    with world.fault():
        cluster.kill(world.dice.randrange(3))
        time.sleep(4)  # until the lease has run out wherever commits have stopped
        world.crawl_on()
    world.crawl_on()


def recovery_after_compaction(world):
    world.own_broker(**{"log.cleaner.backoff.ms": "200"})
    world.begin(partitions=2)
    changelogs = list(world.submitter.cluster.names.changelogs.values())
    _configure(world, changelogs, {"segment.ms": "300", "min.cleanable.dirty.ratio": "0.01"})
    worker = world.start("a")
    world.crawl_on(100)
    world.stop(worker)
    shutil.copytree(world.folder / "a", world.folder / "old")
    # Deletions now vanish too, so the copy would bring finished URLs back if it were trusted.
    _configure(world, changelogs, {"delete.retention.ms": "1000"})
    worker = world.start("a")
    world.crawl_on(200)
    until(lambda: all(_first_offset(world, topic) > 0 for topic in changelogs[1:]), "compaction")
    world.stop(worker)
    worker = world.start("old")
    world.crawl_on()
    assert "too old to catch up" in worker.log


def folder_ahead_of_kafka(world):
    """The broker is put back from a backup, and the worker keeps its disk."""
    broker, data = world.own_broker(), world.folder / "broker" / "kafka" / "data"
    world.begin()
    worker = world.start("a")
    world.crawl_on()
    world.stop(worker)
    broker.stop()
    shutil.copytree(data, world.folder / "backup")
    with world.fault():
        broker.start()
        worker = world.start("a")
        world.crawl_on(150)
        world.stop(worker)
        broker.stop()
    shutil.rmtree(data)
    shutil.move(world.folder / "backup", data)
    broker.start()
    worker = world.start("a")
    world.crawl_on()
    assert "is ahead of Kafka" in worker.log


def oversize_and_garbage(world):
    """On topics that take 1 MB, with content that does not compress."""
    world.begin()
    names, config = world.submitter.cluster.names, {"bootstrap.servers": world.brokers}
    topics = [names.urls, names.progress, *names.outputs, *names.changelogs.values()]
    _configure(world, topics, {"max.message.bytes": "1000000"})
    first, second = world.web.sites[1:3]
    links = [second / f"closed/{world.dice.randbytes(700).hex()}" for _ in range(1500)]
    world.web.add(first / "links", page(*links), links)
    world.web.add(first / "bytes", Reply(world.dice.randbytes(3_000_000), headers={"Content-Type": "image/png"}))
    world.start("a")
    world.crawl_on()
    garbage = [b"", b"\xff\x00junk", b"\xc1cs\x01junk", b"{", world.dice.randbytes(5000)]
    for topic in names.inputs:
        produce(config, topic, garbage)
    world.crawl_on()

    with Tail(config, world.prefix) as tail:

        def arrived():
            tail.poll()
            return len(tail.of("default").unfetched) == 15 and set(world.web.extra) <= set(tail.of(JOB).urls)

        until(arrived, world.logs)
        assert {record["reason"] for record in tail.of("default").unfetched} == {"invalid_seed"}
        assert tail.of(JOB).page(first / "links")["truncated"] == ["links", "body"]
        assert tail.of(JOB).page(first / "bytes")["truncated"] == ["body"]


def _configure(world, topics, settings):
    for topic in topics:
        entries = [ConfigEntry(k, v, incremental_operation=AlterConfigOpType.SET) for k, v in settings.items()]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        world.submitter.cluster.admin.incremental_alter_configs([resource])[resource].result()


def _first_offset(world, topic):
    """Of a record that is still there, the barriers aside."""
    consumer = Consumer({"bootstrap.servers": world.brokers, "group.id": "test", "log_level": 0})
    try:
        consumer.assign([TopicPartition(topic, 0, 1)])
        record = consumer.poll(30)
        return record.offset() - 1
    finally:
        consumer.close()
