"""`crawlstream process --from`, with the examples and the manual's code."""

import json
import re
import sys

import pytest
from click.testing import CliRunner

from crawlstream.cli import cli
from crawlstream.schemas.errors import InputError
from tests.export.samples import record, written
from tests.processors.running import page
from tests.support.processes import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("mine", None)


def process(reference, path):
    arguments = ["process", str(reference), "--from", str(path)]
    result = CliRunner().invoke(cli, arguments, standalone_mode=False, catch_exceptions=False)
    result.lines = [json.loads(line) for line in result.stdout.splitlines()]
    return result


def prices(path):
    visits = [("a", 10), ("b", 5), ("a", 12), ("a", None), ("b", 5), ("a", 9.5)]
    return written(path, [page(url=f"http://{host}.test/", fields={"price": price}) for host, price in visits])


ALERT = {
    "topic": "alerts",
    "key": "http://a.test/",
    "time": "2026-03-01T12:00:00.250000Z",
    "value": {"url": "http://a.test/", "before": 12, "price": 9.5},
}


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.gz", ".csv", ".parquet"])
def test_price_alerts(tmp_path, ending):
    result = process(f"{EXAMPLES}/price_alerts.py:price_drops", prices(tmp_path / f"pages{ending}"))
    assert result.lines == [ALERT]
    assert (result.return_value, result.stderr) == (0, "6 records read, 1 written, 0 failed.\n")


def test_the_manuals_first_processor_is_found_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text(
        re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/processors.md").read_text())[1]
    )
    assert process("mine:price_drops", prices(tmp_path / "pages.jsonl")).lines == [ALERT]


def test_domain_counts(tmp_path):
    visits = [
        ("www.a.co.uk", "00:59", 200),
        ("b.test", "00:10", 200),
        ("a.co.uk", "01:00", 200),
        ("a.co.uk", "00:58", 404),
    ]
    pages = [
        page(url=f"http://{host}/", fetched_at=f"2026-03-01T12:{at}Z", status=status) for host, at, status in visits
    ]
    lines = process(EXAMPLES / "domain_counts.py", written(tmp_path / "pages.jsonl", pages)).lines
    assert {line["key"]: (line["value"]["pages"], line["value"]["errors"]) for line in lines} == {
        "a.co.uk 2026-03-01T12:00:00Z": (2, 1),
        "a.co.uk 2026-03-01T12:01:00Z": (1, 0),
        "b.test 2026-03-01T12:00:00Z": (1, 0),
    }


def test_check_links(tmp_path):
    links = [{"url": url, "text": None, "rel": None} for url in ("http://www.a.test/in", "http://b.test/out")]
    records = [record(0, "links", links=links), record(1, "links", links=links)]
    records.append(record(2, "links", job="outbound", url="http://b.test/out", links=links))
    lines = process(EXAMPLES / "check_links.py", written(tmp_path / "links.jsonl.gz", records, "links")).lines
    seed = {"url": "http://b.test/out", "job": "outbound", "meta": {"found_on": "http://a.test/0"}}
    assert [(line["topic"], line["value"]) for line in lines] == [("seeds", seed)]


SECOND = """
from crawlstream.processors import processor

@processor("second", reads="alerts", writes=["savings"])
async def second(alert, context):
    print("not in the output")
    context.emit("savings", key=context.key, value=alert["before"] - alert["price"])
"""


def test_it_reads_what_another_printed_and_shows_a_failure(tmp_path):
    (tmp_path / "mine.py").write_text(SECOND)
    lines = [ALERT, ALERT | {"topic": "other"}, {"before": 3, "price": 1}, {"price": 1}]
    (tmp_path / "alerts.jsonl").write_text("\n".join(map(json.dumps, lines)))
    result = process("mine", "alerts.jsonl")
    first, bare, failed = result.lines
    assert first == ALERT | {"topic": "savings", "value": 2.5} and bare["value"] == 2
    assert (failed["topic"], failed["value"]["error"]) == ("second.failed", "KeyError: 'before'")
    assert result.return_value == 1 and 'mine.py", line 7, in second' in result.stderr


@pytest.mark.parametrize(
    ("code", "reference", "path", "message"),
    [
        ("", "absent:f", "a", "no module absent is installed or in"),
        (SECOND, "mine:third", "a", "has no third"),
        ("def f(a, b): ...", "mine:f", "a", "lacks a decorator"),
        ("", "mine", "a", "no function with @processor"),
        (SECOND + "again = second", "mine", "a", "one of :second, :again"),
        ("\n1 / 0", "mine:f", "a", r"ZeroDivisionError: division by zero \(mine.py, line 2\)"),
        (SECOND.replace("savings", "pages"), "mine", "a", "pages is the crawl's own"),
        (SECOND, "mine", "a.jsonl", "Cannot read a.jsonl: No such file"),
        (SECOND, "mine", "a.parquet", "must be exported as .jsonl"),
    ],
)
def test_what_cannot_be_loaded_or_read_gets_a_clear_error(tmp_path, code, reference, path, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(InputError, match=message):
        process(reference, path)
