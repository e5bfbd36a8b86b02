"""Rendering beside the scheduler: its queue, orders, revisits and pauses."""

import threading

from tests.support.commands import commands_for
from tests.support.sites import Reply, page


def test_pages_stay_queued_while_the_browser_is_behind_and_other_jobs_go_on(pipeline, site):
    stuck, command = threading.Event(), commands_for(pipeline)
    shell = Reply("<script src=/app.js></script>")
    shop = site(lambda request: Reply(after=stuck) if request.target == "/app.js" else shell)
    options = {"render": "always", "render_timeout": 1000, "concurrency": 100, "delay": 0.02, "adaptive": False}
    job = pipeline.start(*(shop / number for number in range(80)), **options)
    try:
        pipeline.wait_until(lambda: command.json("explain", shop / 79, "--job", job)["reason"] == "browser")
        assert len(pipeline.crawl(site({"/": page()}) / "").pages) == 1
        assert 32 <= sum(target[1:].isdigit() for target in shop.targets) < 80
        command("cancel", job)
        result = pipeline.result(job)  # although every tab is still stuck
    finally:
        stuck.set()
    assert (result.pages, sorted(result.reasons)) == ([], sorted((shop / number, "cancelled") for number in range(80)))


def test_only_rendered_pages_are_revisited_without_conditions(pipeline, site):
    tagged = {"Content-Type": "text/html", "ETag": '"1"'}
    shell = Reply("<div id=root></div><script>root.innerHTML = '<a href=/plain>on</a>'</script>", headers=tagged)
    shop = site({"/": shell, "/plain": page(headers=tagged)})
    job = pipeline.start(shop / "", render="auto", revisit=0.2)
    pipeline.wait_until(lambda: min(map(shop.targets.count, ("/", "/plain"))) >= 2)
    commands_for(pipeline)("cancel", job)
    assert {request.target for request in shop.log if "if-none-match" in request.headers} == {"/plain"}


def test_a_site_that_turns_away_its_pages_requests_gets_its_pause(pipeline, site):
    asking = Reply("<script>fetch('/api')</script><a href=/next></a>")
    shop = site({"/": asking, "/api": Reply("", 429, {"Retry-After": "100"})})
    job, command = pipeline.start(shop / "", render="always"), commands_for(pipeline)
    pipeline.wait_until(lambda: command.json("explain", shop / "next", "--job", job)["reason"] == "retry_after")
    command("cancel", job)
    assert "/next" not in shop.targets
