"""A cluster as companies run it: credentials, TLS, no right but those that `topics` prints, and 1 MB records."""

import json
import os
from functools import partial

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)

from crawlstream.streams.cluster import Cluster
from crawlstream.streams.security import read_kafka_config
from tests.chaos.tally_checks import committed
from tests.support.jobs import new_name
from tests.support.kafka import SecuredBroker
from tests.support.processes import CRAWLSTREAM, ROOT, Process, Worker, run, until
from tests.support.sites import Reply, page, text

pytestmark = pytest.mark.slow

PROCESSOR = ROOT / "examples" / "domain_counts.py"
RESOURCES = {
    "topic": ResourceType.TOPIC,
    "group": ResourceType.GROUP,
    "transactional-id": ResourceType.TRANSACTIONAL_ID,
}


def provide(broker, folder, *, optional):
    """Creates the topics and ACLs that are only for --track, or else all the others."""
    flags = "--partitions", "2", "--replication", "1", "--processor", PROCESSOR
    plan = json.loads(run("topics", "--json", *flags, cwd=folder).stdout)
    for_track = {topic["name"] for topic in plan["topics"] if topic["optional"]}
    admin = AdminClient(broker.client_config("admin"))
    small = {"max.message.bytes": "1000000"}
    topics = [
        NewTopic(t["name"], t["partitions"], t["replication"], config=t["config"] | small)
        for t in plan["topics"]
        if t["optional"] == optional
    ]
    acls = [
        AclBinding(
            RESOURCES[acl["resource"]],
            acl["name"],
            ResourcePatternType[acl["pattern"].upper()],
            "User:crawler",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for acl in plan["acls"]
        for operation in acl["operations"]
        if (acl["name"] in for_track) == optional
    ]
    assert not {acl.operation.name for acl in acls} & {"CREATE", "ALTER", "ALTER_CONFIGS", "ALL"}
    for outcome in (*admin.create_topics(topics).values(), *admin.create_acls(acls).values()):
        outcome.result()


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    with SecuredBroker(folder) as broker:
        provide(broker, folder, optional=False)
        yield broker


@pytest.mark.parametrize(
    "login", [("SASL_PLAINTEXT", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-256"), ("SASL_SSL", "SCRAM-SHA-512"), ("SSL", None)]
)
def test_every_client_logs_in_and_needs_no_further_right(secured, login, site, tmp_path):
    web = site({"/": page("/big"), "/big": Reply(os.urandom(2_000_000), headers={})})
    settings = {"brokers": secured.address(login[0]), "kafka_config": secured.properties_file("crawler", *login)}
    command = partial(run, cwd=tmp_path, **settings)
    job = new_name("job")
    with Worker(tmp_path / "worker.log", rack="one", **settings) as worker:
        worker.wait_ready()
        submitted = command("submit", web / "", "--job", job, "--delay", "0", "--wait")
        assert submitted.returncode == 0, submitted.stderr + worker.log
        assert worker.terminate() == 0
    exported = command("export", "--job", job, "-o", "-")
    assert [json.loads(line)["truncated"] for line in exported.stdout.splitlines()] == [None, ["body"]]
    assert "WARNING" not in worker.log
    if login[0] == "SSL":  # rights do not depend on the way of logging in
        follow = *CRAWLSTREAM, "export", "--follow", "--job", job, "-o", "pages.csv", "--roll-age", "0.2"
        with (
            Process(follow, tmp_path / "follower.log", **settings) as follower,
            Worker(tmp_path / "processor.log", (*CRAWLSTREAM, "process", PROCESSOR), **settings) as processor,
        ):
            follower.wait_for("Finished pages-")
            cluster = Cluster(settings["brokers"], "crawl", read_kafka_config(settings["kafka_config"]))
            until(lambda: committed(cluster, "domain-counts", 2), lambda: processor.log)
            assert processor.terminate() == 0 and "WARNING" not in processor.log, processor.log
    assert secured.password("crawler") not in worker.log + submitted.stderr + exported.stdout + exported.stderr


@pytest.mark.parametrize("command", ["status", "worker"])
def test_a_wrong_password_or_a_missing_right_is_one_message(secured, command, tmp_path):
    right = secured.properties_file("crawler")
    wrong = tmp_path / "wrong.properties"
    wrong.write_text(right.read_text().replace("s3cret", "gu3ss"))
    for file, prefix, words in (wrong, "crawl", "uthentication"), (right, "other", "lists the ACLs"):
        done = run(command, cwd=tmp_path, brokers=secured.address(), kafka_config=file, prefix=prefix)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1) and words in done.stderr, done.stderr
        assert "gu3ss" not in done.stderr and "s3cret" not in done.stderr


def test_track_is_refused_until_its_topics_are_provided_and_then_needs_no_restart(secured, site, tmp_path):
    web = site({"/": text("\n\n".join(os.urandom(500).hex() for _ in range(1500)))})
    settings = {"brokers": secured.address(), "kafka_config": secured.properties_file("crawler")}
    submit = partial(run, "submit", web / "", "--job", "docs", "--track", "--wait", cwd=tmp_path, **settings)
    with Worker(tmp_path / "worker.log", **settings) as worker:
        refused = submit()
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1), refused.stderr
        assert "--track needs the topics crawl.changes and crawl.documents" in refused.stderr
        worker.wait_ready()
        provide(secured, tmp_path, optional=True)
        done = submit()
        assert "Documents: 1 created, 0 updated, 0 deleted." in done.stderr, done.stderr + worker.log
