import random
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import pytest

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import check_options
from crawlstream.schemas.rules import Field, Rule, read_fields, read_rules


def refusal(**options):
    with pytest.raises(InputError) as caught:
        check_options(options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("flag", "field"),
    [
        ("title=h1", Field("title", query="h1")),
        (" next = a.next @href ", Field("next", query="a.next", attribute="href")),
        ("d=meta[name=description]@content", Field("d", query="meta[name=description]", attribute="content")),
        ('m=a[href*="@x"]', Field("m", query='a[href*="@x"]')),
        ("m=a[href*='@']@data-to", Field("m", query="a[href*='@']", attribute="data-to")),
        (r"w=.\@md", Field("w", query=r".\@md")),
        ("größe=use@xlink:href", Field("größe", query="use", attribute="xlink:href")),
        ("نام\u200cها=h1", Field("نام\u200cها", query="h1")),
        ("article=@markdown", Field("article", "builtin", "markdown")),
    ],
)
def test_flags(flag, field):
    assert read_fields(flag) == read_fields([flag]) == (field,)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("h1::text", {"css": "h1", "take": "own_text"}),
        ("div.a ::text", "div.a"),
        ("a.next::attr(href)", "a.next@href"),
        ('li ::attr("data-id")', "li *@data-id"),
        ('a[title="x::text"]', {"css": 'a[title="x::text"]'}),
    ],
)
def test_scrapys_endings(theirs, ours):
    assert read_fields({"a": theirs}) == read_fields({"a": ours})


def test_none_clears():
    assert read_fields("none") == read_fields(["None"]) == read_rules("none") == read_rules([]) == ()


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("div[", "'div[' is not a CSS selector"),
        ("a[href", "is not a CSS selector"),
        ("h1::text, h2::text", "::text can stand only once"),
        ("a::attr(href) b", "can stand only once"),
        ({"css": "img", "attr": "src"}, "as in img@src"),
        ("a@", "is not a CSS selector"),
        ("//h1", "{ xpath ="),
        ("", "css must be text that is not empty"),
        (3, "must be a selector or a table"),
        ("@markdwn", "did you mean markdown?"),
        ({}, "it needs one of css"),
        ({"css": "a", "xpath": "//a"}, "it needs one of css"),
        ({"css": "a", "requierd": True}, "did you mean required?"),
        ({"css": "a", "many": "yes"}, "many must be true or false"),
        ({"css": "a@href", "take": "html"}, "take is for elements"),
        ({"css": "a", "default": float("nan")}, "default must be"),
        ({"xpath": "//a["}, "is not XPath 1.0"),
        ({"xpath": "//a[contain(., 'x')]"}, "did you mean contains?"),
        ({"xpath": "//a[contains(.)]"}, "wrong number of arguments for contains"),
        ({"xpath": "document('other.xml')"}, "no function document"),
        ({"xpath": "//a[@b = $c]"}, "no variables"),
        ({"jmespath": "a[."}, "is not JMESPath"),
        ({"jmespath": "next-page"}, "needs double quotes"),
        ({"jmespath": "a[?lenght(b) > `1`]"}, "did you mean length?"),
        ({"jmespath": "join(a)"}, "wrong number of arguments for join"),
        ({"header": "Set-Cookie"}, "is not a header"),
        ({"css": "a", "steps": ["numbr"]}, "did you mean number?"),
        ({"css": "a", "steps": ["regex"]}, "the step regex is written {"),
        ({"css": "a", "steps": [{"regex": "("}]}, "is not a regular expression"),
        ({"css": "a", "steps": [{"replace": ["a", r"\1"]}]}, "cannot replace"),
        ({"css": "a", "steps": [{"number": ";"}]}, "the decimal mark"),
        ({"css": "a", "steps": [{"date": "%d %b"}]}, "a format with a year"),
        ({"css": "a", "steps": [{"date": "%Y %Q"}]}, "is not a date format"),
        ({"css": "a", "steps": ["required"]}, "beside steps"),
        ({"css": "a", "steps": ["trim"], "fields": {"b": "b"}}, "its steps belong to those fields"),
        ({"css": "a", "fields": {"by": "p["}}, "field by: 'p[' is not"),
        ({"jmespath": "a", "fields": {"by": ".b"}}, "field by: '.b' is not JMESPath"),
    ],
)
def test_a_bad_field_is_refused_by_name(field, cause):
    message = refusal(rules=[{"fields": {"a": "a"}}, {"name": "product", "fields": {"price": field}}])
    assert message.startswith("rules: rule product, field price") and cause in message
    message = refusal(extract={"price": field})
    assert message.startswith("extract: field price") and cause in message


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"url": "/a"}, "rule 2: url is not one of its keys; did you mean urls?"),
        ({"urls": "*", "follow": "a"}, "rule 2: '*' is not a regular expression"),
        ({"urls": "(a{999}){999}", "follow": "a"}, "rule 2: '(a{999}){999}' repeats more"),
        ({"name": "empty"}, "rule empty: it has neither fields nor follow"),
        ({"name": "first", "follow": "a"}, "rule first: another rule has the same name"),
        ({"follow": ["a", "b["]}, "rule 2, follow 2: 'b[' is not"),
        ({"follow": {"css": "a", "template": "/p"}}, "rule 2, follow 1: the template '/p' must have {}"),
        ({"follow": {"css": "a", "increment": 1}}, "rule 2, follow 1: increment needs param"),
        ({"follow": {"css": "a", "param": "p", "increment": 0}}, "rule 2, follow 1: increment must be"),
    ],
)
def test_a_bad_rule_is_refused_by_name(rule, message):
    assert refusal(rules=[{"name": "first", "follow": "a"}, rule]).startswith(f"rules: {message}")


def test_other_slips():
    assert "start each with [[rules]]" in refusal(rules={"fields": {"a": "a"}})
    assert refusal(extract=["a=h1", "a=h2"]) == "extract: field a: it is given twice"
    assert "must be NAME=CSS" in refusal(extract="h1") and "must be NAME=CSS" in refusal(extract="a[rel=next]")
    endless = {"css": "a"}
    endless["fields"] = {"a": endless}
    assert "nested at most 8 deep" in refusal(extract={"a": endless})


def test_any_value_is_refused_or_can_be_stored():
    chance = random.Random(9)
    keys = (
        "css xpath jmespath builtin header take steps many default fields follow urls name namespaces param regex date"
    )
    leaves = [
        "a",
        "a@b",
        "@url",
        "",
        "\0",
        "\ud800",
        "(" * 999,
        "a[::0]",
        "%",
        "trim",
        "{}",
        1,
        2**70,
        1.5,
        True,
        None,
        b"a",
    ]

    def anything(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(leaves)
        if chance.random() < 0.2:
            return [anything(depth - 1)]
        return {chance.choice([*keys.split(), 1]): anything(depth - 1) for _ in range(chance.randint(1, 2))}

    stored = 0
    for _ in range(3000):
        field = {
            chance.choice(["css", "xpath", "jmespath"]): chance.choice(["a", *leaves]),
            chance.choice(keys.split()): anything(2),
        }
        rule = chance.choice(
            [{"fields": {"a": field}}, {"follow": field}, {"follow": "a", chance.choice(keys.split()): anything(2)}]
        )
        try:
            [read] = read_rules([rule])
        except InputError:
            continue
        stored += 1
        assert {msgspec.msgpack.decode(msgspec.msgpack.encode(read), type=Rule)} == {read}
    assert stored > 20


def test_the_stored_form():
    price = {"css": "p@n", "steps": [{"number": ","}], "default": 0, "required": True}
    [rule] = read_rules(
        [{"urls": "/p", "follow": {"jmespath": "n", "param": "p", "increment": 1}, "fields": {"a": price}}]
    )
    assert msgspec.json.encode(rule) == (
        b'{"fields":[{"name":"a","query":"p","attribute":"n","steps":[{"name":"number","arguments":[","]}],'
        b'"default":"0","required":true}],"urls":["/p"],"follow":[{"field":{"name":"1","source":"jmespath",'
        b'"query":"n","many":true},"param":"p","increment":1,"start":1}]}'
    )


def test_the_manuals_examples_are_valid():
    examples = re.findall(r"(?s)```toml\n(.*?)```", (Path(__file__).parents[4] / "docs/extraction.md").read_text())
    assert examples and all(check_options(tomllib.loads(example))["rules"] for example in examples)


def test_no_library_is_loaded_until_a_rule_needs_it():
    code = "import sys; from crawlstream.agents.parse import child, reader; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"lxml", "jmespath", "regex", "dateutil", "trafilatura", "numpy"}.isdisjoint(loaded)
