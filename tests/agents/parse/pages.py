"""Reads a page the way the tests of this folder need it."""

from hypothesis import settings
from hypothesis import strategies as st

from tests.support.documents import read_document

SITE = "http://a.example"
URL = SITE + "/dir/page?x=1"
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def read(body, content_type="text/html", *, url=URL, cut=False, **headers):
    """With all outputs. It also checks that reading for links alone, which marks no line breaks, finds the same."""
    body = body.encode() if isinstance(body, str) else body
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if content_type is not None:
        headers["content-type"] = content_type
    full, lean = (
        read_document(url, headers, body, token="crawlstream", want_text=wanted, want_link_text=wanted, cut=cut)
        for wanted in (True, False)
    )
    assert summary(lean) == summary(full)
    assert (lean.text, lean.links) == (None, [])
    assert full.errors == [] or full.content_type == "application/pdf"
    return full


def summary(page):
    return page.content_type, page.encoding, page.title, page.canonical, page.robots, page.follow, page.errors


def followed(body, *arguments, **headers):
    return [url.removeprefix(SITE) for url in read(body, *arguments, **headers).follow]


def soup(pieces, most=12):
    """Texts made of these pieces."""
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)
