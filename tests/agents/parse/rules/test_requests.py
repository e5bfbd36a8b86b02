"""What a `follow` with a body or `carry` makes of one page, and CSS on HTML in JSON."""

import re
import tomllib
from pathlib import Path

import pytest

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.rules import read_rules
from tests.agents.parse.rules.helpers import URL, extract, value

SITE = "http://shop.test"
FORM = "<form action=/find method=post><input type=hidden name=t value=1><input name=q><a href=/to>2</a></form>"
LIST = """<h1>Lamps</h1>
<section><h2>Desk</h2>
  <div class=p data-id=1><a href=/1><img></a><h3><a href=/1>One</a></h3><b>5</b></div>
  <div class=p data-id=2><h3><a href=/2>Two</a></h3></div>
</section>
<section><h2>Floor</h2><div class=p data-id=3><h3><a href=/3>Three</a></h3><b>7</b></div></section>"""
API = {"shop": "S", "items": [{"id": 1, "to": {"url": "/1"}, "price": 5}, {"id": 2, "to": {"url": "/2"}}]}


def requests(body, follow, **more):
    document = extract(body, rules=[{"follow": follow}], **more)
    assert not document.errors
    return document.requests


@pytest.mark.parametrize(
    ("page", "follow", "url", "body"),
    [
        (FORM, {"css": "form", "form": {"q": "a&b=c"}}, "/find", "t=1&q=a%26b%3Dc"),
        (FORM, {"css": "form", "method": "post"}, "/find", "t=1&q="),
        (FORM, {"css": "form@action", "form": "q=a+b"}, "/find", "t=1&q=a+b"),
        (FORM, {"css": "form", "method": "GET", "form": {"q": 1, "t": []}}, "/find?q=1", None),
        (FORM.replace("post", "get"), {"css": "form", "form": {"q": "x"}}, "/find?t=1&q=x", None),
        (FORM, {"css": "[name=t]@value", "url": "/other", "form": {"q": "{}"}}, "/other", "t=1&q=1"),
        (FORM, {"css": "a", "form": {"t": {"css": "[name=t]@value"}}}, "/to", "t=1"),
        (FORM, {"css": "a", "form": {"page": "{}"}}, "/find", "t=1&q=&page=2"),
        (FORM, {"css": "form", "form": {"page": "{}"}, "increment": 1}, "/find", "t=1&q=&page=2"),
        (FORM, {"url": "/api", "json": {"n": {"css": "a", "steps": ["number"]}}}, "/api", '{"n":2}'),
        ("<meta charset=latin1>" + FORM, {"css": "form", "form": {"q": "é"}}, "/find", "t=1&q=%E9"),
        ({"c": 'a"'}, {"jmespath": "c", "json": {"q": '{a(b:"{}"){id}}'}}, "", r'{"q":"{a(b:\"a\\\"\"){id}}"}'),
        ({"c": {"n": 0}}, {"jmespath": "c", "json": '{"a": ["{n}", "p{n}", null]}'}, "", '{"a":[0,"p0",null]}'),
        ({"more": True, "c": "/x"}, {"jmespath": "more", "json": {"c": {"jmespath": "c"}}}, "", '{"c":"/x"}'),
        ({"id": 7}, {"jmespath": "id", "template": "/item/{}", "method": "POST"}, "/item/7", ""),
        ({"next": "/b"}, {"jmespath": "next", "json": {"header": {"a": 1}}}, "/b", '{"header":{"a":1}}'),
    ],
)
def test_requests(page, follow, url, body):
    [request] = requests(page, follow)
    assert (request.url, request.body) == (SITE + url if url else URL, None if body is None else body.encode())


@pytest.mark.parametrize("cursor", [None, ""])
@pytest.mark.parametrize("follow", [{"jmespath": "@", "json": {"a": "{c}"}}, {"json": {"a": {"jmespath": "c"}}}])
def test_a_missing_value_makes_no_request(follow, cursor):
    assert not requests({"c": cursor}, follow)


def test_a_body_over_the_limit_is_noted():
    document = extract(FORM.replace("value=1", "value=" + "x" * 2**19), rules=[{"follow": {"css": "form", "form": {}}}])
    assert (document.requests, document.errors) == ([], ["rule 1, follow 1: the request's body is over 512 KiB"])


@pytest.mark.parametrize("selection", [{"css": ".p a"}, {"css": "a@href"}, {"css": ".p"}, {"css": "a", "item": ".p"}])
def test_each_link_carries_the_values_of_its_own_item(selection):
    carry = {"price": "b", "name": "h3 a", "id": ".p@data-id", "group": "h2", "shop": "h1", "list": "@url"}
    found = requests(LIST, selection | {"carry": carry})
    assert [list(request.carry.values()) for request in found] == [
        ["5", "One", "1", "Desk", "Lamps", URL],
        [None, "Two", "2", "Desk", "Lamps", URL],
        ["7", "Three", "3", "Floor", "Lamps", URL],
    ]


def test_links_whose_item_cannot_be_told_carry_the_values_of_the_page():
    found = requests(LIST, {"xpath": "//div/a/@href | //h3/a/@href", "carry": {"shop": "//h1"}})
    assert [request.carry for request in found] == [{"shop": "Lamps"}] * 3


def test_item_keeps_out_the_value_of_an_item_with_no_link():
    page = "<li><b>9</b></li><li><a href=/1>One</a></li>"
    [request] = requests(page, {"css": "a", "item": "li", "carry": {"price": {"css": "b", "default": 0}}})
    assert request.carry == {"price": 0}


@pytest.mark.parametrize(
    ("page", "kind", "follow"),
    [
        (API, "", {"jmespath": "items[].to.url", "carry": {"price": "price", "shop": "shop"}}),
        (API, "", {"jmespath": "items[].id", "template": "/{}", "carry": {"price": "price", "shop": "shop"}}),
        (API, "", {"jmespath": "items", "template": "/{id}", "carry": {"price": "price", "shop": "shop"}}),
        (
            {"shop": "S", "html": "<tr><td><a href=/1>x</a><td class=p>5<tr><td><a href=/2>y</a>"},
            "",
            {"jmespath": "html", "css": "a", "carry": {"price": ".p", "shop": "shop"}},
        ),
        (
            "<r><t>S</t><i><u>/1</u><p>5</p></i><i><u>/2</u></i></r>",
            "text/xml",
            {"xpath": "//u/text()", "carry": {"price": "p", "shop": "/r/t"}},
        ),
    ],
)
def test_items_of_json_and_xml(page, kind, follow):
    found = [(each.url, *map(str, each.carry.values())) for each in requests(page, follow, kind=kind)]
    assert found == [(SITE + "/1", "5", "S"), (SITE + "/2", "None", "S")]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"jmespath": "html", "css": "b"}, "1"),
        ({"css": "a@href", "jmespath": "html", "many": True, "steps": ["url"]}, [SITE + "/x"]),
        ({"jmespath": "html", "xpath": "//b[1]", "take": "html"}, "<b>1</b>"),
        ({"jmespath": "html", "css": "li", "fields": {"n": "b", "m": ".m"}}, [{"n": "1", "m": "x"}]),
        ({"jmespath": "rows", "fields": {"n": {"jmespath": "h", "css": "td"}}}, [{"n": "2"}, {"n": "3"}]),
        ({"jmespath": "rows[].h", "fields": {"n": {"css": "td"}}}, [{"n": "2"}, {"n": "3"}]),
        ({"jmespath": "rows[].h", "steps": [{"css": "td"}, "number"]}, [2, 3]),
    ],
)
def test_css_reads_html_in_json(field, expected):
    page = {"html": "<li><b>1</b><a class=m href=/x>x</a>", "rows": [{"h": "<tr><td>2"}, {"h": "<td>3"}]}
    assert value(page, field) == expected


@pytest.mark.parametrize(
    ("follow", "message"),
    [
        ({"css": "a", "method": "DELETE"}, "GET or POST"),
        ({"form": {}, "json": {}}, "not both"),
        ({"method": "GET", "json": {}}, "needs the method POST"),
        ({"json": "{"}, "cannot be written as JSON"),
        ({"form": "#search"}, "css selects the form"),
        ({"form": {"a": {"b": 1}}}, "a value of form must be"),
        ({"form": {"a": "secret:KEY"}}, "cannot hold a secret"),
        ({"json": {"a": {"css": "["}}}, "json: '.' is not a CSS selector"),
        ({"css": "a", "carry": {"price": "["}}, "follow 1, carry, field price"),
        ({"css": "a", "carry": 1}, "carry must be a table"),
    ],
)
def test_bad_follows_are_refused(follow, message):
    with pytest.raises(InputError, match=message):
        read_rules([{"follow": follow}])


def test_the_examples_of_the_docs():
    examples = re.findall(r"(?s)```toml\n(.*?)```", (Path(__file__).parents[4] / "docs/forms.md").read_text())
    rules = [rule for example in examples for rule in tomllib.loads(example)["rules"]]
    page = {"data": {"items": {"pageInfo": {"hasNextPage": True, "endCursor": "c"}}}}
    [request] = extract(page, rules=rules, url=SITE + "/graphql").requests
    assert request.body.endswith(b'endCursor } } }","variables":{"after":"c"}}')
