import json
import logging
import socket
import subprocess
import sys

import msgspec
import pytest

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.tables.disk_queue import TASK
from crawlstream.agents.telemetry.linefile import LineFile
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.messages import Task
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.settings import Settings, as_variables, read_settings
from crawlstream.worker.logs import JsonFormatter
from crawlstream.worker.telemetry import open_telemetry

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
JOB = Job(JobSpec("job", JobOptions()))
TRACED_ROW = (
    b"\x01\xdc\x00\x1b\x01\xc4\x01j\xa1u\x00\x00\xc0\xa0\xc0\xa0\x00\xcb\0\0\0\0\0\0\0\0\x00\xc2\x90\x00\xa0\xc2"
    b"\xc4\x00\x00\xcc\x80\xcb\0\0\0\0\0\0\0\0\xc0\xc2\xc2\xc2\xcb\x3f\xf0\0\0\0\0\0\0\xd9\x37" + PARENT.encode()
)
FILLS_ITS_DISK = """
import resource, sys
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.telemetry.request_log import RequestLog
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import JobOptions

log = RequestLog(sys.argv[1], "worker", lambda error: sys.exit(str(error)))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for _ in range(100):
    log.request(Job(JobSpec("job", JobOptions())), "http://a.test/", 0).sending("127.0.0.1")
    print("sent")
"""


def test_a_traced_task_is_stored_so_and_an_earlier_release_reads_it():
    assert TASK.from_row(TRACED_ROW) == Task(b"j", "u", traced_at=1.0, traceparent=PARENT)
    earlier = msgspec.defstruct("Task", Task.__struct_fields__[:24], array_like=True, tag=1)
    assert msgspec.msgpack.decode(TRACED_ROW[1:], type=earlier).url == "u"


def test_a_small_share_reaches_the_workers_of_a_crawl():
    assert read_settings({}, as_variables(Settings(trace_sample=1e-7))).trace_sample == 1e-7


def test_tracing_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    monkeypatch.delitem(sys.modules, "crawlstream.agents.telemetry.otlp", raising=False)
    with pytest.raises(InputError, match=r"pip install 'crawlstream\[otel\]'"):
        open_telemetry(Settings(trace_sample=0.5), "worker", sys.exit)


@pytest.fixture
def unheard(monkeypatch):
    """A tracer with a share of a quarter, whose collector is down."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        tracer = open_telemetry(Settings(trace_sample=0.25), "worker", sys.exit).tracer
        yield tracer
        tracer.close()


def test_the_share_is_kept_and_a_collector_that_is_down_costs_one_warning(unheard, caplog):
    tasks = [Task(JOB.id, f"http://a.test/{number}") for number in range(4000)]
    tasks = Traces(unheard, 0).links(JOB, tasks, tasks[0])
    assert 800 < len({task.traceparent for task in tasks}) < 1200  # seven standard deviations
    unheard.close()
    [warning] = [record.message for record in caplog.records if record.name.startswith("crawlstream")]
    assert warning.startswith("Traces may be lost")


@pytest.mark.parametrize(
    ("header", "outcomes"),
    [
        (PARENT.encode(), {"continued"}),
        (PARENT.encode()[:-1] + b"0", {"unsampled"}),
        *((bad, {"unsampled", "new"}) for bad in (None, b"\xff", b"00-" + b"0" * 32 + PARENT.encode()[35:])),
    ],
    ids=["sampled", "unsampled", "null", "garbage", "zeros"],
)
def test_a_valid_header_on_a_seed_decides(unheard, header, outcomes):
    def outcome():
        task = Traces(unheard, 0).seed(JOB, Task(JOB.id, "http://a.test/"), [("traceparent", header)])
        return "unsampled" if not task.traceparent else "continued" if task.traceparent[:35] == PARENT[:35] else "new"

    assert {outcome() for _ in range(100)} == outcomes


def test_an_exception_and_text_from_the_web_stay_on_one_json_line():
    try:
        raise ValueError("one\ntwo")
    except ValueError:
        record = logging.LogRecord("name", logging.ERROR, "", 0, "On %s", ("\x1b[2J\x9b\udc80\n",), sys.exc_info())
    written = JsonFormatter("worker").format(record)
    line = json.loads(written)
    assert written.isascii() and written.isprintable()
    assert line["message"] == "On \x1b[2J\x9b\udc80\n" and line["exception"].endswith("ValueError: one\ntwo")


def test_writers_that_share_a_file_follow_its_rotation(tmp_path):
    path = tmp_path / "requests"
    first, second = LineFile(path), LineFile(path)

    def both(line):
        first.append(line)
        second.append(line.upper())
        return path.read_bytes()

    both(b"a\n")
    path.rename(tmp_path / "old")
    assert both(b"b\n") == b"b\nB\n" and (tmp_path / "old").read_bytes() == b"a\nA\n"
    path.write_bytes(b"")  # as logrotate's copytruncate does
    assert both(b"c\n") == b"c\nC\n"
    first.close()
    second.close()


@pytest.mark.parametrize(("name", "cause"), [("missing/file", "No such file"), ("", "Is a directory")])
def test_a_request_log_that_cannot_be_opened(tmp_path, name, cause):
    with pytest.raises(InputError, match=rf"Cannot open .* \(--request-log\): {cause}"):
        open_telemetry(Settings(request_log=tmp_path / name), "worker", sys.exit)


def test_nothing_is_sent_once_the_log_is_full_and_its_lines_stay_whole(tmp_path):
    path = tmp_path / "requests"
    ended = subprocess.run([sys.executable, "-B", "-c", FILLS_ITS_DISK, path], capture_output=True, text=True)
    assert ended.stderr == f"Cannot write to {path} (--request-log): File too large\n"
    assert [json.loads(line)["event"] for line in path.read_text().splitlines()] == ended.stdout.split() != []
