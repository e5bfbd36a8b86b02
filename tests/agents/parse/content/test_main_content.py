"""Which parts of a page are its main content."""

import pytest

from crawlstream.agents.parse.content.main_content import find_main_content
from crawlstream.agents.parse.content.markdown import write_markdown
from crawlstream.agents.parse.dom import parse_html

MENU = '<div class="top"><a href="/">Home</a> <a href="/a">About us</a></div><nav><a href="/c">Contact</a></nav>'
FOOTER = "<footer><p>All rights reserved.</p></footer>"
ARTICLE = '<meta property="og:type" content="article">'
CONSENT = "<p>We and our partners store cookies on your device, to measure our traffic and to choose what you see.</p>"


def prose(*openings):
    rest = "The council met in the spring, and agreed that the work on the harbour wall would begin before the winter."
    return "".join(f"<p>{opening} {rest} It was to cost less than {len(opening)} pounds.</p>" for opening in openings)


def article(middle):
    return f"<main><article><h1>Title</h1>{prose('One.', 'Two.')}{middle}{prose('Last.')}</article></main>"


def read(body, head="", **selectors):
    found = find_main_content(parse_html(f"<head>{head}</head><body>{MENU}{body}{FOOTER}"), **selectors)
    return write_markdown(found.element, lambda href: href)


CONTENT = [
    *(
        f"<div>{title}<p>KEPT: you may not collect the personal data of other people, or send them mail.</p></div>"
        for title in (
            '<h2><a name="use">Acceptable use KEPT</a></h2>',
            '<button aria-expanded="false">Allowed uses</button>',
            "<p>KEPT: the banner has an <button>Accept</button> button.</p>",
        )
    ),
    '<div role="tablist"><button role="tab">KEPT</button></div><div role="tabpanel" hidden><p>KEPT too</p></div>',
    '<nav role="tablist"><a role="tab" href="#a">KEPT</a></nav><div id="a" style="display:none">KEPT too</div>',
    '<ul class="nav nav-tabs"><li><a data-toggle="tab" href="#a">KEPT</a></ul><div id="a" class="tab-pane">KEPT</div>',
    '<div class="tabs"><div class="tab-pane" style="display: none"><pre>KEPT</pre></div></div>',
    '<h3><button aria-controls="a">KEPT?</button></h3><div id="a" hidden><p>KEPT.</p></div>',
    '<div class="faq"><button>Is it KEPT?</button><div class="answer" hidden>KEPT.</div></div>',
    f"<button>KEPT</button><div hidden>{prose('KEPT.')}</div>",
    f'<div><div><button class="btn">KEPT</button></div><div class="panel">{prose("KEPT.")}</div></div>',
    "<details><summary>KEPT</summary><p>KEPT.</p></details>",
    '<aside class="note"><p>KEPT: mind the gap.</p></aside>',
    '<div><a href="/big"><img src="/KEPT.png"></a></div>',
    "<table><tr><th>KEPT<th>b<tr><td>1<td>KEPT</table>",
    "<blockquote><p>KEPT.</p><footer>KEPT, the mayor</footer></blockquote>",
    '<form><h2>KEPT</h2><p>KEPT, although it stands in a form, as whole pages do.</p><input name="a"></form>',
    *(
        f'<section id="{name}" class="{name}"><h2>KEPT</h2><p>KEPT, in short.</p></section>'
        for name in ("comments", "unrelated-errors", "related-work", "cookies", "navigation", "sidebar", "footer")
    ),
    *(f'<div class="{name}">{prose("KEPT.")}</div>' for name in ("social-history", "share-prices", "menu")),
]
CONTENT_UNLESS_NEWS = [
    '<figure><img src="/KEPT.png"><figcaption>KEPT, from the pier</figcaption></figure>',
    '<h2>See also KEPT</h2><ul><li><a href="/1">KEPT one</a><li><a href="/2">KEPT two</a></ul>',
    '<p><a href="/report.pdf">The whole report on the harbour wall, KEPT as a file</a></p>',
]
CLUTTER = [
    f'<div role="dialog">{CONSENT * 9}GONE</div>',
    f'<div id="cookie-notice">{CONSENT * 9}<p>GONE</p><button>Accept all</button></div>',
    f'<div class="cookie-banner">{CONSENT * 9}<p>GONE</p><a href="/privacy">More</a></div>',
    f'<div class="x1"><div>{CONSENT * 3}GONE</div><div><button>I agree</button></div></div>',
    '<div class="sidebar"><h3>GONE</h3><ul><li><a href="/1">GONE one</a><li><a href="/2">GONE two</a></ul></div>',
    "<noscript>GONE: turn JavaScript on</noscript>",
]


@pytest.mark.parametrize("middle", CONTENT + CONTENT_UNLESS_NEWS)
def test_content_within_an_article_stays(middle):
    markdown = read(article(middle))
    assert markdown.count("KEPT") == middle.count("KEPT")
    assert markdown.startswith("# Title\n\nOne.")
    assert markdown.endswith("pounds.")


@pytest.mark.parametrize("middle", CONTENT)
def test_content_within_a_news_story_stays(middle):
    assert read(article(middle), ARTICLE).count("KEPT") == middle.count("KEPT")


@pytest.mark.parametrize("clutter", CLUTTER)
def test_clutter_beside_a_short_article_goes(clutter):
    markdown = read(f"{clutter}<div><h1>Title</h1>{prose('One.')}</div>")
    assert markdown.startswith("# Title\n\nOne.")
    assert "GONE" not in markdown


def test_an_article_goes_on_after_an_advertisement():
    parts = [prose(*"abcdef"), prose("Second."), prose("Third.")]
    markdown = read('<div class="ad">Advertisement</div>'.join(f"<section><div>{p}</div></section>" for p in parts))
    assert "Second." in markdown
    assert "Third." in markdown
    assert "Advertisement" not in markdown


@pytest.mark.parametrize(
    "card", ['<li><a href="/{0}"><h2>Stool {0}</h2>${0}</a>', '<div><a href="/{0}">Stool {0}</a></div>']
)
@pytest.mark.parametrize("opening", ["", prose("All by hand.")])
def test_the_cards_of_a_list_stay(card, opening):
    markdown = read(f"<main><h1>Stools</h1>{opening}<ul>{''.join(map(card.format, range(8)))}</ul></main>")
    assert markdown.count("Stool ") == 8


def test_a_thread_has_every_post_and_its_author_without_statistics_or_signatures():
    bodies = [prose("First."), "Thanks!", '<a href="/fix">This fixed it</a>', prose("Last.")]
    posts = "".join(
        f'<article class="message"><div class="message-user"><h4>Member{number}</h4><p>Posts: 887</p></div>'
        f'<div class="message-body">{body}</div><div class="signature">{prose("My motto.")}</div></article>'
        for number, body in enumerate(bodies)
    )
    markdown = read(f"<main><h1>Title</h1>{posts}</main>")
    for text in ("Member0", "First.", "Thanks!", "This fixed it", "Last."):
        assert text in markdown
    assert "887" not in markdown
    assert "motto" not in markdown


def test_comments_are_content_on_a_forum_but_not_below_an_article():
    posts = "".join(f'<div class="comment"><a href="/u">ann</a>{prose(f"Reply {n}.")}</div>' for n in range(4))
    thread = f'<div id="comments">{posts}</div>'
    assert read(f"<h1>Title</h1>{prose('Why?')}{thread}").count("Reply") == 4
    assert "Reply" not in read(f'<h1>Title</h1><div class="entry-content">{prose("a", "b")}</div>{thread}')


@pytest.mark.parametrize(("body", "markdown"), [("", ""), ("Hello", "Hello"), ("<frameset></frameset>", "")])
def test_a_page_with_next_to_nothing(body, markdown):
    assert write_markdown(find_main_content(parse_html(body)).element, str) == markdown


def test_content_takes_all_outermost_matches_without_guessing():
    body = '<div class="a">one<nav class="a">two</nav><i>no</i></div><p>no</p><span class="a">three</span>'
    assert read(body, content=".a", drop="i") == "one\n\ntwo\n\nthree"


def test_drop_applies_to_the_guess_and_to_what_content_matches():
    assert "Extra" not in read(article(f'<div id="x">{prose("Extra.")}</div>'), drop="#x")
    assert read(article(""), content="h1", drop="main") == ""


def test_a_selector_that_matches_nothing_is_reported():
    found = find_main_content(parse_html(article("")), content="#absent")
    assert found.selector_missed
    assert "One." in found.element.text
