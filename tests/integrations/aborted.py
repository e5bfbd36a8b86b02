"""Leaves a record of an aborted transaction in a topic, as a worker does that is killed."""

import json

from confluent_kafka import Producer

from tests.support.jobs import new_name


def write_aborted(nightly, topic, key, value):
    producer = Producer({"bootstrap.servers": nightly.settings["brokers"], "transactional.id": new_name("aborted")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(f"{nightly.settings['prefix']}.{topic}", json.dumps(value), key)
    assert not producer.flush(60)
    producer.abort_transaction(60)
