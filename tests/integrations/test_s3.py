"""`export` to a real S3 server, SeaweedFS: each record is in exactly one object, whenever the follower is killed."""

import contextlib
import json
import signal
import sys

import pytest
from pyarrow import fs

from crawlstream.local.node import free_ports
from crawlstream.schemas.errors import CrawlstreamError, InputError
from tests.export.following import Following
from tests.export.samples import ENDINGS, ids_in
from tests.export.test_follow import FAULTS, Topic
from tests.integrations import tools
from tests.support.commands import Commands
from tests.support.processes import ROOT, Process, until

KEY = "tester"
SECRET = "not-a-secret"
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """A file system with the bucket `lake`. The variables keep AWS's library from asking any other server."""
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    command = [tools.seaweedfs(), "server", "-s3", "-s3.config=s3.json", "-ip=127.0.0.1", f"-dir={folder}"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=50"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }
    with Process(command, folder / "log") as server, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        files = fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True)

        def is_ready():
            assert server.alive, server.log
            with contextlib.suppress(OSError):
                files.create_dir("lake")
                files.open_output_stream("lake/ready").close()
                return True

        until(is_ready, lambda: server.log)
        yield files


@pytest.fixture(scope="module")
def topic(broker):
    made = Topic(broker)
    made.add(40)
    return made


def settings_of(topic):
    return {"brokers": topic.cluster.brokers, "prefix": topic.cluster.names.prefix}


def objects_in(s3, folder):
    return [info for info in s3.get_file_info(fs.FileSelector(folder)) if info.is_file]


def ids_under(s3, folder, scratch):
    ids = []
    for info in objects_in(s3, folder):
        with s3.open_input_file(info.path) as file:
            (scratch / info.base_name).write_bytes(file.read())
        ids += ids_in(scratch / info.base_name)
    return sorted(ids)


@pytest.mark.parametrize("ending", ENDINGS)
def test_one_export_in_each_format(s3, topic, tmp_path, ending):
    Commands(**settings_of(topic))("export", "-o", f"s3://lake/once {ending}/pages{ending}")
    assert ids_under(s3, f"lake/once {ending}", tmp_path) == topic.ids


def test_a_wrong_bucket_or_key_is_named(s3, topic, monkeypatch):
    command = Commands(**settings_of(topic))
    with pytest.raises(InputError, match="no bucket s3://pond"):
        command("export", "-o", "s3://pond/pages.csv")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(CrawlstreamError, match=r"ACCESS_DENIED.*AWS_SECRET_ACCESS_KEY"):
        command("export", "-o", "s3://lake/pages.csv")


@pytest.mark.parametrize(("fault", "step", "ending"), [*FAULTS, ("SIGKILL", "copied", ".parquet")])
def test_a_follower_that_is_killed_or_frozen_at_each_step(s3, topic, tmp_path, fault, step, ending):
    folder = f"lake/{fault}-{step}"
    target = f"s3://{folder}/pages{ending}"
    hidden = f"{folder}/.pages{ending}.follow"
    fault_step = "committed" if step == "copied" else step
    command = sys.executable, "-P", ROOT / "tests/export/faulty_follower.py", fault, fault_step, "export"
    flags = "--follow", "-o", target, "--roll-size", "10KB", "--roll-age", "1", "--session-timeout", "3"
    with Process([*command, *flags], tmp_path / "log", **settings_of(topic)) as victim:
        victim.wait_for("The fault is now")
        assert len(objects_in(s3, folder)) == (2 if step == "published" else 1), victim.log
        if step == "copied":  # as if the kill had come between the two halves of S3's rename
            [part] = [info for info in objects_in(s3, hidden) if info.extension == "part"]
            s3.copy_file(part.path, f"{folder}/pages-{part.base_name.removesuffix('.part')}{ending}")
        with Following(topic.submitter, target) as heir:
            heir.wait_until(lambda: set(ids_under(s3, folder, tmp_path)) == set(topic.ids))
        if fault == "SIGSTOP":
            victim.signal(signal.SIGCONT)
            victim.wait_for("(?s)The fault is now.*Reading 2 of 2")
            assert victim.terminate() == 0 and "Traceback" not in victim.log, victim.log
    assert ids_under(s3, folder, tmp_path) == topic.ids
    assert sorted(info.base_name for info in objects_in(s3, hidden)) == ["begun", "export.json"]
    if ending == ".parquet":
        with Process([sys.executable, ROOT / "examples/read_s3.py", folder], tmp_path / "example.log") as example:
            assert example.wait() == 0 and example.log == "j 200 80\n", example.log
