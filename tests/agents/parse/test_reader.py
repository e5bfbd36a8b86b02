"""Documents as a job's options ask for them: Markdown, chunks and metadata, beside text, links and rules."""

import pytest

from crawlstream.agents.parse.reader import PageReader
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import JobOptions, check_options

URL = "http://docs.shop.test/guide/page"
PROSE = "The kettle brings a litre of water to the boil in three minutes, and then switches itself off."
PAGE = f"""<!doctype html><html lang=en><title>Kettles</title><meta name=author content="Ann Lee">
<meta name=description content="All about kettles"><meta property="article:published_time" content="2024-03-05">
<nav><a href=/>Home</a></nav><main><h1>Kettles</h1><p>{PROSE} See <a href=care#lime>the care guide</a>.</p>
<div class=note><p>Never fill it above the mark.</p></div></main><div id=extra><p>Extra words.</p></div>"""
MARKDOWN = (
    f"# Kettles\n\n{PROSE} See [the care guide](http://docs.shop.test/guide/care#lime).\n\n"
    "Never fill it above the mark."
)


def read(body=PAGE, kind="text/html", *, url=URL, status=200, **options):
    reader = PageReader(JobOptions(**check_options(options)))
    return reader.read(reader.request(url, status, {"content-type": kind}, body.encode()))


def test_markdown_comes_with_its_metadata():
    page = read(keep="markdown", content="main")
    assert (page.markdown, page.chunks, page.text, page.errors) == (MARKDOWN, None, None, [])
    assert (page.language, page.author, page.description) == ("en", "Ann Lee", "All about kettles")
    assert page.published_at == "2024-03-05"


def test_by_default_there_is_none():
    page = read()
    assert (page.markdown, page.chunks, page.language, page.author, page.obstacle) == (None,) * 5


def test_no_output_changes_another():
    rules = {"menu": "nav", "all": {"css": "body", "take": "inner_html"}}
    together = read(keep="text,links,markdown,chunks", extract=rules)
    assert together.markdown == read(keep="markdown").markdown
    assert together.chunks == read(keep="chunks").chunks
    assert (together.text, together.links) == (read().text, read().links)
    assert together.fields == read(keep="none", extract=rules).fields


def test_rules_give_the_same_content():
    page = read(keep="markdown", content="main", drop=".note", extract=["text=@main_text", "markdown=@markdown"])
    assert page.fields == {"text": f"Kettles\n{PROSE} See the care guide.", "markdown": page.markdown}
    assert page.markdown == MARKDOWN.rpartition("\n\n")[0]


def test_a_rule_can_take_one_element_as_markdown():
    page = read(extract={"lead": {"css": "main > p", "take": "markdown"}, "again": "main > p a"})
    assert page.fields == {"lead": MARKDOWN.split("\n\n")[1], "again": "the care guide"}


def test_chunks_have_the_size_of_the_job():
    page = read(keep="chunks", chunk_size=100)
    assert page.markdown is None and len(page.chunks) > 1
    assert all(len(chunk["text"]) <= 100 and chunk["headings"] == ["Kettles"] for chunk in page.chunks)


def test_a_sites_table_has_the_last_word():
    domains = {"shop.test": {"content": "#extra", "drop": "h1"}, "docs.shop.test": {"content": "main"}}
    options = {"keep": "markdown", "content": ".note", "domains": domains}
    assert read(**options).markdown == MARKDOWN.partition("\n\n")[2]
    assert read(url="http://www.shop.test/", **options).markdown == "Extra words."
    assert read(url="http://other.test/", **options).markdown == "Never fill it above the mark."


def test_content_that_matches_nothing_is_noted():
    page = read(keep="markdown", content="#none")
    assert PROSE in page.markdown and page.errors == ["--content matches nothing, so the main content is a guess"]


def test_content_and_drop_take_the_selectors_of_rules():
    page = read(keep="markdown", content="p", drop='p:lexbor-contains("kettle"), p:lexbor-contains("EXTRA" i)')
    assert page.markdown == "Never fill it above the mark."


@pytest.mark.parametrize("selector", ["p[", "p:is(a", "//p", ""])
def test_a_bad_selector_is_refused(selector):
    with pytest.raises(InputError, match="CSS selector"):
        check_options({"content": selector})


def test_plain_text_is_its_own_markdown():
    page = read(f"# Notes\r\n\r\n{PROSE}", "text/markdown", keep="markdown,chunks")
    assert (page.markdown, page.language) == (f"# Notes\n\n{PROSE}", "en")
    assert page.chunks[0]["headings"] == ["Notes"]


@pytest.mark.parametrize(("kind", "status"), [("text/html", 404), ("text/html", 301), ("text/css", 200)])
def test_what_is_no_document_has_no_markdown(kind, status):
    page = read(PAGE, kind, status=status, keep="markdown,chunks")
    assert (page.markdown, page.chunks, page.errors) == (None, None, [])


def test_a_shadow_root_is_read_and_another_template_is_not():
    body = """<x-a><template shadowrootmode=open><p>Shown <a href=/a>here</a></p></template></x-a>
    <div><template id=row><p>Not <a href=/b>shown</a><template>at all</template></p></template></div>"""
    fields = {
        "p": {"css": "p", "many": True},
        "n": {"xpath": "count(//a)"},
        "row": {"css": "#row", "take": "inner_html"},
    }
    page = read(body, keep="text,markdown", extract=fields | {"after": {"css": "a", "many": True}})
    assert (page.text, page.follow) == ("Shown here", ["http://docs.shop.test/a"])
    assert page.markdown == "Shown [here](http://docs.shop.test/a)"
    row = '<p>Not <a href="/b">shown</a><template>at all</template></p>'
    assert page.fields == {"p": ["Shown here"], "n": 1, "row": row, "after": ["here"]}


@pytest.mark.parametrize(("src", "shown"), [("/a.png", "/a.png"), ("data:,", "/b")])
def test_an_images_data_url_counts_only_without_a_real_source(src, shown):
    page = read(f'<p><img alt=A src="{src}" data-url=/b>', keep="markdown", content="p")
    assert page.markdown == f"![A](http://docs.shop.test{shown})"
