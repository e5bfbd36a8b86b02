"""A release starts a crawl and is killed halfway. Today's code finishes it from what the release stored.

Both are driven only through their commands, and judged by their outputs and by the sites' logs.
"""

import contextlib
import json
import shutil
import threading
from collections import Counter

import psutil
import pytest

from tests.promises.releases import TODAY
from tests.support.jobs import new_name
from tests.support.processes import until
from tests.support.sites import ALLOWED, Reply, page, text

ITEMS = [f"/item/{number}" for number in range(20)]
BEFORE_RESTART = ITEMS[:4]
BEFORE_KILL = ITEMS[:10]
AFTER_KILL = ITEMS[10:]
MAX_PAGES = 64  # far more than there are URLs, so revisits spend the rest
TOKEN = "tok-7d1e5b9a3c"
LAST_MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"


class Web:
    """Three sites, which hold back their answers so that the release gets exactly halfway.

    `shop` has a home page and the items. `flaky` has a page that fails until the upgrade. `blocked` is linked only
    from the items that are fetched after it.
    """

    def __init__(self, site):
        self.restarted = threading.Event()
        self.killed = threading.Event()
        self._retried = threading.Event()
        self._recovered = threading.Event()
        self.shop = site(self._answer_shop)
        self.flaky = site({"/failing": self._answer_failing, "/missing": Reply("", 404, after=self._retried)})
        self.blocked = site(lambda request: page())

    def _answer_shop(self, request):
        target = request.target
        if target == "/robots.txt":
            return text("User-agent: *\nDisallow: /private")
        headers = {"Content-Type": "text/html", "ETag": f'"{target}"', "Last-Modified": LAST_MODIFIED}
        if self.shop.targets == ["/robots.txt", "/"]:
            headers["Set-Cookie"] = "session=first-visit"
        reply = page(*self._links(target), title=target, headers=headers)
        if request.headers.get("if-none-match") == headers["ETag"]:
            reply = Reply("", 304)

        if self.killed.is_set():
            reply.after = self._recovered  # or revisits could spend the budget before the retry is due
        elif target in AFTER_KILL:
            reply.after = self.killed
        elif target in ITEMS and target not in BEFORE_RESTART:
            reply.after = self.restarted
        return reply

    def _links(self, target):
        if target == "/":
            return ITEMS
        if target == BEFORE_KILL[-1]:
            return [self.flaky / "failing", self.flaky / "missing"]
        if target in AFTER_KILL:
            return [*ITEMS, "/private", self.flaky / "missing", self.blocked / ""]
        return []

    def _answer_failing(self, request):
        if self.killed.is_set():
            self._recovered.set()
            return page()
        if self.flaky.targets.count("/failing") > 1:
            self._retried.set()  # so the record of /missing shows that a retry has been committed
        return Reply("", 500)


class Deployment:
    """One user's folder and settings, where first a release and then today's code run the same commands."""

    def __init__(self, folder, web, stack, **settings):
        self.state = folder / "state"
        self._folder = folder
        self._web = web
        self._stack = stack
        self._settings = settings | {"state": self.state, "allow_networks": ALLOWED, "secret_shop": TOKEN}

    def run(self, checkout, *arguments):
        return checkout.run(*arguments, cwd=self._folder, **self._settings)

    def start_crawl(self, checkout, *flags):
        """The job has no name, so the crawl goes on only if both versions derive the same one."""
        arguments = [self._web.shop / "", "-o", "pages.jsonl", "--scope", "any", "--delay", 0, "--no-adaptive"]
        arguments += ["--revisit", 2, "--revisit-max", 2, "--max-pages", MAX_PAGES, "--bearer-auth", "secret:shop"]
        arguments += ["--retries", 20, "--timeout", 300, "--http", "127.0.0.1:0"]
        return self._start(checkout, "crawl", *arguments, *flags)

    def start_export(self, checkout):
        (self._folder / "export").mkdir(exist_ok=True)
        flags = ["--follow", "-o", "export/pages.jsonl", "--roll-age", "200ms", "--session-timeout", 3]
        return self._start(checkout, "export", *flags)

    def _start(self, checkout, command, *arguments):
        log_file = self._folder / f"{new_name(command)}.log"
        process = checkout.start(command, *arguments, log_file=log_file, cwd=self._folder, **self._settings)
        return self._stack.enter_context(process)

    def records(self, pattern):
        return [json.loads(line) for path in self._folder.glob(pattern) for line in path.read_bytes().splitlines()]

    def exported(self):
        """The pages in the files that `export --follow` has finished."""
        return self.records("export/pages-*.jsonl")

    def topic(self, name):
        return [json.loads(line) for line in self.run(TODAY, "export", "--topic", name, "-o", "-").splitlines()]

    def worker_log(self):
        return "".join(path.read_text() for path in self.state.glob("logs/worker-*.log"))

    def wait_until(self, condition, *processes):
        def logs():
            return "\n".join([*(process.log for process in processes), self.worker_log()])

        def holds():
            assert all(process.alive for process in processes), logs()
            return condition()

        return until(holds, logs)


def has_ended(process):
    """An orphan stays a zombie in a container whose first process reaps nothing."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def crawl_halfway(release, deployment, web):
    """Leaves queued URLs, open requests, planned revisits, a pending retry, a cookie, a block and a bookmark."""
    crawl = deployment.start_crawl(release)
    deployment.wait_until(lambda: ITEMS[len(BEFORE_RESTART)] in web.shop.targets, crawl)
    export = deployment.start_export(release)
    deployment.run(release, "block", web.blocked.address)

    # Only a worker that stops cleanly writes tables this small to disk. `crawl` starts it again.
    [worker] = [child for child in psutil.Process(crawl.popen.pid).children() if child.cmdline()[-1] == "worker"]
    assert worker.environ()["PYTHONPATH"] == str(release.folder), "the worker does not run the release's code"
    worker.terminate()
    deployment.wait_until(lambda: "Stopping" in deployment.worker_log(), crawl)
    web.restarted.set()

    halfway = {web.flaky / "missing", *(web.shop.origin + target for target in ["/", *BEFORE_KILL])}
    deployment.wait_until(lambda: {found["url"] for found in deployment.exported()} == halfway, crawl, export)
    children = psutil.Process(crawl.popen.pid).children()
    crawl.kill()
    export.kill()
    until(lambda: all(map(has_ended, children)), "the crawl's children to die with it")
    web.killed.set()
    assert any(deployment.state.rglob("*.sst")), "the release left no tables"


def finish_crawl(deployment):
    """Runs the release's commands again until the budget is spent. Returns the topics' pages and unfetched URLs."""
    crawl = deployment.start_crawl(TODAY, "--request-log", "requests.jsonl")
    assert crawl.wait() == 0, crawl.log + deployment.worker_log()

    # Where Kafka's data is in the state folder, the export starts the broker, and the other commands use it.
    export = deployment.start_export(TODAY)
    deployment.wait_until(lambda: len({found["id"] for found in deployment.exported()}) >= MAX_PAGES, export)
    pages = deployment.topic("pages")
    unfetched = deployment.topic("unfetched")
    [job] = json.loads(deployment.run(TODAY, "status", "--json"))
    assert (job["state"], job["pending"], job["pages"], job["unfetched"]) == ("finished", 0, len(pages), len(unfetched))
    assert export.terminate() == 0, export.log
    return pages, unfetched


def ids(records):
    return sorted(record["id"] for record in records)


@pytest.mark.parametrize("source", ["the state folder", pytest.param("Kafka alone", marks=pytest.mark.slow)])
def test_a_crawl_that_a_release_began_is_finished(release, source, request, site, tmp_path):
    web = Web(site)
    settings = {}  # with no --brokers, Kafka's own data is in the state folder too
    if source == "Kafka alone":
        settings = {"brokers": request.getfixturevalue("broker").address, "prefix": new_name("upgrade")}

    with contextlib.ExitStack() as stack:
        deployment = Deployment(tmp_path, web, stack, **settings)
        crawl_halfway(release, deployment, web)
        exported_by_release = deployment.exported()
        asked_by_release = len(web.shop.log)
        if source == "Kafka alone":
            shutil.rmtree(deployment.state)
        pages, unfetched = finish_crawl(deployment)
    requests = web.shop.log[asked_by_release:]

    # The tables were opened as they were.
    assert "Rebuilding" not in deployment.worker_log() and "Traceback" not in deployment.worker_log()

    # The budget is exact. Every URL has one first visit, and the release's pages are unchanged.
    assert len(pages) == len(set(ids(pages))) == MAX_PAGES
    first_visits = sorted((found["url"], found["status"]) for found in pages if found["changed"] is None)
    expected = [(web.shop.origin + target, 200) for target in ["/", *ITEMS]]
    assert first_visits == sorted([*expected, (web.flaky / "failing", 200), (web.flaky / "missing", 404)])
    by_id = {found["id"]: found for found in pages}
    assert all(by_id[found["id"]].items() >= found.items() for found in exported_by_release)

    # The block holds, and so does the stored robots.txt.
    assert Counter((record["url"], record["reason"]) for record in unfetched) == {
        (web.blocked / "", "blocked"): 1,
        (web.shop / "private", "robots_disallowed"): 1,
    }
    assert not web.blocked.log and web.shop.targets.count("/robots.txt") == 1

    # The site's cookie and the job's login are still sent.
    credentials = {(each.headers.get("cookie"), each.headers.get("authorization")) for each in requests}
    assert credentials == {("session=first-visit", f"Bearer {TOKEN}")}

    # Each page that the release fetched is revisited, always with the validators that it stored.
    for target in ["/", *BEFORE_KILL]:
        sent = [each.headers for each in requests if each.target == target]
        validators = {(headers.get("if-none-match"), headers.get("if-modified-since")) for headers in sent}
        assert validators == {(f'"{target}"', LAST_MODIFIED)}, target

    # The retry goes on counting from the release's attempts.
    attempts = [line["attempt"] for line in deployment.records("requests.jsonl") if line["url"].endswith("/failing")]
    assert attempts[0] > 1

    # The export went on from its bookmark, and the crawl's own file is whole.
    assert ids(deployment.exported()) == ids(deployment.records("pages.jsonl")) == ids(pages)
