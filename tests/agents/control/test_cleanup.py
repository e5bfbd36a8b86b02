from tests.support.sites import Reply, page

A = "http://a.test/"


def rows_of(sim, job_id):
    return {table: [key for key in sim.rows(table) if job_id in key] for table in ("seen", "frontier", "hosts")}


def test_a_cancel_gives_every_waiting_url_its_answer_at_once(sim):
    sim.web.routes = {A: page("retried", "queued"), A + "retried": Reply("", 429, {"Retry-After": "3000"})}
    sim.start(A, concurrency=1, revisit=5000)
    sim.run_for(0.1)
    sim.order("cancelled")
    assert sim.finish().reasons == [(A + "queued", "cancelled"), (A + "retried", "cancelled")]
    sim.run_for(1)
    assert sim.loop.time() < 2 and sim.totals().scheduled == 0


def test_a_deleted_job_leaves_only_its_totals_and_the_marks_that_it_is_gone(sim):
    sim.web.routes = {A: page(*range(600), headers={"Content-Type": "text/html", "Set-Cookie": "s=1"})}
    sim.start(A, delay=10, max_pages=100, revisit=1000, headers="X-A: 1")
    sim.run_until(lambda: sim.result().pages)
    job_id = sim.catalog.current["job"].id
    assert all(rows_of(sim, job_id).values())
    sim.order("deleted")
    sim.run_for(5)
    left = rows_of(sim, job_id)
    assert (left["seen"], left["frontier"], sorted(key[:1] for key in left["hosts"])) == ([], [], [b"t", b"x", b"x"])


def test_forgotten_urls_are_freed(sim):
    sim.web.routes = {A: page(*range(20))}
    sim.crawl(A, forget_after=100)
    job_id = sim.catalog.current["job"].id
    assert len(rows_of(sim, job_id)["seen"]) > 21
    sim.run_for(250)
    assert [key[8:9] for key in rows_of(sim, job_id)["seen"]] == [b"a"]  # its seed's scope
