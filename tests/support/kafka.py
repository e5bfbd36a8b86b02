"""Kafka as production has it: a cluster of three nodes, and a broker that asks for credentials and rights."""

from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from crawlstream.local.node import HOST, KafkaNode, free_ports
from crawlstream.local.properties import single_node
from crawlstream.local.runtime import find_runtime
from crawlstream.local.startup_cache import class_archive_options, create_storage, new_id

_START_TIMEOUT = 120
_AS_ON_ANY_CLUSTER = ("message.max.bytes", "socket.request.max.bytes", "log.retention.ms")


def _properties(port, controller_port):
    """The local broker's quick timings, with Kafka's own limits."""
    return {name: value for name, value in single_node(port, controller_port).items() if name not in _AS_ON_ANY_CLUSTER}


def _launch(node):
    runtime = find_runtime()
    node.launch(runtime, jvm_options=class_archive_options(runtime))


class Cluster:
    """Three nodes, numbered 0 to 2 here and in Kafka, each a broker and a controller. Any one may be down."""

    def __init__(self, folder: Path, overrides=None):
        ports = free_ports(6)
        self.addresses = [f"{HOST}:{port}" for port in ports[:3]]
        self.address = ",".join(self.addresses)
        self.nodes = [KafkaNode(folder / f"node-{i}", folder / f"node-{i}.log", "384m") for i in range(3)]
        shared = {
            "controller.quorum.voters": ",".join(f"{i}@{HOST}:{port}" for i, port in enumerate(ports[3:])),
            "broker.session.timeout.ms": "3000",
            "replica.lag.time.max.ms": "5000",
            "default.replication.factor": "3",
            "min.insync.replicas": "2",
            "offsets.topic.replication.factor": "3",
            "transaction.state.log.replication.factor": "3",
            "transaction.state.log.min.isr": "2",
        }
        cluster_id = new_id("three")
        for i, node in enumerate(self.nodes):
            node.configure(_properties(ports[i], ports[3 + i]) | shared | {"node.id": str(i)} | (overrides or {}))
            create_storage(find_runtime(), node.data, cluster_id, node_id=i)

    def __enter__(self):
        try:
            for node in self.nodes:
                _launch(node)
            for node in self.nodes:
                node.wait_ready(_START_TIMEOUT)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

    def kill(self, i):
        """kill -9."""
        self.nodes[i].kill()

    def start(self, i):
        """Bring a killed node back on its old port, and wait until it serves."""
        _launch(self.nodes[i])
        self.nodes[i].wait_ready(_START_TIMEOUT)


class SecuredBroker:
    """One node that denies whatever no ACL allows. `admin` is a super user, and `crawler` starts with no rights.

    A way to log in is a protocol and a mechanism: a row of `LOGINS`. Under SSL the client's certificate names the user.
    """

    MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
    LOGINS = (
        *(("SASL_PLAINTEXT", mechanism) for mechanism in MECHANISMS),
        *(("SASL_SSL", mechanism) for mechanism in MECHANISMS),
        ("SSL", None),
    )
    USERS = ("admin", "crawler")

    def __init__(self, folder: Path, overrides=None):
        self._folder = folder
        self._node = KafkaNode(folder / "node", folder / "kafka.log", "384m")
        names = ("SASL_PLAINTEXT", "SASL_SSL", "SSL", "PLAINTEXT", "CONTROLLER")
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        folder.mkdir(parents=True, exist_ok=True)
        self._write_certificates()
        self._node.configure(self._broker_properties() | (overrides or {}))

    def __enter__(self):
        if not self._node.data.exists():
            credentials = [
                f"--add-scram={mechanism}=[name={user},password={self.password(user)}]"
                for mechanism in self.MECHANISMS[1:]
                for user in self.USERS
            ]
            self._node.format(find_runtime(), new_id("secured"), *credentials)
        try:
            _launch(self._node)
            self._node.wait_ready(_START_TIMEOUT)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._node.kill()

    @staticmethod
    def password(user):
        return f"{user}-s3cret"

    def address(self, protocol="SASL_SSL"):
        return f"{HOST}:{self._ports[protocol]}"

    def properties(self, user, protocol="SASL_SSL", mechanism="SCRAM-SHA-512"):
        """librdkafka's security settings for one user, without the address."""
        settings = {"security.protocol": protocol}
        if protocol.endswith("SSL"):
            settings["ssl.ca.location"] = str(self._folder / "ca.pem")
        if protocol == "SSL":
            settings["ssl.certificate.location"] = str(self._folder / f"{user}.pem")
            settings["ssl.key.location"] = str(self._folder / f"{user}.key")
        else:
            settings |= {"sasl.mechanism": mechanism, "sasl.username": user, "sasl.password": self.password(user)}
        return settings

    def properties_file(self, user, protocol="SASL_SSL", mechanism="SCRAM-SHA-512"):
        """The same as a file for --kafka-config or `kcat -F`."""
        path = self._folder / f"{user}-{protocol}-{mechanism}.properties"
        path.write_text("".join(f"{k}={v}\n" for k, v in self.properties(user, protocol, mechanism).items()))
        return path

    def client_config(self, user, protocol="SASL_SSL", mechanism="SCRAM-SHA-512"):
        """The same with the address, for a confluent-kafka client."""
        return {"bootstrap.servers": self.address(protocol)} | self.properties(user, protocol, mechanism)

    def _write_certificates(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self._folder / "ca.pem")
        for name in ("broker", *self.USERS):
            issued = authority.issue_cert(HOST, "localhost", common_name=name)
            certificate = issued.cert_chain_pems[0].bytes()
            key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,  # the only form that Kafka reads
                serialization.NoEncryption(),
            )
            (self._folder / f"{name}.pem").write_bytes(certificate)
            (self._folder / f"{name}.key").write_bytes(key)
            (self._folder / f"{name}-keystore.pem").write_bytes(key + certificate)

    def _broker_properties(self):
        listeners = [f"{name}://{HOST}:{port}" for name, port in self._ports.items()]
        users = " ".join(f'user_{user}="{self.password(user)}"' for user in self.USERS)
        plain = f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        logins = {
            f"listener.name.{protocol}.{mechanism}.sasl.jaas.config".lower(): plain if mechanism == "PLAIN" else scram
            for protocol, mechanism in self.LOGINS
            if mechanism
        }
        return {
            **_properties(self._ports["PLAINTEXT"], self._ports["CONTROLLER"]),
            **logins,
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners[:-1]),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self._ports
            ),
            "sasl.enabled.mechanisms": ",".join(self.MECHANISMS),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self._folder.absolute() / "broker-keystore.pem"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self._folder.absolute() / "ca.pem"),
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]+).*$/$1/",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "false",
            # ANONYMOUS is the broker itself, on the two plain listeners that no client is told about.
            "super.users": "User:admin;User:ANONYMOUS",
        }
