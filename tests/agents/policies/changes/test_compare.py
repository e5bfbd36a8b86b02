"""Each row is a template, and the two values that fill it before and after."""

import random

import pytest

from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import ReadOptions, ReadRequest
from crawlstream.agents.policies.changes.compare import Version, has_changed

PROSE = "The kettle boils a litre of water in three minutes, and switches itself off when it is lifted from its base."
HEX = "9f86d081884c7d659a2feaa0c55ad015", "2c26b46b68ffc68ff99b453c1d304134"
LINKS = "- [Tea](/tea)\n- [Cups](/cups)", "- [Pots](/pots)\n- [Jugs](/jugs)\n- [Urns](/urns)"

NOISE = [
    ("[Log out](https://a.test/logout?csrf_token={})", "abc", "xyz"),
    ("[Cart](https://a.test/cart;jsessionid={}?page=2)", *HEX),
    ("[Topic](https://a.test/viewtopic.php?t=5&sid={})", *HEX),
    ("[Read](https://a.test/a?utm_source={}&id=1)", "mail", "feed"),
    ("[Manual](https://a.test/m.pdf?X-Amz-Signature={}&X-Amz-Expires=60)", *HEX),
    ("[Manual](https://a.test/m.pdf?v={})", "1767000000", "1767000099"),
    ("[Offer](https://a.test/click/{})", *HEX),
    ("![Kettle](https://a.test/k.png?v={})", "1", "2"),
    ("![Kettle](https://a.test/k.{}.png)", "3f9a8b7c", "77c0d1e2"),
    ("![Kettle](https://img{}.a.test/k.png)", "1", "2"),
    ("See https://a.test/a?fbclid={} for more", "one", "two"),
    ("[\\[email protected\\]](https://a.test/cdn-cgi/l/email-protection#{})", "01604163", "02634260"),
    ("Request ID: {}", *HEX),
    ("Ray ID: `{}` • Your IP: 192.0.2.1", "8a1b2c3d4e5f", "7f6e5d4c3b2a"),
    ("Your session token is {}.", *HEX),
    ("Served by web-{}", "01", "07"),
    ("Generated at {}", "2026-03-01T10:15:00Z", "2026-03-02T11:16:07Z"),
    ("This page was generated on {}.", "Monday, 2 March 2026 at 9:15 pm", "Tuesday, 3 March 2026 at 10:01 am"),
    ("All times are UTC. The time now is {}.", "09:15 AM", "11:40 PM"),
    ("Last updated: {}", "2026-01-26 15:45:07", "2026-01-27 03:10:00"),
    ("Today is {}", "Monday, March 2, 2026", "Tuesday, March 3, 2026"),
    ("当前时间：{}", "2026年3月2日 10:15", "2026年3月3日 11:20"),
    ("{}", "Mon, 02 Mar 2026 10:15:07 GMT", "Tue, 03 Mar 2026 11:00:41 GMT"),
    ("Page generated in {} queries.", "0.023 seconds with 12", "0.4 seconds with 9"),
    ("Rendered in {} ms", "12", "140"),
    ("Sale ends in {}", "02:13:45", "01:10:02"),
    ("Posted {} by Ann.", "3 hours ago", "a day ago"),
    ("Ann · {}", "just now", "5 min ago"),
    ("Updated {}", "23 hours ago", "yesterday"),
    ("{} at 3:15 PM", "Today", "Yesterday"),
    ("[A title that is long enough to be taken for a sentence of some kind](/a) {}", "2h ago", "1d ago"),
    ("Ann, {}", "vor 3 Stunden", "vor einem Tag"),
    ("Publié {}", "il y a 3 heures", "il y a 2 jours"),
    ("{}", "hace 5 minutos", "hace una hora"),
    ("{}", "há 2 dias", "há 1 semana"),
    ("{}", "2 ore fa", "3 giorni fa"),
    ("Иван {}", "5 минут назад", "2 часа назад"),
    ("张三 {}", "3小时前", "2天前"),
    ("{}", "5分前", "1時間前"),
    ("{}", "3시간 전", "1일 전"),
    ("{}", "منذ 3 ساعات", "منذ يومين"),
    ("{} views", "999", "1.2K"),
    ("By Ann | {}", "No comments", "2 comments"),
    ("Views: {0} Likes: {0}", "1,234", "1,301"),
    ("## Comments ({})", "3", "4"),
    ("Kettle $25 ({} reviews)", "133", "134"),
    ("{0} points by ann {0} hours ago | [{0} comments](/item?id=1)", "2", "9"),
    ("There are {} users online.", "14", "9"),
    ("{} people are viewing this right now", "14", "9"),
    ("This article has been read {} times.", "14", "19"),
    ("{0} views, {0} likes, {0} shares.", "3", "4"),
    ("Visitor count: {}", "3", "4"),
    ("{} online", "3", "4"),
    ("Ann commented {} hours ago: I like it.", "3", "4"),
    ("You may also like [{0}](/{0})", "tea", "cups"),
    ("## Customers also bought\n\n- {0} pot, $5\n- {0} jug, $6", "Red", "Blue"),
    ("{} Aufrufe", "1.234", "1.240"),
    ("Просмотров: {}", "10", "11"),
    ("阅读 {0} 评论 {0}", "10", "11"),
    ("| Topic | Replies | Views |\n| --- | --- | --- |\n| Scale | {0} | 1{0} |", "3", "4"),
    ("© {} Acme", "2025", "2019–2026"),
    ("Copyright {} Acme. All rights reserved.", "2025", "2026"),
    ("## Related articles\n\n{}", *LINKS),
    ("**Das könnte Sie auch interessieren**\n\n{}", *LINKS),
    ("## You may also like\n\n[{0}](/{0})\n\nOn {0}\n\n[{0} 2](/{0}2)\n\nMore on {0}", "tea", "cups"),
    ("**Read more:** [{0}](/{0})", "tea", "cups"),
    ("Advertisement\n\n[![{0}](/{0}.png)](/{0})", "tea", "cups"),
    ("Sponsored: Buy {} today", "tea", "cups"),
    ("### Quote of the day\n\n> {0} is life.\n\n— {0}", "Tea", "Water"),
    ("{}", "- [A](/a)\n- [B](/b)\n- [C](/c)", "- [C](/c)\n- [A](/a)\n- [B](/b)"),
    ("{}", "[A](/a), [B](/b)", "[B](/b), [A](/a)"),
    ("{}", "It is  very hot.", "It is **very**\n*hot*."),
    ("{}", "## It's here", "### It’s here"),
    ("{}", "水壶 很好。", "水壶很好。"),
]
CHANGES = [
    ("It is {} safe.", "quite", "not"),
    ("It is {}safe.", "", "un"),
    ("Price: {}", "$19.99", "$199.9"),
    ("Price: {}", "$20", "€20"),
    ("{}", "$20", "~~$20~~"),
    ("{} °C", "5", "-5"),
    ("{}", "2*3", "23"),
    ("{} m", "10²", "102"),
    ("Only {} left in stock", "3", "2"),
    ("{} in stock · 12 views", "3", "2"),
    ("Version {}", "1.2.3", "1.2.4"),
    ("Python {} downloads", "3.12", "3.13"),
    ("## Model {} reviews", "3", "4"),
    ("Return it within {} days.", "30", "14"),
    ("Ships in {} days", "3", "5"),
    ("Orders placed {} days ago cannot be returned.", "30", "14"),
    ("- Bought more than {} days ago", "30", "14"),
    ("The deadline is {}.", "2026-03-01 23:59:59", "2026-03-08 23:59:59"),
    ("{}", "Saturday, 5 June 2027", "Sunday, 6 June 2027"),
    ("Last updated: {}", "March 1, 2026", "April 2, 2026"),
    ("Open {}", "9:00-17:00", "9:00-18:00"),
    ("Breakfast is served at {}.", "7:30", "8:00"),
    ("Invoices are generated at {} UTC.", "02:00", "03:00"),
    ("Delivery: {}", "today", "tomorrow"),
    ("| Ann | Time |\n| --- | --- |\n| Run | {} |", "1:23:45", "1:23:46"),
    ("The link expires in {} minutes.", "15", "30"),
    ("Reports are generated in {} seconds.", "5", "9"),
    ("Up to {} views", "1,000", "500"),
    ("{} downloads per month", "100", "50"),
    ("A file can be downloaded {} times.", "5", "3"),
    ("{} great online courses", "10", "12"),
    ("{} online courses", "10", "12"),
    ("| Plan | Price | Views |\n| --- | --- | --- |\n| Pro | $9 | {} |", "1000", "500"),
    ("The film drew {} million views in its first week.", "2", "3"),
    ("Ann: {} votes", "1,200", "1,300"),
    ("Lions {} points", "24", "27"),
    ("Rating: {}", "4", "3"),
    ("The Copyright Act of {} applies.", "1976", "1998"),
    ("© 2026 {}", "Acme", "Apex"),
    ("SHA-256: `{}`", *HEX),
    ("```\ngit checkout {}\n```", *HEX),
    ("```\nRequest ID: {}\n```", *HEX),
    ("```py\nif a:\n{}b()\n```", "    ", ""),
    ("a:\n{}b: 1", "  ", ""),
    ("Use `{}`.", "*args", "**args"),
    ("[Download](https://a.test/app-{}.zip)", "1.2", "1.3"),
    ("[Download](https://a.test/{}/app.zip)", *HEX),
    ("[Download](https://a.test/get?id={})", *HEX),
    ("[Download](https://a.test/get?v={})", "1.2", "1.3"),
    ("[Topic](https://a.test/viewtopic.php?t={})", "5", "6"),
    ("![Menu](https://a.test/{}.png)", "spring", "summer"),
    ("[Write](https://a.test/cdn-cgi/l/email-protection#{})", "01604163", "01604162"),
    ("{}", *LINKS),
    ("## Latest news\n\n{}", *LINKS),
    ("## See also\n\n{}", *LINKS),
    ("{}", "[A](/a) $1\n\n[B](/b) $2", "[A](/a) $2\n\n[B](/b) $1"),
    ("{}", "Unplug it.\n\nOpen it.", "Open it.\n\nUnplug it."),
    ("Ann · 2 hours ago\n\nThanks{}", "", "\n\nBob · just now\n\nThanks"),
    ("## Related articles\n\n- [Tea](/tea)\n- [Cups](/cups)\n\nIt costs ${}.", "5", "6"),
    ("## Related work\n\nAnn showed it in {}.", "2001", "2002"),
    ("[Pot](/pot)\n\nRead more\n\n[Jug](/jug) ${}\n\nRead more", "5", "6"),
    ("**Popular**\n\n[Jug](/jug) ${}", "5", "6"),
    ("[Ghost {} Review](/ghost)", "17", "18"),
    ("{} stars · 82 reviews", "4", "3"),
    ("Updated 10:15, {} injured", "5", "7"),
    ("Session: {}", "10:00", "11:00"),
    ("Now: {}", "1999", "1899"),
    ("Stock {} Reviews 12", "5", "6"),
    ("Tickets: {} online", "5", "6"),
    ("{}", "1:23:45", "1:23:46"),
    ("[Source](https://a.test/tree?ref={})", "v1.2", "v1.3"),
    ("[Download](https://a.test/get?hash={})", *HEX),
    ("## Recommended\n\n- {} GB of memory", "8", "16"),
    ("Ads: {}", "none at all", "a few"),
    ("Advertisement\n\n[Ann](/ann) paid ${}.", "5", "6"),
    ("Advertisement\n\nIt costs ${}.", "5", "6"),
    ("Recommended: {} GB", "8", "16"),
    ("本产品{}退货。", "可以", "不可"),
    ("{}日前までにご予約ください。", "3", "7"),
    ("请提前{}天前预订", "3", "7"),
    ("価格は{}円です", "1,000", "1,200"),
]
TEASERS = "<a href=/{0}>All about {0}, and how to make the best of it at home</a><p>We tried {0} for a whole month.</p>"
HTML_NOISE = [
    (f"<div class=related-posts>{TEASERS}</div>", "tea", "cups"),
    ("<p class='ad-slot'>Buy our {} now, while the offer lasts, and tell all of your friends about it.</p>", "a", "b"),
    ("<blockquote id=randomQuote>{} is what makes the morning worth getting up for.</blockquote>", "Tea", "Toast"),
    ("<p>Written by Ann for the kitchen pages <span class=like-count>{}</span></p>", "7", "12"),
    ("<p>Written by Ann for the kitchen pages <time datetime=2026-03-01>{}</time></p>", "3h", "2d"),
    ("<p>Welcome to the kitchen pages, <span id=current-date>{}</span></p>", "2/3/2026", "3/3/2026"),
]
HTML_CHANGES = [
    ("<div class='plan popular'><p>The plan for teams costs ${} a month.</p><a href=/buy>Buy</a></div>", "9", "12"),
    ("<ul class=menu><li>Tea, with milk and sugar: ${}</li><li>Toast, with butter: $2</li></ul>", "3", "4"),
    ("<p>The kettle is in stock, and we have <span class=stock-count>{}</span> of them.</p>", "3", "2"),
    ("<p>The kettle is in stock, and we have <span class=views-field>{}</span> of them.</p>", "3", "2"),
    ("<p>The kettles that are left number {} <span class=likes>7</span></p>", "7", "6"),
    ("<p>The sale ends on <time datetime=2026-03-0{0}>{0} March</time>.</p>", "1", "8"),
    ("<p>It takes about <time datetime=PT{0}H>{0}h</time> to descale.</p>", "1", "2"),
    ("<p>${}</p><div class=related><a href=/a>Pot</a><p>$5</p><a href=/b>Jug</a><p>$6</p></div>", "5", "6"),
    ("<div>" + "<p class=ad>For sale: a bicycle, hardly used, at ${0}.</p>" * 8 + "</div>", "50", "60"),
]


def page(markdown):
    return Version("Kettle", f"# Kettle\n\n{PROSE}\n\n{markdown}\n\n## Care\n\n{PROSE}")


def read(html, **options):
    body = f"<title>Kettle</title><main><h1>Kettle</h1><p>{PROSE}</p>{html}<p>{PROSE} Really.</p></main>".encode()
    options = ReadOptions(markdown=True, track=True, **options)
    document = read_request(ReadRequest("http://a.test/", 200, {"content-type": "text/html"}, body, options))
    return Version(document.title, document.markdown, document.context)


def read_with_markdown(html, markdown, monkeypatch):
    """As if the guess at the main content had given that Markdown."""
    monkeypatch.setattr("crawlstream.agents.parse.main_document.HtmlDocument.markdown", markdown)
    return read(html)


def both_ways(before, after):
    assert before != after
    return {has_changed(before, after), has_changed(after, before)}


@pytest.mark.parametrize(("template", "old", "new"), NOISE)
def test_noise_is_no_change(template, old, new):
    assert both_ways(page(template.format(old)), page(template.format(new))) == {False}


@pytest.mark.parametrize(("template", "old", "new"), CHANGES)
def test_a_change_that_looks_like_noise_is_found(template, old, new):
    assert both_ways(page(template.format(old)), page(template.format(new))) == {True}


@pytest.mark.parametrize(("template", "old", "new"), NOISE)
def test_noise_hides_no_change_beside_it(template, old, new):
    before = page(f"It costs $5.\n\n{template.format(old)}")
    assert has_changed(before, page(f"It costs $6.\n\n{template.format(new)}"))


@pytest.mark.parametrize(("template", "old", "new"), HTML_NOISE)
def test_noise_that_only_the_markup_names(template, old, new, monkeypatch):
    monkeypatch.setattr("crawlstream.agents.parse.content.main_content._guess", lambda body, page_type: body)
    before = read(template.format(old))
    after = read(template.format(new))
    assert both_ways(before, after) == {False}
    assert has_changed(before._replace(context=b""), after)


@pytest.mark.parametrize(("template", "old", "new"), HTML_CHANGES)
def test_markup_that_looks_like_noise(template, old, new, monkeypatch):
    monkeypatch.setattr("crawlstream.agents.parse.content.main_content._guess", lambda body, page_type: body)
    assert both_ways(read(template.format(old)), read(template.format(new))) == {True}


@pytest.mark.parametrize(
    ("html", "changed"), [("<p>Sold by Ann</p>", False), ("<p>Sold by Bob</p>", True), ("<p hidden>Sold by Ann", True)]
)
def test_a_line_that_leaves_the_main_content(html, changed, monkeypatch):
    before = read_with_markdown("<p>Sold by Ann</p>", f"{PROSE}\n\nSold by **Ann**", monkeypatch)
    assert both_ways(before, read_with_markdown(html, PROSE, monkeypatch)) == {changed}


def test_a_line_that_leaves_the_chosen_content_is_a_change():
    before = read("<ul id=open><li>Cook<li>Waiter</ul><ul></ul>", content="#open")
    assert has_changed(before, read("<ul id=open><li>Cook</ul><ul><li>Waiter</ul>", content="#open"))


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("Forum", "(3) Forum", False),
        ("Inbox (3) - Mail", "Inbox (12) - Mail", False),
        (None, "", False),
        ("Kettle", "Kettles", True),
        ("printf(1)", "printf(3)", True),
        ("(2025) Report", "(2026) Report", True),
    ],
)
def test_titles(old, new, changed):
    assert both_ways(Version(old, PROSE), Version(new, PROSE)) == {changed}


def test_a_date_above_the_title_is_todays():
    before = Version(None, f"Monday, 2 March 2026\n\n# News\n\n{PROSE}")
    assert not has_changed(before, Version(None, f"Tuesday, 3 March 2026\n\n# News\n\n{PROSE}"))


@pytest.mark.parametrize(("title", "intro"), [("Trending | Shop", PROSE), ("Shop", "")])
def test_teasers_count_on_a_page_that_is_there_to_list_them(title, intro):
    before, after = (Version(title, f"{intro}\n\n## Trending\n\n{links}") for links in LINKS)
    assert has_changed(before, after)


@pytest.mark.parametrize("context", [b"", b"\xc1", b"\x93\x01\x02\x03", read("<p>Another page</p>").context])
def test_a_context_of_no_use_is_ignored(context):
    before = page("3 views")._replace(context=context)
    assert not has_changed(before, page("4 views")._replace(context=context))
    assert has_changed(before, page("$4")._replace(context=context))


def test_a_long_document_is_compared_by_the_lines_that_differ():
    long = "\n\n".join(f"{number}. {PROSE}" for number in range(6000))
    before = Version(None, f"1 view\n\n{long}\n\n$1")
    assert not has_changed(before, Version(None, f"2 views\n\n{long}\n\n**$1**"))
    assert has_changed(before, Version(None, f"2 views\n\n{long}\n\n$2"))


def test_any_markdown_is_compared():
    pieces = [*"\n\n\n |-#>*_`[]()!\\1a\r\x0c\ud800\U000f0000", "```", "---", "| --- |", "](", "Related", "http://"]
    chance = random.Random(1)
    for _ in range(1000):
        markdown = "".join(chance.choices(pieces, k=30))
        assert has_changed(Version(None, f"old\n\n{markdown}"), Version(None, f"new\n\n{markdown}x"))
