import os
import socket

import psutil
import pytest
from confluent_kafka.admin import AdminClient

from crawlstream.local.broker import LocalBroker, has_broker, running_address
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.streams.cluster import LOCAL_CLUSTER_PREFIX
from tests.local.children import dies, python
from tests.local.records import create_topic, read, write


@pytest.mark.slow
def test_records_survive_a_killed_command_and_a_clean_stop(tmp_path):
    state = tmp_path / "my state, été \\ #1"
    (state / "kafka" / "data.new").mkdir(parents=True)  # as a kill during formatting leaves it
    (state / "kafka" / "data.new" / "meta.properties").write_text("vers")
    assert not has_broker(state)
    large = os.urandom(25_000_000)
    code = """
        from crawlstream.local.broker import LocalBroker
        broker = LocalBroker(Path(sys.argv[1]))
        broker.start()
        print(broker.address, broker.pid)
    """
    with python(code, state) as command:
        address, pid = command.stdout.readline().decode().split()
        config = {"bootstrap.servers": address}
        assert has_broker(state)
        assert running_address(state) == address
        listening = [c.laddr.ip for c in psutil.Process(int(pid)).net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1", "127.0.0.1"]
        cluster_id = AdminClient(config).list_topics(timeout=30).cluster_id
        assert cluster_id.startswith(LOCAL_CLUSTER_PREFIX)
        create_topic(config, "t")
        write(config, "t", large, transactional=True)
        with pytest.raises(CrawlstreamError, match=f"is in use by .*pid {command.pid}"):
            LocalBroker(state).start()
        assert running_address(state) == address

    with LocalBroker(state) as broker:
        assert dies(int(pid))
        config = {"bootstrap.servers": broker.address}
        write(config, "t", b"after the kill", transactional=True)
        broker.stop()
        assert not broker.alive()
        assert running_address(state) is None
        assert (state / "kafka" / "data" / ".kafka_cleanshutdown").exists()
        broker.start()
        assert read(config, "t", 2) == [large, b"after the kill"]
        assert AdminClient(config).list_topics(timeout=30).cluster_id == cluster_id


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(CrawlstreamError, match=f"Port {port} is in use"):
            LocalBroker(tmp_path, port).launch()
    assert running_address(tmp_path) is None


def test_a_port_out_of_range_is_refused(tmp_path):
    with pytest.raises(InputError, match="not 70000"):
        LocalBroker(tmp_path, 70000)


def test_a_broker_that_dies_at_start_says_why(tmp_path):
    broker = LocalBroker(tmp_path, overrides={"num.io.threads": "många"})
    with pytest.raises(CrawlstreamError, match=r"Invalid value många for .*num\.io\.threads.* log is .*kafka\.log"):
        broker.start()
    assert not broker.alive()
    assert running_address(tmp_path) is None


def test_a_broker_can_be_stopped_while_it_starts(tmp_path):
    broker = LocalBroker(tmp_path)
    broker.launch()
    assert running_address(tmp_path) == broker.address
    broker.stop()
    assert not psutil.pid_exists(broker.pid)
