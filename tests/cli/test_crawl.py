"""`crawl` as a user runs it, with its own broker."""

import gzip
import json
import os
import pty
import signal
import subprocess
import threading
from collections import Counter

import psutil
import pytest

from tests.support.jobs import new_name
from tests.support.processes import CRAWLSTREAM, Process, environment, run, until
from tests.support.sites import gaps, page, redirect


def urls_in(path):
    return sorted(json.loads(line)["url"] for line in path.read_bytes().splitlines())


def chain(site, length, held=None):
    """Page 20 waits for `held`."""
    web = site({f"/{n}": page(f"/{n + 1}") for n in range(length - 1)})
    web.routes[f"/{length - 1}"] = page()
    if held:
        web.routes["/20"].after = held
    return web, sorted(web / str(n) for n in range(length))


def start(folder, *arguments):
    return Process([*CRAWLSTREAM, *arguments], folder / f"{new_name('log')}.txt")


def children_of(command):
    return psutil.Process(command.popen.pid).children(recursive=True)


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return until(lambda: all(map(gone, processes)), "every process to end", 20)


def has_lines(path, count):
    return until(lambda: path.exists() and path.read_bytes().count(b"\n") >= count, f"{count} lines in {path}")


@pytest.mark.slow
def test_the_demo_on_a_terminal_and_its_state_afterwards(tmp_path):
    ours, theirs = pty.openpty()
    variables = environment() | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([*CRAWLSTREAM, "demo"], cwd=tmp_path, env=variables, stderr=theirs) as demo:
        os.close(theirs)
        shown = b""
        try:
            while piece := os.read(ours, 65536):
                shown += piece
        except OSError:
            os.close(ours)
    assert demo.returncode == 0
    assert b"\x1b[2K" in shown and b" a second, " in shown and b"1 robots_disallowed" in shown
    assert len(set(urls_in(tmp_path / "demo.jsonl"))) == 26
    assert sorted(path.name for path in tmp_path.iterdir()) == [".crawlstream", "demo.jsonl"]

    status = json.loads(run("status", "demo", "--json", cwd=tmp_path).stdout)
    assert status.items() >= {"job": "demo", "state": "finished", "pages": 26, "unfetched": 1, "pending": 0}.items()
    exported = run("export", "-o", "-", cwd=tmp_path).stdout
    assert sorted(exported.splitlines()) == sorted((tmp_path / "demo.jsonl").read_text().splitlines())


def test_a_killed_crawl_goes_on_and_other_jobs_stay_still(tmp_path, site):
    release = threading.Event()
    output = tmp_path / "out.jsonl"
    web, urls = chain(site, 40, release)
    command = "crawl", web / "0", "--delay", "0.05", "-o", output
    with start(tmp_path, *command) as first:
        has_lines(output, 20)
        second = run(*command, cwd=tmp_path)
        assert (second.returncode, second.stderr.count("\n")) == (1, 1) and "in use by another crawl" in second.stderr
        children = children_of(first)
        assert len(children) == 2
        first.kill()
        all_gone(children)
    release.set()

    asked = len(web.log)
    other = site({"/": redirect(web / "x")})
    elsewhere = run("crawl", other / "", "--max-pages", "1", cwd=tmp_path)
    assert elsewhere.returncode == 0 and len(web.log) == asked, elsewhere.stderr

    again = run(*command, cwd=tmp_path)
    assert again.returncode == 0 and "Resuming the job" in again.stderr, again.stderr
    assert urls_in(output) == urls and min(gaps(web)) >= 0.05
    assert [target for target, count in Counter(web.targets).items() if count > 1] == ["/20"]


@pytest.mark.slow
def test_a_finished_file_is_replaced_only_by_a_finished_one(tmp_path, site, broker):
    release = threading.Event()
    output = tmp_path / "out.jsonl"
    web, urls = chain(site, 30)
    command = "crawl", web / "0", "--delay", "0", "-o", output, "--brokers", broker.address, "--prefix", new_name("c")
    assert run(*command, cwd=tmp_path).returncode == 0
    finished = output.read_bytes()

    web.routes["/20"].after = release
    with start(tmp_path, *command) as afresh:
        has_lines(tmp_path / "out.jsonl.part", 20)
        children = children_of(afresh)
        afresh.signal(signal.SIGINT)
        afresh.wait_for("Run the same command again")
        release.set()
        assert afresh.wait() == 130 and "afresh" in afresh.log and "Traceback" not in afresh.log
        all_gone(children)
    assert output.read_bytes() == finished

    assert run(*command, cwd=tmp_path).returncode == 0
    assert urls_in(output) == urls and output.read_bytes() != finished and not (tmp_path / "out.jsonl.part").exists()

    web.stop()
    failed = run(*command, cwd=tmp_path)
    assert failed.returncode == 1 and "No page was fetched" in failed.stderr
    assert f"1 connect_error: {web / '0'}" in failed.stderr and urls_in(output) == urls


@pytest.mark.slow
def test_a_worker_or_a_broker_that_dies_is_started_again(tmp_path, site):
    release = threading.Event()
    output = tmp_path / "out.jsonl.gz"
    web, urls = chain(site, 40, release)
    with start(tmp_path, "crawl", web / "0", "--delay", "0", "--workers", "2", "-o", output) as crawl:
        until(lambda: "/20" in web.targets, lambda: crawl.log)
        children = children_of(crawl)
        assert len(children) == 3
        for child in children:
            child.kill()
        release.set()
        assert crawl.wait(200) == 0, crawl.log
    assert crawl.log.count("Starting it again") == 3
    assert sorted(json.loads(line)["url"] for line in gzip.decompress(output.read_bytes()).splitlines()) == urls


def test_seeds_from_standard_input_and_options_from_a_file(tmp_path, site, broker):
    web = site({"/a": page("/b")})
    abroad = site({"/": page("/not")})
    web.routes["/c"] = redirect(abroad / "")
    (tmp_path / "job.toml").write_text('job = "shop"\ndelay = 60\nmax-depth = 0\nuser_agent = "shop/2"\n')
    seeds = f"name,url\r\nFirst,{web / 'a'}\r\nBroken,no such thing\r\nMoved,{web / 'c'}\r\n"
    flags = "--seeds", "-", "--config", "job.toml", "--delay", "0", "--allow-networks", abroad.address
    done = run("crawl", *flags, cwd=tmp_path, stdin=seeds, brokers=broker.address, prefix=new_name("c"))
    assert done.returncode == 0 and not done.stdout, done.stderr
    for words in "standard input, line 3: not a URL", "1 invalid_seed", "1 seed redirected to another domain":
        assert words in done.stderr
    pages = map(json.loads, (tmp_path / "shop.jsonl").read_text().splitlines())
    expected = {web / "a": "First", web / "c": "Moved", abroad / "": "Moved"}
    assert {found["url"]: found["meta"]["name"] for found in pages} == expected
    assert web.log[0].headers["user-agent"] == "shop/2"


@pytest.mark.slow
def test_a_full_disk_for_the_file_is_one_message(tmp_path, site, broker):
    web = site({"/": page()})
    done = run("crawl", web / "", "-o", "/dev/full", cwd=tmp_path, brokers=broker.address, prefix=new_name("c"))
    assert done.returncode == 1 and done.stderr.endswith("Error: Cannot write /dev/full: No space left on device\n")
