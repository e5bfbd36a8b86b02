"""The trap rules on real applications: every real page arrives, in few requests. docs/traps.md has the figures."""

import asyncio
import os
import re
import subprocess
from ipaddress import ip_network

import pytest

from crawlstream.agents.setup import new_fetcher
from crawlstream.agents.standalone import StandaloneWorker
from crawlstream.schemas.options import JobOptions, check_options
from crawlstream.schemas.settings import Settings
from tests.integrations import apps

MAINTENANCE = "/usr/share/mediawiki/maintenance"


def crawl(seed, folder, **options):
    """The pages of a crawl by a worker in this process, with the real fetcher."""

    async def run():
        settings = Settings(allow_networks=(ip_network("127.71.1.0/24"),))
        fetcher = new_fetcher(settings, None)
        worker = StandaloneWorker(settings, folder, fetcher, None)
        catalog = worker.jobs.catalog
        checked = check_options({"delay": 0, "adaptive": False} | options)
        catalog.define(catalog.new_spec("traps", JobOptions(**checked)))
        names = worker.topics.names
        await worker.start()
        try:
            worker.submit("traps", seed)
            await worker.wait_until(lambda: any(each["event"] == "finished" for each in worker.records(names.events)))
        finally:
            worker.stop()
            await fetcher.aclose()
        return worker.records(names.pages), worker.records(names.unfetched)

    folder.mkdir()
    pages, unfetched = asyncio.run(run())
    print(f"{len(pages):,} pages fetched, {sum(each['reason'] == 'trap' for each in unfetched):,} URLs cut")
    assert not [each for each in unfetched if each["reason"] == "over_budget"], "it did not end by itself"
    return pages


def topics(pages, spelling):
    """The numbers of the topics whose own page arrived, with its last revision."""
    found = ((re.search(spelling, page["url"]), page["body"] or "") for page in pages)
    return {int(url[1]) for url, body in found if url and f"Revision 3 of topic {url[1]}." in body}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


def add_topics(folder, last):
    """Imports further topics into MediaWiki. Topic N links to 2N and 2N + 1, and the main page to the first 41."""

    def page(number):
        links = " ".join(f"[[Topic {other}]]" for other in (2 * number, 2 * number + 1) if other <= last)
        text = f"<text>Revision 3 of topic {number}. {links}</text>"
        revision = f"<timestamp>2020-01-01T00:00:00Z</timestamp><contributor><ip>127.0.0.1</ip></contributor>{text}"
        return f"<page><title>Topic {number}</title><ns>0</ns><revision>{revision}</revision></page>"

    def run(script, argument, text):
        environment = os.environ | {"MW_CONFIG_FILE": str(folder / "LocalSettings.php")}
        command = ["php", f"{MAINTENANCE}/{script}", argument]
        subprocess.run(command, input=text, text=True, env=environment, check=True, capture_output=True)

    pages = "".join(map(page, range(21, last + 1)))
    dump = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11">{pages}</mediawiki>'
    run("importDump.php", "--no-updates", dump)
    run("edit.php", "Main Page", "\n".join(f"* [[Topic {number}]]" for number in range(1, 42)))


def test_mediawiki(folder, tmp_path):
    with apps.served("mediawiki", folder, "127.71.1.1") as app:
        small = crawl(app.url, tmp_path / "small")
        add_topics(folder, 500)
        large = crawl(app.url, tmp_path / "large")
    assert topics(small, r"/Topic_(\d+)$") == set(range(1, 21))
    assert len(small) <= 125
    assert topics(large, r"/Topic_(\d+)$") == set(range(1, 501))
    assert len(large) < 1000


def test_dokuwiki(folder, tmp_path):
    with apps.served("dokuwiki", folder, "127.71.1.2") as app:
        pages = crawl(app.url, tmp_path / "state")
    assert topics(pages, r"\?id=topic_(\d+)$") == set(range(1, 21))
    assert len(pages) <= 75


@pytest.mark.parametrize("name", ["cgit", "gitweb"])
def test_a_repository_browser_ends(name, folder, tmp_path):
    with apps.served(name, folder, "127.71.1.3") as app:
        pages = crawl(app.url, tmp_path / "state", ignore_nofollow=True, max_pages=3000)
    files = {page["body"] for page in pages if page["content_type"] == "text/plain"}
    assert {f"Topic {number}\n\n{text}\n" for number, text in enumerate(apps.TOPICS, 1)} <= files
    bodies = "".join(page["body"] or "" for page in pages).replace("&nbsp;", " ")
    assert len(set(re.findall(r"Revision \d of topic \d+\.", bodies))) == 60
