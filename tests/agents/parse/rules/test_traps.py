"""Lists that rules follow, under the real trap rules."""

import re
from hashlib import sha256

import pytest
from msgspec.structs import replace

from crawlstream.agents.stages.traps import Traps
from crawlstream.schemas.messages import Task
from crawlstream.schemas.rules import read_rules
from tests.agents.parse.rules.helpers import apply, reader_of
from tests.agents.policies.traps.conftest import table  # noqa: F401
from tests.agents.policies.traps.simulator import DOMAIN, ORIGIN, new_job

PAGES = 1200
ITEMS = {"items": {"css": "li", "many": True}}


def cursor(number, length=1):
    return f"{sha256(b'%d' % number).hexdigest()[:24] * length}x{number}"


def api(url_of):
    return lambda n, more: {"data": [{"id": n}] * more, "took": n, "next": url_of(n + 1)}


def listing(url_of, links=1):
    return lambda n, more: (
        f"<h1>Page {n}</h1>{f'<li>Item {n}' * more}"
        + "".join(
            f"<a href='{url_of(n + 1).replace('?', f'?view={view}&' if view else '?')}'></a>" for view in range(links)
        )
    )


LISTS = {
    "page numbers": (api("/api?limit=5&page={}".format), {}),
    "cursors": (api(lambda n: f"/api?after={cursor(n)}"), {}),
    "long cursors": (api(lambda n: f"/api?after={cursor(n, 10)}"), {}),
    "timestamps": (api(lambda n: f"/api?since={1700000000 + n * 86400}&n={n}"), {}),
    "html": (listing("/list/page/{}".format), ITEMS),
    "html cursors": (listing(lambda n: f"/list?after={cursor(n)}", links=2), ITEMS),
    "one item a page": (
        lambda n, more: f"<li>{(n * 7919) if more else n}<a href='/list?page={n + 1}'>",
        {"price": "li"},
    ),
}


def walk(table, name, last):  # noqa: F811
    """How many pages are fetched of a list that is empty after `last`, and always offers one more."""
    (answer, fields), job, traps = LISTS[name], new_job(), Traps(table)
    rules = reader_of((), read_rules([{"follow": ["a", {"jmespath": "next"}], "fields": fields}]))
    task = Task(job.id, ORIGIN + "/?0")
    for count in range(PAGES):
        if traps.cause(job, DOMAIN, task):
            return count
        number = int(re.search(r"\d+$", task.url)[0])
        document = apply(rules, answer(number, number <= last), url=task.url)
        task = replace(task, link_context=traps.learn(job, DOMAIN, task, document, False))
        task = task.child(document.follow[0], task.depth + 1)
    return PAGES


@pytest.mark.parametrize("name", LISTS)
def test_a_list_that_differs_only_in_numbers_is_not_cut(table, name):  # noqa: F811
    assert walk(table, name, PAGES) == PAGES


@pytest.mark.parametrize("name", ["page numbers", "html", "one item a page"])
def test_empty_pages_without_end_are_cut(table, name):  # noqa: F811
    assert 20 < walk(table, name, 20) < PAGES
