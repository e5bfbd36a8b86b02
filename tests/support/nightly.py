"""Runs `crawl --track` on one site again and again, as a user's nightly script does."""

import json

from tests.support.commands import Commands
from tests.support.jobs import new_name
from tests.support.processes import CRAWLSTREAM, Process


class Nightly:
    """The job `docs`, with a prefix and a state folder of its own. Outputs are named relative to `folder`."""

    def __init__(self, broker, folder, web):
        self.folder = folder
        self.web = web
        self.settings = {"brokers": broker.address, "prefix": new_name("night"), "state": folder / "state"}
        self.command = Commands(**self.settings)

    def start(self, *flags):
        fixed = "--job", "docs", "--track", "--delay", "0", "--http", "127.0.0.1:0", "--partitions", "2"
        command = [*CRAWLSTREAM, "crawl", self.web / "", *fixed, "--chunk-size", "200", *flags]
        return Process(command, self.folder / "crawl.log", **self.settings)

    def crawl(self, *flags, status=0):
        """Returns what it said."""
        with self.start(*flags) as run:
            assert run.wait() == status and "Traceback" not in run.log, run.log
        return run.log

    def records(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def changes(self, name="changes.jsonl"):
        """Each as the article's name and what happened to it."""
        return sorted((change["url"].rpartition("/")[2], change["change"]) for change in self.records(name))

    def export(self, topic, *flags):
        self.command("export", "--job", "docs", "--topic", topic, "-o", self.folder / "export.jsonl", *flags)
        return self.records("export.jsonl")

    def chunks(self):
        """The URL and text of each chunk of the present documents."""
        return sorted((each["url"], chunk["text"]) for each in self.export("documents") for chunk in each["chunks"])
