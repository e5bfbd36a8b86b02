"""The browser is bounded, replaced when it is lost, and never left behind."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from crawlstream.agents.fetch.browser import browser, pool, tab
from crawlstream.agents.fetch.browser.renderer import check_browser
from crawlstream.schemas.errors import InputError
from tests.agents.fetch.browser.harness import RenderHarness, is_alive, is_rendered, said, scripted
from tests.support.processes import ROOT, until
from tests.support.sites import Reply, in_turn, text

pytestmark = pytest.mark.slow

ASKING = scripted("fetch('/data').then(r => r.text()).then(say)")
WORKER = """
import os, signal, sys
from tests.agents.fetch.browser.harness import RenderHarness
signal.signal(signal.SIGINT, lambda *_: os._exit(0))
RenderHarness().render(sys.argv[1])
"""


def command_of(process):
    with contextlib.suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def folder_of(process):
    return next(Path(each.partition("=")[2]).parent for each in process.cmdline() if each.startswith("--user-data-dir"))


def test_a_hung_tab_costs_only_its_page(harness, site, monkeypatch):
    monkeypatch.setattr(tab, "SNAPSHOT_SECONDS", 0.5)
    routes = {"/": scripted("say(1); while (true) {}"), "/later": scripted("setTimeout(() => { for (;;); }, 50)")}
    web = site(routes)
    for target, rendering in [(each, harness.begin(web.origin + each, timeout=1)) for each in routes]:
        response = rendering.result()
        assert response.body == routes[target].body.encode() and not is_rendered(response)
        assert response.note == "not rendered: the page did not answer within 1 s"
    monkeypatch.undo()
    [process] = harness.browsers
    until(lambda: sum("--type=renderer" in command_of(each) for each in process.children(True)) <= 1, "its end")
    assert said(harness.render(site({"/": scripted("say(1)")}) / "")) == ["1"] and harness.browsers == [process]


def test_a_tab_that_takes_too_much_memory_is_ended_and_tried_once_more(harness, site, monkeypatch):
    monkeypatch.setattr(browser, "TAB_BYTES", 400 << 20)
    hog = "fetch('/data').then(() => window.all = Array.from({length: 50}, () => new Uint8Array(1e7).fill(1)))"
    web = site({"/": scripted(hog)})
    response = harness.render(web / "", wait="#never")
    assert response.note == "not rendered: the tab crashed or ran out of memory" and not is_rendered(response)
    assert web.targets == ["/", "/data", "/data"]


@pytest.mark.parametrize("fault", ["killed", "frozen", "driver killed"])
def test_a_page_outlasts_its_browser(harness, site, monkeypatch, fault):
    held = Reply(after=threading.Event())
    web = site({"/": ASKING, "/data": in_turn(held, text("second"))})
    rendering = harness.begin(web / "")
    until(lambda: "/data" in web.targets, "the request")
    [process] = harness.browsers
    family, folder = [process.parent(), process, *process.children(True)], folder_of(process)
    if fault == "frozen":
        monkeypatch.setattr(browser, "ANSWER_SECONDS", 0.5)
        [running] = [each for each in harness.renderer._pool._browsers if not each.closed.done()]
        with contextlib.suppress(psutil.NoSuchProcess):
            process.suspend()
        until(running.closed.done, "it to be given up")
        monkeypatch.undo()
    else:
        family[fault == "killed"].kill()
    assert (said(rendering.result()), rendering.result().note) == (["second"], None)
    until(lambda: not any(map(is_alive, family)) and not folder.exists(), "the old browser to go")
    held.after.set()


def test_tabs_are_bounded_and_a_browser_is_recycled_and_closed_when_idle(site, monkeypatch):
    monkeypatch.setattr(pool, "PAGES_PER_BROWSER", 2)
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.3)
    seen = []

    def data(request):
        [running] = [each for each in harness.renderer._pool._browsers if not each.closed.done()]
        seen.append((psutil.Process(running.pid), len(running._connection.contexts) - 1))
        return text("ok")

    web = site({"/": ASKING, "/data": data})
    with RenderHarness(tabs=1) as harness:
        assert [said(each.result()) for each in [harness.begin(web / "") for _ in range(3)]] == [["ok"]] * 3
        processes, tabs = zip(*seen, strict=True)
        assert tabs == (1, 1, 1) and processes[0] == processes[1] != processes[2]
        until(lambda: not any(map(is_alive, processes)), "the idle browser to go")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_the_worker_or_sees_its_settings(site, number):
    held = Reply(after=threading.Event())
    web = site({"/": ASKING, "/data": held})
    command, env = [sys.executable, "-c", WORKER, web / ""], os.environ | {"CRAWLSTREAM_REDIS_URL": "private"}
    with subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.PIPE, start_new_session=True) as worker:
        try:
            until(lambda: "/data" in web.targets, "the request")
            family = psutil.Process(worker.pid).children(True)
            process = next(each for each in family if "--remote-debugging-pipe" in command_of(each))
            folder = folder_of(process)
            assert b"CRAWLSTREAM_" not in Path(f"/proc/{process.pid}/environ").read_bytes()
            process.suspend()  # so it cannot leave by itself
            os.killpg(worker.pid, number)
            until(lambda: not any(map(is_alive, family)) and not folder.exists(), "everything to go")
            assert [line for line in worker.stderr if b"sandbox" not in line] == []
        finally:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
            held.after.set()


def test_without_a_browser_pages_stay_as_served(site, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt install chromium"):
        check_browser()
    web = site({"/": ASKING})
    with RenderHarness() as harness:
        response = harness.render(web / "", mode="auto")
    assert response.body == ASKING.body.encode() and "needs Chromium on PATH" in response.note
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(InputError, match=r"pip install '\.\[render\]'"):
        check_browser()


def test_a_browser_that_does_not_start_is_not_started_for_each_page(site, monkeypatch, tmp_path, caplog):
    (tmp_path / "chromium").write_text(f"#!/bin/sh\necho >> {tmp_path}/starts; echo lacks libnss3 >&2; exit 1\n")
    (tmp_path / "chromium").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    web = site({"/": ASKING})
    with RenderHarness() as harness:
        notes = {harness.render(web / "").note for _ in range(3)}
    assert notes == {"not rendered: Chromium did not start; the worker's log says why"}
    assert (tmp_path / "starts").read_text() == "\n" and "lacks libnss3" in caplog.text


def test_playwright_is_not_imported_until_it_is_needed():
    code = "import sys, crawlstream.agents.fetch.browser.renderer as r\n"
    code += "r.check_browser(); r.Renderer(4); print(*sys.modules)"
    assert "playwright" not in subprocess.check_output([sys.executable, "-c", code], text=True)
