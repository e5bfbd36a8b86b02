"""A crawl over HTTP/2 of a real nginx, all of which is behind basic auth."""

from itertools import pairwise

from tests.support.nginx import Nginx
from tests.support.sites import new_address

DELAY = 0.2
FILES = {
    "robots.txt": "User-agent: *\nDisallow: /private\n",
    "index.html": "".join(f'<a href="/{name}.html">link</a>' for name in ("a", "b", "c", "private")),
    **{f"{name}.html": f"<title>Page {name}</title>" for name in ("a", "b", "c", "private")},
}


def test_a_site_behind_a_login_is_crawled_politely_on_one_connection(pipeline, tmp_path):
    with Nginx(tmp_path, FILES, address=new_address(), login="shopper:correct horse") as server:
        result = pipeline.crawl(server / "", http2=True, basic_auth="secret:login", verify_tls=False, delay=DELAY)
        log = server.log(5)
        stranger = pipeline.crawl(server / "a.html", http2=True, verify_tls=False)
    titles = {page["url"]: page["title"] for page in result.pages if page["status"] == 200}
    assert titles == {server / "": None} | {server / f"{name}.html": f"Page {name}" for name in "abc"}
    assert [(each["url"], each["reason"]) for each in result.unfetched] == [
        (server / "private.html", "robots_disallowed")
    ]
    assert [entry.target for entry in log[:2]] == ["/robots.txt", "/"]
    assert [(entry.protocol, entry.status, entry.user) for entry in log] == [("HTTP/2.0", 200, "shopper")] * 5
    assert len({entry.connection for entry in log}) == 1
    assert min(later.at - earlier.at for earlier, later in pairwise(log)) >= DELAY * 0.9
    assert [page["status"] for page in stranger.pages] == [401]
