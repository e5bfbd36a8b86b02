"""The least that a test needs to write records to a broker and read them back."""

import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

_QUICK = {"log_level": 0, "message.max.bytes": 300 * 2**20, "reconnect.backoff.max.ms": 200}


def create_topic(config, topic, replication=1):
    admin = AdminClient(config | _QUICK)
    admin.create_topics([NewTopic(topic, 1, replication)])[topic].result(30)


def write(config, topic, value, *, transactional=False):
    producer = Producer(config | _QUICK | ({"transactional.id": topic} if transactional else {}))
    errors = []
    if transactional:
        producer.init_transactions(60)
        producer.begin_transaction()
    producer.produce(topic, value, partition=0, on_delivery=lambda error, _: errors.append(error))
    assert producer.flush(60) == 0
    if errors[0] is not None:
        raise KafkaException(errors[0])
    if transactional:
        producer.commit_transaction(60)


def read(config, topic, count):
    consumer = Consumer(config | _QUICK | {"group.id": "reader", "enable.auto.commit": False, "fetch.wait.max.ms": 20})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    values = []
    deadline = time.monotonic() + 60
    while len(values) < count and time.monotonic() < deadline:
        values += [message.value() for message in consumer.consume(1, 0.1) if not message.error()]
    consumer.close()
    return values
