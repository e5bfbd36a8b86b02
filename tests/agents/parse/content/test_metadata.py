import json

import pytest

from crawlstream.agents.parse.content.metadata import Metadata, read_metadata
from crawlstream.agents.parse.dom import parse_html

TITLE = "<h1>Harbour dues</h1>"


def read(html, url="http://news.test/dues"):
    tree = parse_html(html)
    before = tree.html
    metadata = read_metadata(tree, url)
    assert tree.html == before
    return metadata


def meta(name, content):
    return f'<meta name="{name}" content="{content}">'


def article(*others, **properties):
    graph = [{"@type": "NewsArticle", **properties}, *others]
    return f'<script type="application/ld+json">{json.dumps({"@graph": graph})}</script>'


@pytest.mark.parametrize(
    ("html", "date"),
    [
        (article(datePublished="2024-03-05T10:00:00.5+0100", dateModified="2024-04-01"), "2024-03-05T10:00:00+01:00"),
        (meta("article:published_time", "2024-03-05T10:00:00Z"), "2024-03-05T10:00:00+00:00"),
        (meta("article:published_time", "2024-03-05T10:00:00"), "2024-03-05"),
        (meta("citation_date", "2024/3/5"), "2024-03-05"),
        ('<meta itemprop=datePublished content="Tue, 05 Mar 2024 10:00:00 GMT">', "2024-03-05"),
        (TITLE + "<p>Updated <b>April 1, 2024</b><p>Posted on March 5th, 2024", "2024-03-05"),
        ("<title>Why harbour dues rose | News</title><p>5 March 2024<h2>Why the harbour dues rose</h2>", "2024-03-05"),
        ("<title>Why harbour dues rose | News</title><p>5 March 2024<h2>News</h2>", None),
        (meta("og:url", "http://news.test/2024/03/05/dues"), "2024-03-05"),
        (TITLE + "<p>05.03.2024", "2024-03-05"),
        ("<time datetime=2024-03-05>Tuesday</time>", "2024-03-05"),
        ("<div><a rel=author>Ann Lee</a><p>5 March 2024</div>", "2024-03-05"),
        (article(datePublished="2024-03"), None),
        (article(datePublished="2999-03-05"), None),
        (article(datePublished="1970-01-01T00:00:00Z"), None),
        (article(datePublished="2024-02-31"), None),
        (article(dateModified="2024-03-05") + meta("article:modified_time", "2024-03-05"), None),
        (TITLE + "<p>Last updated: <time datetime=2024-03-05>March 5, 2024</time>", None),
        (TITLE + "<p><b>Last updated</b> on <i>March 5, 2024</i>", None),
        (TITLE + "<p>03/04/2024", None),
        (TITLE + "<p>The council met to talk about the dues on March 5, 2024 and agreed.", None),
        (TITLE + "<div class=related-posts><time class=published>March 5, 2024</time></div>", None),
        (TITLE + "<article><time>March 5, 2024</time></article><article><time>March 6, 2024</time></article>", None),
    ],
)
def test_date(html, date):
    assert read(html).published_at == date


def test_a_day_in_the_url():
    assert read(TITLE, "http://news.test/2024/03/05/dues").published_at == "2024-03-05"
    assert read(TITLE, "http://news.test/2024/03/dues").published_at is None


@pytest.mark.parametrize(
    ("html", "author"),
    [
        (article(author=[{"name": "Ann Lee"}, "Bo O&#39;Neil"]), "Ann Lee, Bo O'Neil"),
        (article({"@id": "#a", "@type": "Person", "name": "Ann Lee"}, author={"@id": "#a"}), "Ann Lee"),
        (article(author={"givenName": "Ann", "familyName": "Lee"}), "Ann Lee"),
        (article(author="Ann Lee", publisher={"@type": "Person", "name": "Ann Lee"}), "Ann Lee"),
        (meta("author", "By Ann Lee | News"), "Ann Lee"),
        (meta("author", "Byron Lee"), "Byron Lee"),
        (meta("author", "Von Miller"), "Von Miller"),
        (TITLE + "<p>By <a>Ann Lee</a> and <a>Bo Dahl</a> on March 5, 2024", "Ann Lee, Bo Dahl"),
        ("<p class=byline>Von Ann Lee, 5. März 2024", "Ann Lee"),
        (meta("og:site_name", "Harbour News") + meta("author", "HarbourNews"), None),
        (meta("article:author", "https://social.test/ann"), None),
        (meta("author", "admin"), None),
        (meta("og:type", "product") + TITLE + "<p>By Wrenfield", None),
        ("<p class=byline>By</p>", None),
        ("<p class=byline>February 8, 2022</p>", None),
        (TITLE + "<p>By the time it opened, it was late.", None),
        (TITLE + "<div id=comments><b class=author>Ann Lee</b></div>", None),
    ],
)
def test_author(html, author):
    assert read(html).author == author


def test_description():
    assert read(meta("description", " ") + meta("og:description", "Dues\n&lt;b&gt;rise")).description == "Dues rise"


def test_values_are_bounded():
    metadata = read(article(description="word " * 9000, author=[f"Ann Lee{'e' * count}" for count in range(900)]))
    assert 900 < len(metadata.description) <= 1000 and 200 < len(metadata.author) <= 300


@pytest.mark.parametrize("odd", [None, 5, [], [[]], {}, {"name": {}, "@id": []}, [{"@type": {}}], "\ud800"])
def test_values_of_the_wrong_type_are_ignored(odd):
    names = ("author", "publisher", "datePublished", "dateCreated", "description", "headline", "mainEntity")
    assert read(article({"@type": odd}, **dict.fromkeys(names, odd))) == Metadata()
