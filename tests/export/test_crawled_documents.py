"""A real crawl to a folder of documents, and exports of it."""

import pytest

from crawlstream.schemas.errors import InputError
from tests.support.commands import Commands
from tests.support.jobs import new_name
from tests.support.processes import CRAWLSTREAM, Process
from tests.support.sites import page, redirect, text

GUIDE = "<title>Guide</title><main><h1>Mooring</h1><p>Tie the boat to the pier.</p></main>"


def files_in(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_crawl_and_its_export_give_the_same_files(tmp_path, site, broker):
    web = site({"/": page("/old", "/missing"), "/old": redirect("/guide"), "/guide": text(GUIDE, "text/html")})
    settings = {"brokers": broker.address, "prefix": new_name("x"), "state": tmp_path / "state"}
    flags = "--job", "j", "--delay", "0", "--http", "127.0.0.1:0", "--partitions", "1"
    with Process(
        [*CRAWLSTREAM, "crawl", web / "", "-o", f"{tmp_path}/a/", *flags], tmp_path / "log", **settings
    ) as run:
        assert run.wait() == 0, run.log
    assert "1 redirected" in run.log and "1 with an error status" in run.log
    command = Commands(**settings)
    assert "1 redirected" in command("export", "--job", "j", "-o", f"{tmp_path}/b/").stderr
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")

    command("submit", web / "", "--job", "plain")
    with pytest.raises(InputError, match="plain does not keep Markdown"):
        command("export", "--job", "plain", "-o", f"{tmp_path}/c/")
    assert not (tmp_path / "c").exists()

    [guide] = (tmp_path / "a").glob("*/guide.md")
    assert guide.read_text().endswith("---\n\n# Mooring\n\nTie the boat to the pier.\n")
    assert "2 documents from 4 pages" in run.log


def test_what_cannot_give_documents_is_refused_before_any_work(tmp_path):
    command = Commands(state=tmp_path / "state")
    with pytest.raises(InputError, match="Add markdown to --keep"):
        command("crawl", "http://127.0.0.1:1/", "--keep", "text", "-o", f"{tmp_path}/docs/")
    with pytest.raises(InputError, match="rolling files"):
        command("export", "--follow", "-o", f"{tmp_path}/docs/")
    assert list(tmp_path.iterdir()) == []
