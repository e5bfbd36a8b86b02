"""Topics as a user's own program sees them: through a plain client, with none of our code between."""

import json
import time
from dataclasses import dataclass, field
from functools import cache

import jsonschema
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from crawlstream.schemas.generate import FOLDER

OUTPUTS = ("pages", "links", "unfetched", "events")


@cache
def validator(topic):
    return jsonschema.Draft202012Validator(json.loads((FOLDER / f"{topic}.schema.json").read_text()))


def produce(config, topic, values, partition=-1):
    producer = Producer(config | {"log_level": 0})
    failures = []
    for value in values:
        data = json.dumps(value) if isinstance(value, dict) else value
        producer.produce(topic, data, partition=partition, on_delivery=lambda error, _: failures.append(error))
    assert not producer.flush(60) and not any(failures), failures


@dataclass
class Result:
    """One job's records."""

    pages: list = field(default_factory=list)
    links: list = field(default_factory=list)
    unfetched: list = field(default_factory=list)
    events: list = field(default_factory=list)
    places: list = field(default_factory=list)  # the topic, partition and offset of each output
    timestamps: dict = field(default_factory=dict)  # Kafka's, in milliseconds, by topic and id

    @property
    def urls(self):
        return sorted(page["url"] for page in self.pages)

    @property
    def reasons(self):
        return sorted((record["url"], record["reason"]) for record in self.unfetched)

    @property
    def finished(self):
        return [event for event in self.events if event["event"] == "finished"]

    def page(self, url):
        [found] = [page for page in self.pages if page["url"] == url]
        return found

    def check_schemas(self, most=50):
        for topic in OUTPUTS:
            for record in getattr(self, topic)[:most]:
                validator(topic).validate(record)


class Tail:
    """Reads the public topics from their start, and sorts their records by job."""

    def __init__(self, config, prefix):
        settings = {"group.id": f"{prefix}.test", "isolation.level": "read_committed", "enable.auto.commit": False}
        quick = {"fetch.wait.max.ms": 100, "enable.partition.eof": True, "reconnect.backoff.max.ms": 500}
        self._consumer = Consumer(config | settings | quick | {"log_level": 0, "auto.offset.reset": "earliest"})
        count = len(self._consumer.list_topics(f"{prefix}.pages", 30).topics[f"{prefix}.pages"].partitions)
        self._positions = {(f"{prefix}.{topic}", number): 0 for topic in OUTPUTS for number in range(count)}
        self._consumer.assign([TopicPartition(*place, 0) for place in self._positions])
        self._jobs = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()

    def of(self, job):
        return self._jobs.setdefault(job, Result())

    def poll(self):
        for message in self._consumer.consume(1000, 0.05):
            place = message.topic(), message.partition()
            if message.error():
                if message.error().code() == KafkaError._PARTITION_EOF:
                    self._positions[place] = message.offset()
                continue
            self._positions[place] = message.offset() + 1
            record, topic = json.loads(message.value()), message.topic().rpartition(".")[2]
            getattr(self.of(record["job"]), topic).append(record)
            if topic != "events":
                assert message.key().decode() == record["url"]
                self.of(record["job"]).places.append((*place, message.offset()))
                self.of(record["job"]).timestamps[topic, record["id"]] = message.timestamp()[1]

    def catch_up(self):
        """To the end of what can be read now."""
        ends = {place: self._consumer.get_watermark_offsets(TopicPartition(*place), 30)[1] for place in self._positions}
        self._poll_until(lambda: all(self._positions[place] >= end for place, end in ends.items()), 60)

    def wait_for(self, job, run=1, timeout=90):
        """Until that run has finished, and its records are read. Returns whether it did."""
        if not self._poll_until(lambda: len(self.of(job).finished) >= run, timeout):
            return False
        ranges = self.of(job).finished[run - 1]["offsets"] or ()
        return self._poll_until(
            lambda: all(self._positions[r["topic"], r["partition"]] >= r["end"] for r in ranges), 60
        )

    def _poll_until(self, condition, timeout):
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.poll()
        return True
