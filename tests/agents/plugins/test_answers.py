"""What URL hooks and page hooks may answer."""

import dataclasses
import datetime
import decimal

import orjson
import pytest

from crawlstream.plugins import Candidate, Drop, Page
from crawlstream.schemas.messages import Task
from crawlstream.schemas.record_size import dumps
from tests.support.topics import validator

META = b'{"n": 123456789012345678901234567890, "x": 1.50, "one": 1}'
TASK = Task(b"12345678", "http://a.test/x", depth=1, parent="http://a.test/", seed="a.test", meta=b'{"k":1}')


def record():
    return dict.fromkeys(field.name for field in dataclasses.fields(Page)) | {
        "schema": 1,
        "id": "i",
        "job": "j",
        "url": TASK.url,
        "seed": "s",
        "depth": 0,
        "status": 200,
        "fetched_at": "2026-01-01T00:00:00Z",
        "elapsed_ms": 1,
        "body": "b",
        "body_bytes": 1,
        "title": "t",
        "meta": orjson.Fragment(META),
        "headers": {"a": "1"},
        "errors": ["e"],
    }


def raising(error):
    def hook(_):
        raise error

    return hook


@pytest.mark.parametrize(
    ("hook", "answer", "expected"),
    [
        ("filter_url", True, (None, None, None)),
        ("filter_url", False, ("filtered", "filter_url of a", None)),
        ("filter_url", Drop("a cart"), ("filtered", "filter_url of a: a cart", None)),
        ("filter_url", None, ("plugin_error", "filter_url of a returned None, not True, False or Drop", None)),
        ("score_url", None, (None, None, None)),
        ("score_url", -7.6, (None, None, -8)),
        ("score_url", float("inf"), (None, None, 100)),
        ("score_url", float("nan"), ("plugin_error", "score_url of a returned nan, not a number or None", None)),
        ("score_url", True, ("plugin_error", "score_url of a returned bool, not a number or None", None)),
        ("score_url", "1", ("plugin_error", "score_url of a returned str, not a number or None", None)),
    ],
)
async def test_a_url_hooks_answer(plugins, hook, answer, expected):
    async def later(_):
        return answer

    for function in (lambda _: answer, later, lambda candidate: later(candidate)):
        assert await plugins({hook: function}).check_url("j", TASK) == expected


async def test_every_filter_comes_before_any_score_and_scores_add_up(plugins):
    calls = []

    def hooks(name, passes, score):
        return {
            "score_url": lambda candidate: calls.append(f"score {name}") or score,
            "filter_url": lambda candidate: calls.append((name, candidate)) or passes,
        }

    candidate = Candidate(TASK.url, "j", "a.test", {"k": 1}, 1, "http://a.test/")
    assert (await plugins(hooks("a", True, 30), hooks("b", True, -5)).check_url("j", TASK)).weight == 25
    assert calls == [("a", candidate), ("b", candidate), "score a", "score b"]
    calls.clear()
    assert (await plugins(hooks("a", False, 1), hooks("b", True, 1)).check_url("j", TASK)).reason == "filtered"
    assert calls == [("a", candidate)]


@pytest.mark.parametrize("value", [b"1" * 5000, b"[" * 200_000 + b"]" * 200_000, b"\xff"], ids=range(3))
async def test_meta_that_python_cannot_read_costs_its_url(plugins, value):
    meta = b'{"a":%b}' % value
    loaded = plugins({"filter_url": bool, "process_page": lambda page: page})
    assert (await loaded.check_url("j", Task(TASK.job, TASK.url, meta=meta))).reason == "plugin_error"
    assert (await loaded.process_page(record() | {"meta": orjson.Fragment(meta)})).reason == "plugin_error"


async def test_a_page_that_is_left_alone_keeps_every_byte(plugins):
    for hook in (lambda page: page, lambda page: None, dataclasses.replace):
        assert dumps(await plugins({"process_page": hook}).process_page(record())) == dumps(record())


async def test_changes_pass_from_plugin_to_plugin_and_leave_the_original(plugins):
    kept = []

    def first(page):
        kept.append(page)
        page.fields["day"] = datetime.date(2026, 1, 2)
        page.headers["b"] = "2"
        page.meta["one"] = True
        page.errors.clear()

    async def second(page):
        return dataclasses.replace(page, title=page.fields["day"] + "\ud800", body=None)

    original = record()
    result = await plugins({"process_page": first}, {"process_page": second}).process_page(original)
    kept[0].fields["late"] = kept[0].headers["late"] = object()
    written = orjson.loads(dumps(result))
    validator("pages").validate(written)
    assert (written["title"], written["body"], written["errors"]) == ("2026-01-02\ufffd", None, None)
    assert (written["fields"], written["headers"]) == ({"day": "2026-01-02"}, {"a": "1", "b": "2"})
    assert b'"meta":{"n":123456789012345678901234567890,"x":1.5,"one":true}' in dumps(result)
    assert dumps(original) == dumps(record())


@pytest.mark.parametrize(
    ("hook", "detail"), [(raising(Drop("old")), ": old"), (lambda _: Drop("old"), ": old"), (lambda _: Drop, "")]
)
async def test_a_dropped_page_goes_no_further(plugins, hook, detail):
    result = await plugins({"process_page": hook}, {"process_page": raising(KeyError())}).process_page(record())
    assert result == ("dropped", "process_page of a" + detail)


@pytest.mark.parametrize(
    ("name", "value", "detail"),
    [
        ("url", "http://b.test/", "changed page.url, which is fixed"),
        ("status", 404, "changed page.status"),
        ("schema", True, "left page.schema unfit"),
        ("price", 3, "set page.price, which a page does not have"),
        ("title", 3, "left page.title unfit to write: Expected `str | null`, got `int`"),
        ("body", b"bytes", "left page.body unfit"),
        ("headers", {"a": 1}, "left page.headers unfit"),
        ("fields", {"price": decimal.Decimal(1)}, "left page.fields unfit to write: Type is not JSON serializable"),
        ("fields", {"raw": orjson.Fragment(b"{")}, "left page.fields unfit"),
        ("fields", [1], "left page.fields unfit"),
        ("meta", {"a": object()}, "left page.meta unfit"),
        ("meta", [], "left page.meta unfit"),
        ("body_base64", "?", "left page.body_base64 unfit"),
        ("body_base64", "YQ==", "left both page.body and page.body_base64 set"),
    ],
)
async def test_a_page_that_breaks_its_schema_is_an_error(plugins, name, value, detail):
    result = await plugins({"process_page": lambda page: setattr(page, name, value)}).process_page(record())
    assert result.reason == "plugin_error" and result.detail.startswith("process_page of a " + detail)


@pytest.mark.parametrize("answer", [False, {}, "page"])
async def test_an_answer_that_is_no_page_is_an_error(plugins, answer):
    result = await plugins({"process_page": lambda _: answer}).process_page(record())
    assert result.detail == f"process_page of a returned {type(answer).__name__}, not a Page, None or Drop"
