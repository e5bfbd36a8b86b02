"""What we rely on in the Kafka release that the local broker runs."""

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic

from crawlstream.streams.cluster import Cluster as Client
from tests.support.kafka import Cluster
from tests.support.processes import until


@pytest.mark.slow
def test_a_commit_reaches_a_partition_that_had_no_leader_at_the_time(tmp_path):
    """A single broker passes through that state when it starts after a kill, but too briefly to test there."""
    with Cluster(tmp_path) as nodes:
        client, place = Client(nodes.address, "unused"), ("lonely", 0)
        topic = NewTopic("lonely", 1, replica_assignment=[[2]], config={"min.insync.replicas": "1"})
        client.admin.create_topics([topic])["lonely"].result()
        producer = Producer({"bootstrap.servers": nodes.address, "transactional.id": "t", "log_level": 0})
        producer.init_transactions(60)
        producer.begin_transaction()
        producer.produce("lonely", b"x")
        assert not producer.flush(60)
        nodes.kill(2)
        survivor = Client(nodes.addresses[0], "unused").admin
        until(lambda: survivor.list_topics("lonely", 30).topics["lonely"].partitions[0].leader < 0, "no leader")
        producer.commit_transaction(60)
        nodes.start(2)
        until(lambda: client.end_offsets([place], stable=True)[place] > 0, "the commit marker", 20)
