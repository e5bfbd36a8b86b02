import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import orjson
import psutil
import pytest

from crawlstream.agents.parse import processes, reader
from crawlstream.agents.parse.rules.limits import MAX_ERRORS, MAX_FIELD_CHARS
from crawlstream.schemas.rules import Field, Follow, Rule, read_fields
from crawlstream.schemas.steps import Step
from tests.agents.parse.rules.helpers import apply, extract, reader_of, value
from tests.support.processes import until

BACKTRACKING = {"css": "h1", "steps": [{"regex": "(a+)+$"}]}
HARD = "<h1>" + "a" * 60 + "!</h1><a href=/next>Next</a>" + "<div>" * 200


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(reader, "cpu_limit", lambda size: 0.3)


@pytest.mark.parametrize(
    "field",
    [
        BACKTRACKING,
        {"xpath": "//*[count(.//*[count(.//*[count(.//*[count(.//*[count(.//*)])])])]) < 0]"},
    ],
    ids=["regex", "xpath"],
)
def test_a_slow_field_costs_only_itself(hurried, field):
    document = extract(HARD, rules=[{"follow": "a", "fields": {"before": "a", "slow": field, "after": "a@href"}}])
    assert document.fields == {"before": "Next", "slow": None, "after": "/next"}
    assert document.errors == ["rule 1, field slow: it took more than 0.3 s"] and document.follow


def test_a_selector_that_could_backtrack_gets_its_answer():
    assert value(HARD, "div:has(div:has(div:has(div:has(div:has(div:has(p))))))") is None


def test_many_slow_fields_do_not_add_up(hurried):
    document = extract(HARD, {"first": "a"} | {f"slow{number}": BACKTRACKING for number in range(10)})
    assert document.fields["first"] == "Next"
    assert ["not tried" in error for error in document.errors] == [False] * 3 + [True] * 7


def test_a_field_cannot_take_all_memory():
    document = extract(
        "<p>" + "a" * 2_000_000, {"big": {"css": "p", "steps": [{"replace": [".+", r"\g<0>" * 700]}]}, "n": "b"}
    )
    assert document.errors == ["extract, field big: it takes too much memory"] and "n" in document.fields


def test_fields_are_cut_to_size():
    document = extract("<div>" * 100 + "a" * 200_000, rules=[{"fields": {"all": {"css": "div", "many": True}}}])
    assert sum(map(len, document.fields["all"])) == MAX_FIELD_CHARS - len("all") and document.truncated == ["fields"]


def test_errors_are_few():
    errors = extract("<p>", {f"f{number}": {"css": "b", "required": True} for number in range(400)}).errors
    assert len(errors) == MAX_ERRORS + 1 and errors[-1] == "380 more fields failed"


def test_any_json_can_be_written():
    body = r'[NaN, 1e999, "\ud800", {"\udc00": 1}, 9223372036854775807, 123456789012345678901234567890]'
    found = value(body, {"jmespath": "@"}, "application/json")
    assert found == [None, None, "\ufffd", {"\ufffd": 1}, 2**63 - 1, "123456789012345678901234567890"]
    deep = extract("[" * 400 + "]" * 400, {"a": {"jmespath": "@"}}, kind="application/json")
    assert orjson.dumps(deep.fields).count(b"[") == 64 and deep.truncated == ["fields"]
    assert "too deep" in extract("[" * 100_000, {"a": {"jmespath": "@"}}, kind="application/json").errors[0]


def test_xml_loads_nothing(tmp_path, site):
    (tmp_path / "text").write_text("from a file")
    (tmp_path / "dtd").write_text('<!ENTITY e "from a file">')
    web, folder = site(), tmp_path.as_uri()
    for doctype in (
        f'[<!ENTITY e SYSTEM "{folder}/text">]',
        f'[<!ENTITY % p SYSTEM "{folder}/dtd"> %p;]',
        f'SYSTEM "{folder}/dtd"',
        f'SYSTEM "{web / "dtd"}" [<!ENTITY e SYSTEM "{web / "text"}">]',
    ):
        document = extract(f"<!DOCTYPE a {doctype}><a>own &e;</a>", {"a": {"xpath": "string(/a)"}}, kind="text/xml")
        assert document.fields["a"].startswith("own") and "from a file" not in document.fields["a"]
    assert not web.log


def test_entities_do_not_multiply():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    document = extract(
        f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><a>&e10;</a>', {"a": {"xpath": "/a"}}, kind="text/xml"
    )
    assert len(document.fields["a"] or "") < 2_000_000 and document.errors


@pytest.mark.parametrize(
    "field",
    [
        Field("x", "python", "os:getcwd"),
        Field("x", "builtin", "later"),
        Field("x", query="p["),
        Field("x", "xpath", "document('other.xml')"),
        Field("x", query="p", steps=(Step("later"),)),
        Field("x", query="p", steps=(Step("regex"),)),
        Field("x", query="p", steps=(Step("regex", ("(",)),)),
        Field("x", query="b", default="{", required=True),
        Field("x", "builtin", "url", fields=(Field("y", query="p"),), steps=(Step("later"),)),
    ],
)
def test_a_stored_rule_that_submit_would_refuse(field):
    rule = Rule((field, Field("good", query="p")), follow=(Follow(field, param="", increment=-1),))
    document = apply(reader_of((), (rule,)), "<p>text")
    assert document.fields["good"] == "text" and any(error.startswith("rule 1, field x") for error in document.errors)


@pytest.mark.parametrize("pattern", ["(", "((a{999}){999}){999}", "(a|aa)+(?<=a)$"])
def test_a_url_pattern_cannot_stall(pattern):
    rules = Rule((Field("a", query="p"),), urls=(pattern,)), Rule((Field("b", query="p"),), urls=("!",))
    document = apply(reader_of((), rules), "<p>text", url="http://shop.test/" + "a" * 80 + "!")
    assert document.fields == {"b": "text"} and document.errors[0].startswith("rule 1: ")


def test_a_url_pattern_that_would_backtrack_gets_its_answer():
    rules = Rule((Field("a", query="p"),), urls=("(a|aa)+$",)), Rule((Field("b", query="p"),), urls=("(a|aa)+$|!",))
    document = apply(reader_of((), rules), "<p>text", url="http://shop.test/" + "a" * 80 + "!")
    assert (document.fields, document.errors) == ({"b": "text"}, [])


def test_threads_get_their_own_answers_even_after_their_processes_were_killed():
    rules = reader_of(read_fields("n=p"), ())
    with ThreadPoolExecutor(2) as threads:
        for _ in range(2):
            found = list(threads.map(lambda number: apply(rules, f"<p>{number}"), range(100)))
            assert [(each.fields, each.errors) for each in found] == [({"n": str(n)}, []) for n in range(100)]
            for process in processes._idle:
                process._child.kill()


def test_the_process_has_no_secret_and_ends_with_its_worker(monkeypatch):
    monkeypatch.setenv("CRAWLSTREAM_SECRET_LOGIN", "hush")
    code = "from crawlstream.agents.parse import processes; processes.start(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        [child] = psutil.Process(worker.pid).children()
        assert "TZ" in (environment := until(child.environ, str)) and "hush" not in environment.values()
        worker.kill()

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert until(ended, str)
