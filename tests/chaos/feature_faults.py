"""Scenarios in which workers die while rules, plugins, a login or the browser are at work."""

import shutil
import signal

from tests.chaos.world import JOB

_STEPS = ["before_commit", "inside_transaction", "before_rocksdb", "between_tables"]
_PLUGIN = """
def filter_url(candidate):
    return True

async def fetch(request, send):
    request.headers["X-Plugin"] = "1"
    return await send(request)

def process_page(page):
    page.fields["passes"] = page.fields.get("passes", 0) + 1
"""


def rules_and_plugins_outlive_workers(world):
    (plugin := world.folder / "everything.py").write_text(_PLUGIN)
    world.begin(extract="title=title", bearer_auth="secret:key", user_agents=["a/1", "b/1"])
    _kill_twice(world, plugins=plugin, secret_key="a-long-key")

    def faults(page):
        wanted = {"title": "A page", "passes": 1} if page["status"] == 200 else {"passes": 1}
        return page["fields"] != wanted and f"has the fields {page['fields']}"

    world.side_jobs.append(_EachPage(faults))
    assert all(request.headers["x-plugin"] for request in world.web.log)


def rendering_outlives_workers(world):
    world.begin(render="always")
    world.uncommitted_seconds += 30  # a page stays open while it waits for a tab
    _kill_twice(world)
    world.side_jobs.append(
        _EachPage(lambda page: page["status"] == 200 and "x-crawlstream-rendered" not in page["headers"] and "is raw")
    )


def _kill_twice(world, **settings):
    worker = world.start("a", world.dice.choice(_STEPS), instance_id="a", **settings)
    world.crawl_on(30)
    assert world.spring(worker) == -signal.SIGKILL
    worker = world.start("a", instance_id="a", **settings)
    world.crawl_on(30)
    world.kill(worker)
    shutil.rmtree(world.folder / "a")
    world.start("a", instance_id="a", **settings)


class _EachPage:
    name = JOB

    def __init__(self, fault_of):
        self._fault_of = fault_of

    def violations(self, result):
        return [f"{page['url']} {fault}" for page in result.pages if (fault := self._fault_of(page))]
