"""A login as the commands show it."""

import json

import pytest

from crawlstream.schemas.errors import CrawlstreamError, InputError
from tests.support.commands import Commands
from tests.support.jobs import new_name
from tests.support.members import PASSWORD, Members
from tests.support.processes import run


def job_file(folder, web):
    path = folder / "job.toml"
    path.write_text(f'delay = 0\n[login]\nurl = "{web / "login"}"\nfields = {{ user = "ada", password = "secret:pw" }}')
    return path


def test_try_logs_in_or_says_why_it_cannot(site, tmp_path, monkeypatch):
    members = Members()
    web = site(members)
    flags = "--config", job_file(tmp_path, web)
    with pytest.raises(InputError, match="The secret pw is not set"):
        Commands()("try", web / "page/1", *flags)
    monkeypatch.setenv("CRAWLSTREAM_SECRET_PW", PASSWORD)
    with pytest.raises(InputError, match=r"\[login\] holds for .* but the seed is on 127.70.9.9"):
        Commands()("try", "http://127.70.9.9/", *flags)
    assert "for members" in json.loads(Commands()("try", web / "page/1", *flags).stdout)["text"]
    members.password = "another"
    with pytest.raises(CrawlstreamError, match="was refused: the site says"):
        Commands()("try", web / "page/1", *flags)
    assert len(members.posts) == 2


def test_a_login_passes_the_address_guard(site, tmp_path, monkeypatch):
    monkeypatch.setenv("CRAWLSTREAM_SECRET_PW", PASSWORD)
    other = site()
    members = Members()
    members.landing = other / "welcome"
    web = site(members)
    with pytest.raises(CrawlstreamError, match="private_address"):
        Commands()("try", web / "", "--config", job_file(tmp_path, web))
    assert not other.accepted


@pytest.mark.slow
def test_a_refusal_ends_crawl_and_the_same_command_goes_on_once_the_password_is_mended(broker, site, tmp_path):
    members = Members()
    web = site(members)
    settings = {"brokers": broker.address, "prefix": new_name("login"), "state": tmp_path / "state"}
    flags = "--job", "j", "--config", job_file(tmp_path, web), "--partitions", 1, "--http", "127.0.0.1:0"

    def crawl(password):
        return run("crawl", web / "", *flags, "--request-log", "log", cwd=tmp_path, secret_pw=password, **settings)

    refused = crawl("not sesame")
    assert refused.returncode == 1 and "Error: The job j is paused. The login at" in refused.stderr, refused.stderr
    status = Commands(**settings)
    assert "was refused" in status("status", "j").stdout
    assert crawl("not sesame").returncode == 1 and len(members.posts) == 1

    mended = crawl(PASSWORD)
    assert mended.returncode == 0 and "11 pages" in mended.stderr, mended.stderr
    log = (tmp_path / "log").read_text()
    assert '"kind":"login"' in log and "sesame" not in log + refused.stderr + mended.stderr
