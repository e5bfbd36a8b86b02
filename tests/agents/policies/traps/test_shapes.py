"""The shape that a link has on a page."""

import pytest

from crawlstream.agents.policies.traps.shapes import shape_of

SITE = "http://a.test"


@pytest.mark.parametrize(
    ("parent", "link", "pattern", "is_view"),
    [
        ("/wiki/Old_oak", "/w?title=Old_oak&action=edit", "/w?title=*&action=edit", True),
        ("/wiki/Old_oak", "/w?title=Login&returnto=Old+oak", "/w?title=Login&returnto=*", True),
        ("/wiki/Caf%C3%A9", "/w?title=Talk:Caf%C3%A9&oldid=17", "/w?title=Talk:*&oldid=#", True),
        ("/wiki/Oak", "/wiki/Links/Oak", "/wiki/Links/*", True),
        ("/d.php?id=oak", "/d.php?do=print&id=oak", "/d.php?do=print&id=*", True),
        ("/topic?f=2&t=51", "/post?mode=reply&f=2&t=51", "/post?mode=reply&f=*&t=*", True),
        ("/news/oak.html", "/login?next=%2Fnews%2Foak.html", "/login?next=/news/*.html", True),
        ("/pub/a/b/", "/pub/a/b/?C=M;O=A", "/pub/*?C=#&O=#", True),
        ("/feed", "/w?title=Oak&diff=2&oldid=1", "/w?title=*&diff=#&oldid=#", False),
        ("/", "/index.php?view=article&id=3", "/index.php?view=article&id=#", False),
    ],
)
def test_links_with_a_shape(parent, link, pattern, is_view):
    shape = shape_of(SITE + link, SITE + parent)
    assert (shape.pattern, bool(shape.subject)) == (pattern, is_view)


@pytest.mark.parametrize(
    ("parent", "link"),
    [
        ("/", "/item/17"),
        ("/", "/?p=17"),
        ("/list", "/item?id=17"),
        ("/item?id=1", "/item?id=17"),
        ("/wiki/Oak", "/wiki/Oakland"),
        ("/list/page/17", "/item?id=17"),
        ("/hats/", "/hats/17"),
        ("/hats/", "/hats/?page=2"),
        ("/hats/", "/hats/page/2/"),
    ],
)
def test_links_with_none(parent, link):
    assert shape_of(SITE + link, SITE + parent) is None
