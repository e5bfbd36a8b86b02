import pytest

from tests.agents.parse.rules.helpers import URL, extract, same, value

SHOP = """<!doctype html><html lang=en><title>Kettle | Shop</title><base href="/static/">
<meta property="og:title" content="Kettle"><meta property="og:image" content="a.png">
<meta property="og:image" content="b.png"><meta name="product:price:amount" content="9.5">
<script type="application/ld+json">{"@graph": [{"@type": "Shop"}, {"@type": "Product", "offers": {"price": "9.50"}}]}
</script><script type="application/ld+json">//<![CDATA[
[{"@type": "Review"}] //]]></script><script>var x = 1</script>
<script>window.__STATE__ = {"stock": [{"n": 3}, {"n": 0}]}; start()</script>
<h1>  Blue <b>Ket</b>tle&nbsp;&amp; lid<script>no()</script><style>b{}</style> </h1>
<p class=price><s>1.499,00 €</s> 1.299,00 €</p><p class=cents>19<sup>99</sup><p class=sku>SKU K7<p class=empty>
<ul><li class=tag>a<li class="tag new">b</ul><div id=text><p>One<br>two</p><pre> x\n  y</pre></div>
<table><tr><th>Weight<td>2 kg</table><input disabled><a class=more href="more?a=1#top" data-json='{"a": 1}'>More</a>
<div class=review data-id=1><div class=by>Ann</div><i data-n=5></i><b>x</b><b>y</b></div>
<div class=review data-id=2><i data-n=4></i></div><svg viewBox="0 0 1 1" @click=x></svg>"""
FEED = """
<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom" xml:base="http://cdn.test/f/"><title>News</title>
<entry xmlns:g="urn:g"><title><![CDATA[A & <b>]]></title><g:id>1</g:id><link href="a"/></entry>
<entry><title> B </title><link href="b"/></entry></feed>"""
API = {"data": [{"name": "a", "tags": ["x"], "price": "1,50"}, {"name": "b"}], "ok": False, "total": 0, "by": {"id": 7}}


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("h1", "Blue Kettle & lid"),
        ("title", "Kettle | Shop"),
        ("html@lang", "en"),
        ("#text", "One\ntwo\n x\n  y"),
        ("tr", "Weight 2 kg"),
        (".cents", "19 99"),
        (".empty", ""),
        ("h9", None),
        ("a@HREF", "more?a=1#top"),
        ("svg@viewBox", "0 0 1 1"),
        ("input@disabled", ""),
        ("div@data-id", "1"),
        ('th:lexbor-contains("Weight") + td', "2 kg"),
        ({"css": ".tag, .new, li", "many": True}, ["a", "b"]),
        ({"css": "h9", "many": True}, []),
        ({"css": ".price", "take": "own_text", "steps": ["number"]}, 1299.0),
        ({"css": ".new", "take": "html"}, '<li class="tag new">b</li>'),
        ({"css": "#text p", "take": "inner_html"}, "One<br>two"),
        ({"css": "#text", "steps": ["trim", "upper"]}, "ONE TWO X Y"),
        ({"css": "p", "steps": [{"regex": r"SKU (\w+)"}, "lower"]}, "k7"),
        ({"css": ".sku", "steps": [{"regex": r"\d\d"}], "default": "none"}, "none"),
        ({"css": ".price", "steps": [{"regex_all": "([0-9.,]+) €"}, "number"]}, [1499.0, 1299.0]),
        ({"css": ".empty", "default": [0]}, [0]),
        ({"css": ".sku", "steps": [{"replace": [r"(\w+) (\w+)", r"\2-\1"]}]}, "K7-SKU"),
        ({"css": "title", "steps": [{"split": "|"}]}, ["Kettle", "Shop"]),
        ({"css": ".tag", "steps": [{"join": ", "}]}, "a, b"),
        ({"css": "a@href", "steps": ["url"]}, "http://shop.test/static/more?a=1#top"),
        ({"css": ".sku", "steps": [{"template": "/p/{}"}, "url"]}, "http://shop.test/p/SKU%20K7"),
        ({"css": "a@data-json", "jmespath": "a"}, 1),
        ({"css": "script", "jmespath": "stock[].n"}, [3, 0]),
        ({"css": "script", "jmespath": "stock", "fields": {"left": "n"}}, [{"left": 3}, {"left": 0}]),
        ({"css": "script", "steps": [{"regex": r'"stock": (\[.*\])'}, {"jmespath": "[0].n"}]}, 3),
        ({"xpath": "//table/tbody/tr/th[.='Weight']/following-sibling::td"}, "2 kg"),
        ({"xpath": "//h1"}, "Blue Kettle & lid"),
        ({"xpath": "count(//li)"}, 2),
        ({"xpath": "boolean(//h9)"}, False),
        ({"xpath": "//div[re:test(@class, '^rev')]/@data-id", "many": True}, ["1", "2"]),
        ({"css": ".review", "many": False, "fields": {"by": ".by"}}, {"by": "Ann"}),
        (
            {"css": ".review", "fields": {"a": "div", "b": {"xpath": "./i/@data-n"}}},
            [{"a": "Ann", "b": "5"}, {"a": None, "b": "4"}],
        ),
        (
            {"xpath": "//li", "fields": {"a": ".", "b": {"css": "@class"}}},
            [{"a": "a", "b": "tag"}, {"a": "b", "b": "tag new"}],
        ),
        ("@opengraph", {"title": "Kettle", "image": "a.png", "product:price:amount": "9.5"}),
        ({"builtin": "jsonld", "jmespath": '[]."@type"'}, ["Shop", "Product", "Review"]),
        ({"builtin": "jsonld", "jmespath": "[].offers.price", "many": False, "steps": ["number"]}, 9.5),
        ({"builtin": "url", "steps": [{"regex": r"sort=(\w+)"}]}, "name"),
        ({"builtin": "body", "steps": [{"regex": r"x = (\d)"}, "number"]}, 1),
        ({"header": "Content-Type"}, "text/html"),
    ],
)
def test_html(field, expected):
    assert same(value(SHOP.replace("<html lang=en>", "<html lang=en><meta charset=utf-8>"), field), expected)


@pytest.mark.parametrize(
    ("price", "text", "number"),
    [
        ("$173<small>49</small>", "$173 49", 173.49),
        ("$173<sup>49</sup>", "$173 49", 173.49),
        ("<span>$173</span><span class=price-cents>49</span>", "$173 49", 173.49),
        ("<span>$173</span><!-- --><span>49</span>", "$17349", None),
        ("10<sup>12</sup>", "10 12", None),
        ("$10<sup>12</sup>", "$10 12", 10.12),
        ("<b>$173</b><i>.49</i>", "$173.49", 173.49),
        ("<b>$</b><i>173</i>", "$173", 173),
    ],
)
def test_digits_in_two_elements_are_not_run_together(price, text, number):
    document = extract(f"<p>{price}</p>", {"text": "p", "number": {"css": "p", "steps": ["trim", "number"]}})
    assert document.fields == {"text": text, "number": number}
    assert len(document.errors) == (number is None)


def test_repeated_nested_items():
    fields = {
        "id": "@data-id",
        "by": {"css": ".by", "default": "?", "required": True},
        "stars": {"css": "i@data-n", "steps": ["number"]},
        "notes": {"css": "b", "fields": {"text": ":scope"}},
    }
    document = extract(SHOP, rules=[{"name": "product", "fields": {"reviews": {"css": ".review", "fields": fields}}}])
    assert document.fields["reviews"] == [
        {"id": "1", "by": "Ann", "stars": 5, "notes": [{"text": "x"}, {"text": "y"}]},
        {"id": "2", "by": "?", "stars": 4, "notes": []},
    ]
    assert document.errors == ["rule product, field reviews.by: it is required, but was not found"]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"xpath": "/feed/title"}, "News"),
        ({"xpath": "//g:id", "steps": ["number"]}, 1),
        ({"xpath": "//other:id"}, None),
        ({"xpath": "//link/@href", "steps": ["url"]}, "http://cdn.test/f/a"),
        (
            {"xpath": "//entry", "fields": {"t": "title", "id": "g:id"}},
            [{"t": "A & <b>", "id": "1"}, {"t": "B", "id": None}],
        ),
    ],
)
def test_xml(field, expected):
    assert same(value(FEED, field, "application/atom+xml"), expected)


def test_a_rule_can_name_namespaces():
    named = {"a": "http://www.w3.org/2005/Atom", "shop": "urn:g"}
    rules = [
        {"fields": {"a": {"xpath": "//title"}}},
        {"namespaces": named, "fields": {"b": {"xpath": "//a:entry/shop:id"}}},
    ]
    assert extract(FEED, rules=rules, kind="text/xml").fields == {"a": "News", "b": "1"}


def test_xml_that_is_not_well_formed_is_read_and_noted():
    document = extract("<a><b>R&D &lt; caf&eacute;\x01</b></a>", {"b": {"xpath": "//b"}}, kind="text/xml")
    assert document.fields == {"b": "R&D < café"} and "not well formed" in document.errors[0]


@pytest.mark.parametrize(
    ("body", "kind", "field"),
    [
        ("<meta charset=shift_jis><p>日本語".encode("shift_jis"), "text/html", "p"),
        ("<p>日本語".encode("utf-16"), "text/html", "p"),
        ('<?xml version="1.0" encoding="euc-jp"?><p>日本語</p>'.encode("euc-jp"), "text/xml", {"xpath": "/p"}),
        ('<?xml version="1.0" encoding="utf-16"?><p>日本語</p>'.encode("utf-16"), "text/xml", {"xpath": "/p"}),
        ('<?xml version="1.0"?><p>日本語</p>', "text/plain", {"xpath": "/p"}),
        ('<html xmlns="http://www.w3.org/1999/xhtml"><script/><p>日本語</p></html>', "application/xhtml+xml", "p"),
        ('\ufeff{"p": "日本語"}', "application/json", {"jmespath": "p"}),
        (' {"p": "日本語"}', "text/html", {"jmespath": "p"}),
        ('{"p": 1}\r\n{"p": "日本語"}\n', "application/x-ndjson", {"jmespath": "[1].p"}),
    ],
)
def test_encodings_and_types(body, kind, field):
    assert value(body, field, kind) == "日本語"


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"jmespath": "ok", "required": True, "default": True}, False),
        ({"jmespath": "total", "required": True, "default": 1}, 0),
        ({"jmespath": "by"}, {"id": 7}),
        ({"jmespath": "by.id", "many": True}, [7]),
        ({"jmespath": "data[].name", "steps": ["upper"]}, ["A", "B"]),
        ({"jmespath": "data[].name", "many": False}, "a"),
        ({"jmespath": "data[0].price", "steps": ["number"]}, 1.5),
        (
            {"jmespath": "data", "fields": {"n": "name", "t": {"jmespath": "tags", "fields": {"v": "@"}}}},
            [{"n": "a", "t": [{"v": "x"}]}, {"n": "b", "t": []}],
        ),
    ],
)
def test_json(field, expected):
    assert same(value(API, field), expected)


def test_a_failure_costs_only_its_value():
    fields = {
        "price": {"css": ".price", "steps": ["number"], "default": 0, "required": True},
        "counts": {"css": "li, td", "many": True, "steps": ["number"]},
        "state": {"css": "h1", "jmespath": "a"},
        "sku": ".sku",
    }
    document = extract(SHOP, fields)
    assert document.fields == {"price": 0, "counts": [2], "state": None, "sku": "SKU K7"}
    assert document.errors == [
        "extract, field price: '1.499,00 € 1.299,00 €' holds more than one number; choose one with a regex step",
        "extract, field counts: 'a' is not a number (and 1 more)",
        "extract, field state: what it found is not JSON (Expecting value: line 1 column 1 (char 0))",
    ]
    assert extract(API, {"n": {"jmespath": "length(total)"}}).errors[0].startswith("extract, field n: length() takes")


def test_every_matching_rule_applies_and_a_later_value_wins():
    rules = [
        {"urls": ["/none/", r"/list/\w+\?"], "fields": {"a": ".sku", "b": {"css": "h9", "default": "?"}}},
        {"urls": "/product/", "fields": {"c": "h1"}},
    ]
    assert extract(SHOP, ["a=li", "b=li"], rules).fields == {"a": "SKU K7", "b": "a"}
    assert extract(SHOP, rules=rules[1:]).fields is None


@pytest.mark.parametrize("status", [301, 404, 500])
def test_only_successful_responses_are_read(status):
    document = extract(SHOP, rules=[{"follow": "a", "fields": {"a": {"css": "h9", "required": True}}}], status=status)
    assert (document.fields, document.errors, document.follow) == (None, [], [])


def test_a_body_of_another_kind():
    fields = {"a": {"css": "h1", "required": True}, "b": {"jmespath": "total", "required": True}}
    assert extract(API, fields).fields == {"b": 0}
    image = extract(b"\x89PNG\r\n\x1a\n", fields, kind="image/png")
    assert (image.fields, image.errors) == (None, [])
    login = extract("<h1>Log in", rules=[{"urls": "/list/", "fields": fields}])
    assert login.errors == ["rule 1, field b: it is required, but cannot be read from text/html"]


def test_a_cut_body():
    document = extract(
        b"<li>a<li>b" + "é".encode()[:1],
        {"a": {"css": "li", "many": True}},
        kind="text/html;charset=utf-8",
        cut=True,
    )
    assert (document.fields, document.truncated) == ({"a": ["a", "b"]}, ["fields"])
    document = extract('{"a": 1, ', {"a": {"jmespath": "a"}}, kind="application/json", cut=True)
    assert document.errors == ["extract, field a: the body was cut, so it is not JSON"]


def test_one_bad_json_ld_script_does_not_hide_the_others():
    document = extract("<script type=application/ld+json>{</script>" + SHOP, "x=@jsonld")
    assert len(document.fields["x"]) == 3 and document.errors[0].startswith("extract, JSON-LD: a script is not JSON")


@pytest.mark.parametrize("times", [1, 30], ids=["short", "long"])
def test_an_article_without_the_furniture(times):
    words = " ".join(["Der Kessel bringt das Wasser\n    in wenigen Minuten zum Kochen."] * times)
    html = f"""<html lang=en><header><a href=/>MENU</a></header><nav><a href=/a>MENU</a></nav><article><h1>Kessel</h1>
    <p>{words} Mehr zum <a href="../tee#grün">Tee</a> ist <b>hier</b>.</p></article><aside>MENU</aside><footer>MENU"""
    document = extract(html, ["text=@main_text", "markdown=@markdown", "language=@language", "menu=nav"])
    words = " ".join(words.split())
    assert document.fields == {
        "text": f"Kessel\n{words} Mehr zum Tee ist hier.",
        "markdown": f"# Kessel\n\n{words} Mehr zum [Tee](http://shop.test/tee#grün) ist **hier**.",
        "language": "de",
        "menu": "MENU",
    }


def test_with_little_text_the_declared_language_counts():
    assert [value(html, "@language") for html in ("<html lang=pt-BR>Olá", "<p>12")] == ["pt", None]


@pytest.mark.parametrize(
    ("body", "follow", "urls"),
    [
        (SHOP, "a.more@href", ["/static/more?a=1"]),
        (SHOP, ["a.more", ".tag"], ["/static/more?a=1"]),
        (SHOP, {"css": ".tag", "template": "?tag={}"}, ["/list/all?tag=a", "/list/all?tag=b"]),
        (SHOP, {"css": ".empty", "param": "p", "increment": 1}, ["/list/all?sort=name&p=2"]),
        ({"next": "two"}, {"jmespath": "next"}, ["/list/two"]),
        ({"next": [None, False, "", "mailto:a@b.test", URL]}, {"jmespath": "next"}, []),
        ({"c": "a b&c=/+#"}, {"jmespath": "c", "param": "after"}, ["/list/all?sort=name&after=a%20b%26c%3D%2F%2B%23"]),
        ({"c": 2.0}, {"jmespath": "c", "param": "sort"}, ["/list/all?sort=2"]),
        ({"ids": [0, "/x?"]}, {"jmespath": "ids", "template": "/item/{}"}, ["/item/0", "/item/%2Fx%3F"]),
        ([{"a": 1, "b": 2}, {"a": 1}], {"jmespath": "@", "template": "/{a}/{b}"}, ["/1/2"]),
        ({"data": [0, 0]}, {"jmespath": "length(data)", "param": "o", "increment": 50}, ["/list/all?sort=name&o=50"]),
        ({"data": []}, {"jmespath": "length(data)", "param": "o", "increment": 50}, []),
        ({"data": [0]}, {"jmespath": "data", "param": "p", "increment": 1, "start": 0}, ["/list/all?sort=name&p=1"]),
        ({"data": []}, {"jmespath": "data", "param": "p", "increment": 1}, []),
        ({"more": False}, {"jmespath": "more", "param": "p", "increment": 1}, []),
        ({}, {"header": "link", "steps": [{"regex": '<([^>]+)>; rel="next"'}]}, ["/b"]),
    ],
)
def test_follow(body, follow, urls):
    document = extract(body, rules=[{"follow": follow}], headers={"link": '</a>; rel="prev", </b>; rel="next"'})
    assert (document.follow, document.errors, document.fields) == ([f"http://shop.test{url}" for url in urls], [], None)
    assert all([link["url"] for link in document.links].count(url) == 1 for url in document.follow)


def test_follow_in_xml():
    document = extract(FEED, rules=[{"follow": {"xpath": "//link"}}], kind="text/xml", want_link_text=False)
    assert (document.follow, document.links) == (["http://cdn.test/f/a", "http://cdn.test/f/b"], [])


@pytest.mark.parametrize(
    ("follow", "cause"),
    [
        ({"jmespath": "n"}, "'2' is not a URL; use template or param"),
        ({"jmespath": "up", "template": "/item/{}/"}, "'..' cannot be part of a path"),
        ({"jmespath": "n", "param": "sort", "increment": 1}, "sort is 'name' in the page's URL"),
        ({"jmespath": "none", "required": True}, "it is required"),
    ],
)
def test_what_cannot_be_followed_is_noted(follow, cause):
    document = extract({"n": 2, "up": ".."}, rules=[{"follow": follow}])
    assert not document.follow and document.errors[0].startswith(f"rule 1, follow 1: {cause}")


def test_follow_obeys_the_pages_nofollow():
    rules = [{"follow": ["a", {"jmespath": "next"}]}]
    assert not extract("<meta name=robots content=nofollow><a href=/a>", rules=rules).follow
    api = extract({"next": "/a"}, rules=rules, headers={"x-robots-tag": "none"})
    assert not api.follow and [link["url"] for link in api.links] == ["http://shop.test/a"]
