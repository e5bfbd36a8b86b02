import pytest

from crawlstream.agents.parse.content.jsonld import read_jsonld
from crawlstream.agents.parse.dom import parse_html

A = {"name": "A"}
B = {"name": "B"}
READABLE = [
    ('<!-- {"name": "A"} -->', [A]),
    ('//<![CDATA[\n{"name": "A",}\n//]]>', [A]),
    ('/*<![CDATA[*/{"name": "A"};/*]]>*/', [A]),
    ('\ufeff{"name": "A"}', [A]),
    ('var data = {"name": "A"};', [A]),
    ('{"name": "A", // a remark\n /* another */ "url": "http://a.test/"}', [A | {"url": "http://a.test/"}]),
    ('{"name": "a\nb\x01", "list": [1,,2,],}', [{"name": "a\nb\x01", "list": [1, 2]}]),
    ('{"name": "A"}{"name": "B"}', [A, B]),
    ('{"name": "A"},\n{"name": "B"};', [A, B]),
    ('{"name": "A"\n "id": 12345678901234567890123}', [A | {"id": 12345678901234567890123}]),
    ("{&quot;name&quot;: &quot;A &amp; B&quot;}", [{"name": "A & B"}]),
    ("{&#034;name&#034;: &#034;A&#034;}", [A]),
    ('{"name": "A &quot;B&quot;",}', [{"name": "A &quot;B&quot;"}]),
    (r'{"name": "it\'s C:\dir \& \x41\u00e9 \user"}', [{"name": r"it's C:\dir & Aé \user"}]),
    ('{"name": "The 5" kettle, called "Sam""}', [{"name": 'The 5" kettle, called "Sam"'}]),
    ("{name: 'A'}", [A]),
    ('[[{"@graph": [{"@graph": {"name": "A"}}, 3]}], {"name": "B"}]', [A, B]),
    ('{"@type": "T", "@graph": [{"name": "A"}]}', [{"@type": "T"}, A]),
    ("<!-- -->", []),
    (" ", []),
]


def read(script, media_type="application/ld+json"):
    return read_jsonld(parse_html(f'<script type="{media_type}">{script}</script>'))


@pytest.mark.parametrize(("script", "objects"), READABLE)
def test_scripts_as_sites_write_them(script, objects):
    assert read(script) == (objects, [])


@pytest.mark.parametrize(
    "script",
    ['{"name": "A', '{"name": "A"', '{"price": , "name": "A"}', '{"price": 1 299}', '{"a": [1 299]}', "{{ x }}"],
)
def test_no_value_is_invented(script):
    objects, [problem] = read(script)
    assert objects == [] and problem.startswith("a script is not JSON")


def test_a_whole_object_before_a_broken_one_is_kept():
    assert read('{"name": "A"}}') == ([A], ["a script is not JSON after its first value"])


def test_deep_nesting_is_a_problem():
    assert read("[" * 100_000) == ([], ["a script is JSON that is nested too deep"])


@pytest.mark.parametrize("media_type", [" Application/LD+JSON; charset=utf-8", "application/ld json", "text/json-ld"])
def test_odd_types(media_type):
    assert read('{"name": "A"}', media_type) == ([A], [])


def test_other_json_is_not_read():
    assert read('{"name": "A"}', "application/json") == ([], [])
