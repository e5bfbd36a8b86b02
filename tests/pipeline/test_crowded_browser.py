import threading

from tests.support.commands import commands_for
from tests.support.sites import Reply, page


def test_pages_stay_queued_while_the_browser_is_behind_and_other_jobs_go_on(pipeline, site):
    stuck, command = threading.Event(), commands_for(pipeline)
    shell = Reply("<script src=/app.js></script>")
    shop = site(lambda request: Reply(after=stuck) if request.target == "/app.js" else shell)
    options = {"render": "always", "render_timeout": 100, "concurrency": 100, "delay": 0.02, "adaptive": False}
    job = pipeline.start(*(shop / number for number in range(80)), **options)
    try:
        pipeline.wait_until(lambda: command.json("explain", shop / 79, "--job", job)["reason"] == "browser")
        assert len(pipeline.crawl(site({"/": page()}) / "").pages) == 1
        assert 32 <= sum(target[1:].isdigit() for target in shop.targets) < 80
        command("cancel", job)
    finally:
        stuck.set()
    result = pipeline.result(job)
    assert len({each["url"] for each in result.pages + result.unfetched}) == 80 == len(result.pages + result.unfetched)
