"""`[login]` on real applications. Each is crawled with a wrong password, and then loses its session in mid-crawl."""

import json
from typing import NamedTuple

import pytest

from crawlstream.agents.policies.actions import action_in_url
from tests.integrations import apps
from tests.support.jobs import new_name
from tests.support.processes import CRAWLSTREAM, Process, until


class Case(NamedTuple):
    start: object
    seed: str
    login: str
    user: str
    password: str
    flags: tuple = ()


def private(start):
    return lambda folder: start(folder, private=True)


# --max-depth keeps each crawl to a few hundred pages. Every page of Django's admin says `nofollow`.
CASES = {
    "dokuwiki": Case(private(apps.dokuwiki), "/doku.php", "/doku.php?do=login", "u", "p", ("--max-depth", 2)),
    "mediawiki": Case(
        private(apps.mediawiki),
        "/index.php/Main_Page",
        "/index.php?title=Special:UserLogin",
        "wpName",
        "wpPassword",
        ("--max-depth", 2),
    ),
    "wordpress": Case(apps.wordpress, "/wp-admin/edit.php", "/wp-login.php", "log", "pwd", ("--max-depth", 2)),
    "django": Case(
        apps.django_admin, "/admin/", "/admin/login/", "username", "password", ("--ignore-nofollow", "--max-depth", 2)
    ),
}


def lines_of(path):
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in whole_lines]


@pytest.mark.parametrize("name", CASES)
def test_the_private_pages_arrive_and_nothing_changes(name, broker, tmp_path):
    case = CASES[name]
    (tmp_path / "app").mkdir()
    request_log = tmp_path / "requests.jsonl"
    settings = {"brokers": broker.address, "prefix": new_name("login"), "state": tmp_path / "state"}

    def sent(kind):
        return [line["url"] for line in lines_of(request_log) if (line["event"], line["kind"]) == ("sent", kind)]

    with case.start(tmp_path / "app") as app:
        fields = f'{{ {case.user} = "{apps.USER}", {case.password} = "secret:pw" }}'
        (tmp_path / "job.toml").write_text(f'[login]\nurl = "{app.url}{case.login}"\nfields = {fields}')
        command = [*CRAWLSTREAM, "crawl", app.url + case.seed, "--config", "job.toml", "-o", "pages.jsonl", *case.flags]
        command += ["--delay", 0, "--no-adaptive", "--workers", 2, "--partitions", 2, "--request-log", request_log]
        command += ["--http", "127.0.0.1:0"]
        before = app.content()

        with Process(command, tmp_path / "crawl.log", secret_pw="a wrong password", **settings) as crawl:
            assert crawl.wait(200) == 1 and "was refused: the site says" in crawl.log, crawl.log
        assert not sent("page")
        request_log.unlink()

        with Process(command, tmp_path / "crawl.log", secret_pw=apps.PASSWORD, **settings) as crawl:
            until(lambda: len(sent("page")) >= 12, lambda: crawl.log, 200)
            app.end_sessions()
            assert crawl.wait(500) == 0, crawl.log
        after = app.content()

    pages = lines_of(tmp_path / "pages.jsonl")
    print(crawl.log, f"{name}: {len(sent('page'))} requests for pages, and {len(sent('login'))} for logins and checks")
    bodies = "".join(page["body"] or "" for page in pages)
    assert [topic for topic in apps.TOPICS if topic not in bodies] == []
    assert {page["url"] for page in pages if page["obstacle"] == "login"} <= {app.url + case.login}
    assert not [page["url"] for page in pages if "login" in (page["redirect_to"] or "").lower()]
    assert app.server.log.count("POST /") == 3  # the wrong password, the login, and its renewal
    assert [url for url in sent("page") if action_in_url(url)] == []
    assert apps.PASSWORD not in bodies + crawl.log + request_log.read_text()
    assert after == before
