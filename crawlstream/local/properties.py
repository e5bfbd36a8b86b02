"""The broker properties of a single node that is its own controller."""

from crawlstream.local.node import HOST

_MAX_RECORD_BYTES = 256 * 2**20

_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "num.network.threads": "2",
    "num.io.threads": "4",
    "background.threads": "2",
    # After a kill, the new process may not register until the old one's session has run out.
    "broker.session.timeout.ms": "2000",
    "broker.heartbeat.interval.ms": "500",
    "message.max.bytes": str(_MAX_RECORD_BYTES + 2**20),
    "socket.request.max.bytes": str(_MAX_RECORD_BYTES + 2**24),
    "log.retention.ms": "-1",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    "offsets.retention.minutes": str(100 * 365 * 24 * 60),
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "3000",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
}


def single_node(port: int, controller_port: int) -> dict[str, str]:
    """The properties of a broker that serves clients on `port`."""
    return _PROPERTIES | {
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port}",
        # A static quorum stores no address, so each run is free to take other ports.
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
    }
