"""The HTTP port, and who may use it. No request here gets as far as Kafka."""

import contextlib
import json
import socket
import threading
import time
from urllib.parse import urlsplit

import pytest

from crawlstream.dashboard import Dashboard
from crawlstream.dashboard.messages import Request
from crawlstream.schemas.manifest import Manifest
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster
from crawlstream.worker import endpoints
from crawlstream.worker.health import Health
from tests.dashboard.calls import call
from tests.support.processes import until

TOKEN = "sésame ouvre-toi"
BEARER = "Bearer " + TOKEN.encode().decode("latin-1")
PASSED = 400  # the guards let it through, and only its empty body was refused


def dashboard(token=None):
    return Dashboard(Cluster("", "none"), Manifest(1, 4, "", "", "", ""), Settings(http_token=token))


def serve(**parts):
    health = Health(60, print)
    health.fault = lambda moment: None  # no event loop runs here
    return endpoints.serve_endpoints(("127.0.0.1", 0), health, **parts)


@pytest.fixture(scope="module")
def base():
    return serve(metrics=lambda: b"up 1\n", dashboard=dashboard())


def connect(base):
    return socket.create_connection(("127.0.0.1", urlsplit(base).port), 30)


def rest_of(connection):
    with contextlib.suppress(ConnectionError), connection.makefile("rb") as file:
        return file.read()
    return b""


def test_probes_and_metrics_need_no_token_and_take_any_name():
    base = serve(metrics=lambda: b"up 1\n", dashboard=dashboard(TOKEN))
    answers = [call(base, path, host="worker.example") for path in ("/healthz?x", "/readyz", "/metrics")]
    assert [(each.status, each.body) for each in answers] == [(200, b"ok\n"), (503, b"starting\n"), (200, b"up 1\n")]
    assert answers[2].headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert call(base, "/api/cluster").status == 401
    assert call(base, "/api/pause", {}, authorization=BEARER).status == PASSED


def test_both_parts_are_optional():
    base = serve()
    assert [call(base, path).status for path in ("/healthz", "/metrics", "/")] == [200, 404, 404]


def test_the_page_has_a_strict_policy_and_starts_no_reading(base):
    before = {thread for thread in threading.enumerate() if thread.name == "dashboard"}
    page = call(base, "/")
    policy = page.headers["Content-Security-Policy"]
    assert page.body.startswith(b"<!doctype html>") and page.headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    head = call(base, "/", method="HEAD")
    assert (head.body, head.headers["Content-Length"]) == (b"", str(len(page.body)))
    assert {thread for thread in threading.enumerate() if thread.name == "dashboard"} <= before


@pytest.mark.parametrize(
    ("token", "bound", "headers", "read", "change"),
    [
        (None, "127.0.0.1", {}, PASSED, PASSED),
        (None, "::1", {"host": "[::1]:6066", "origin": "http://[::1]:6066"}, PASSED, PASSED),
        (None, "127.0.0.1", {"host": "localhost:7000", "sec-fetch-site": "same-origin"}, PASSED, PASSED),
        (None, "127.0.0.1", {"host": "rebound.test:6066", "origin": "http://rebound.test:6066"}, 403, 403),
        (None, "127.0.0.1", {"host": "127.0.0.1.rebound.test"}, 403, 403),
        (None, "127.0.0.1", {"host": "intranet"}, 403, 403),
        (None, "127.0.0.1", {"origin": "http://127.0.0.1:8000"}, 403, 403),
        (None, "127.0.0.1", {"origin": "null"}, 403, 403),
        (None, "127.0.0.1", {"sec-fetch-site": "same-site"}, 403, 403),
        (None, "127.0.0.1", {"content-type": "text/plain; application/json"}, 415, 415),
        (None, "127.0.0.1", {"content-type": "application/x-www-form-urlencoded"}, 415, 415),
        (None, "0.0.0.0", {}, PASSED, 403),
        (None, "::", {"host": "worker:6066", "authorization": "Bearer "}, PASSED, 403),
        (None, "0.0.0.0", {"host": "rebound.test"}, 403, 403),
        (TOKEN, "127.0.0.1", {}, 401, 401),
        (TOKEN, "0.0.0.0", {"authorization": BEARER[:-1]}, 401, 401),
        (TOKEN, "0.0.0.0", {"authorization": BEARER.replace("Bearer", "Basic")}, 401, 401),
        (TOKEN, "0.0.0.0", {"authorization": BEARER, "host": "crawl.example"}, PASSED, PASSED),
        (TOKEN, "0.0.0.0", {"authorization": BEARER, "sec-fetch-site": "cross-site"}, 403, 403),
    ],
)
def test_who_may_do_what(token, bound, headers, read, change):
    board = dashboard(token)
    headers = {"host": "127.0.0.1:6066", "content-type": "application/json"} | headers

    def ask(name, method="POST"):
        return board.answer(Request(method, f"/api/{name}", headers, b"{}", bound, "127.0.0.1"))

    assert ask("explain").status == read
    assert {ask(name).status for name in ("pause", "resume", "cancel", "block", "unblock")} == {change}
    if read in (401, 403):
        assert ask("cluster", "GET").status == ask("pages", "GET").status == read
    if (read, change) == (PASSED, 403):
        assert "CRAWLSTREAM_HTTP_TOKEN" in json.loads(ask("pause").body)["error"]
        assert json.loads(ask("access", "GET").body) == {"token": False, "read": True, "change": False}


@pytest.mark.parametrize(
    ("path", "body", "more", "status", "words"),
    [
        ("/api/nothing", None, {}, 404, "nothing at this path"),
        ("/static/../routes.py", None, {}, 404, "nothing at this path"),
        ("/api/pause", None, {}, 405, "takes POST"),
        ("/api/pause", None, {"method": "OPTIONS", "origin": "http://other.test"}, 405, "takes POST"),
        ("/api/cluster", {}, {}, 405, "takes GET"),
        ("/", None, {"method": "BREW"}, 501, "Not Implemented"),
        ("/api/pause", b"{", {}, 400, "not valid"),
        ("/api/pause", b'{"job": "\xff"}', {}, 400, "not valid"),
        ("/api/pause", {"job": 1}, {}, 400, "$.job"),
        ("/api/pause", {"job": "a\x1b[2J"}, {}, 400, "printable"),
        ("/api/pause", {"job": "a", "force": True}, {}, 400, "force"),
        ("/api/block", {"domain": "10.0.0.0/8"}, {}, 400, "is a network"),
        ("/api/explain", {"job": "a", "url": "javascript:alert(1)"}, {}, 400, "not valid"),
        ("/api/pause", b"", {"content_length": str(endpoints.LONGEST_BODY + 1)}, 413, "at most"),
        ("/api/pause", b"", {"content_length": "-1"}, 411, "Content-Length"),
    ],
)
def test_errors_are_json(base, path, body, more, status, words):
    answer = call(base, path, body, **more)
    assert answer.status == status and words in answer.json["error"]
    assert not any(name.lower().startswith("access-control") for name in answer.headers)


def test_a_fault_is_logged_and_not_shown(caplog):
    answer = call(serve(metrics=lambda: {}["secret"]), "/metrics")
    assert answer.status == 500 and b"secret" not in answer.body and "secret" in caplog.text


def test_a_fault_while_sending_is_logged(caplog):
    with connect(serve(metrics=lambda: "text, where bytes are needed")) as connection:
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        rest_of(connection)
    assert "Serving an HTTP request failed" in caplog.text
    assert "TypeError" in caplog.text


def test_idle_connections_make_room_for_a_probe(base, monkeypatch):
    monkeypatch.setattr(endpoints, "_SECONDS", 600)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(base)) for _ in range(endpoints.MOST_CONNECTIONS + 5)]
        assert call(base, "/healthz").status == 200
        assert [rest_of(connection) for connection in idle[:5]] == [b""] * 5


def test_a_request_is_bounded_in_time_and_size(base, monkeypatch):
    with connect(base) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"GET /healthz HTTP/1.1\r\n" + b"A: %s\r\n" % (b"a" * 60_000) * 4 + b"\r\n")
        assert rest_of(connection) == b""

    def cut_off():
        time.sleep(0.01)
        try:
            connection.sendall(b"a")
        except ConnectionError:
            return True

    monkeypatch.setattr(endpoints, "_SECONDS", 0.2)
    with connect(base) as connection:
        until(cut_off, "a request that trickles to be cut off", 30)
