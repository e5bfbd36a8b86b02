import socket
import subprocess

import pytest

from crawlstream.local.broker import has_broker
from tests.support.processes import FAUST_WORKER, environment, run

URL = "http://127.0.0.1:9/"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["crawl"], "Give a URL"),
        (["crawl", "not a URL"], "'not a URL' is not valid"),
        (["crawl", "http://me:secret@127.0.0.1/"], "me:***@"),
        (["crawl", URL, "--dealy", "1"], "--delay"),
        (["crawl", URL, "--delay", "-1"], "--delay must be a number of seconds"),
        (["crawl", URL, "--include", "("], "--include must be a regular expression"),
        (["crawl", URL, "--job", "../x"], "without slashes"),
        (["crawl", URL, "--allow-networks", "all"], "--allow-networks must be networks"),
        (["crawl", URL, "-o", "no/such.jsonl"], "there is no folder no"),
        (["crawl", URL, "-o", "pages.xlsx"], "must end in .jsonl"),
        (["crawl", "--seeds", "absent.txt"], "absent.txt"),
        (["crawl", "--seeds", "-"], "standard input holds no seeds"),
        (["crawl", URL, "--config", "absent.toml"], "absent.toml"),
        (["export", "-o", "-", "--since", "Monday"], "--since must be a time"),
        (["worker", "--http", "a b"], "--http must be host:port"),
    ],
)
def test_wrong_input_is_named_before_anything_starts(tmp_path, arguments, message):
    done = run(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("Error: ")) == (2, 1) and message in done.stderr
    assert "Traceback" not in done.stderr and not has_broker(tmp_path / ".crawlstream")


@pytest.mark.parametrize("command", [["crawl", URL], ["submit", URL], ["status"], ["worker"]])
def test_a_broker_that_is_not_there(tmp_path, command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        done = run(*command, cwd=tmp_path, brokers=address, connect_timeout=1)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith(f"Error: Cannot reach Kafka at {address}") and "refused" in done.stderr


def test_a_wrong_variable_under_faust(tmp_path):
    done = subprocess.run(
        FAUST_WORKER, cwd=tmp_path, env=environment(partitions="many"), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "CRAWLSTREAM_PARTITIONS must be" in done.stderr
