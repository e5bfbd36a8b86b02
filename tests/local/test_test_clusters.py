"""The clusters that other tests stand on behave as production ones do."""

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from crawlstream.local.broker import LOCAL_CLUSTER_PREFIX
from tests.local.records import create_topic, read, write
from tests.support.kafka import Cluster, SecuredBroker


def test_three_nodes_keep_a_topic_when_its_leader_is_killed(tmp_path):
    with Cluster(tmp_path) as cluster:
        config = {"bootstrap.servers": cluster.address}
        create_topic(config, "t", replication=3)
        write(config, "t", b"before", transactional=True)
        leader = AdminClient(config).list_topics("t", 30).topics["t"].partitions[0].leader
        cluster.kill(leader)
        write(config, "t", b"after", transactional=True)
        cluster.start(leader)
        assert read({"bootstrap.servers": cluster.addresses[leader]}, "t", 2) == [b"before", b"after"]


def test_the_secured_broker_takes_every_login_and_denies_by_default(tmp_path):
    with SecuredBroker(tmp_path) as broker:
        admin = broker.client_config("admin")
        create_topic(admin, "t")
        for login in broker.LOGINS:
            write(broker.client_config("admin", *login), "t", repr(login).encode())
            with pytest.raises(KafkaException, match="TOPIC_AUTHORIZATION_FAILED"):
                create_topic(broker.client_config("crawler", *login), "forbidden")
        assert read(admin, "t", len(broker.LOGINS)) == [repr(login).encode() for login in broker.LOGINS]
        with pytest.raises(KafkaException, match="MSG_SIZE_TOO_LARGE"):
            write(admin, "t", bytes(2 * 2**20))
        assert not AdminClient(admin).list_topics(timeout=30).cluster_id.startswith(LOCAL_CLUSTER_PREFIX)
