"""What `update` says that it dropped."""

import contextlib

import pytest
from click.testing import CliRunner

from crawlstream.cli import control as commands
from crawlstream.jobs.control import Change
from crawlstream.schemas.options import check_options


def change(option, before, after):
    return Change(option, check_options({option: before})[option], check_options({option: after})[option])


@pytest.mark.parametrize(
    ("option", "before", "after", "dropped"),
    [
        ("extract", {"title": "h1", "price": ".price", "sku": ".sku"}, {"price": ".cost"}, ("title", "sku")),
        ("extract", {"title": "h1"}, {"title": "h2", "price": ".price"}, ()),
        ("headers", {"X-One": "1", "X-Two": "2"}, {"x-one": "3"}, ("X-Two",)),
        ("headers", {"X-One": "1"}, {}, ("X-One",)),
        ("cookies", {"lang": "en"}, {"Lang": "en"}, ("lang",)),
        ("domains", {"a.example": {"delay": 1}}, {"b.example": {"delay": 1}}, ("a.example",)),
        ("rules", [{"name": "list", "fields": {"a": "a"}}], [{"fields": {"a": "a"}}], ("list",)),
        ("delay", 1, 2, ()),
    ],
)
def test_dropped_entries(option, before, after, dropped):
    result = change(option, before, after)
    assert result.dropped == dropped
    assert ("dropped" in repr(result)) == bool(dropped)


def test_the_command_lists_them(monkeypatch):
    changes = [change("extract", {"title": "h1", "sku": ".sku"}, {"price": ".price"}), change("delay", 1, 2)]
    monkeypatch.setattr(commands, "open_session", contextlib.nullcontext)
    monkeypatch.setattr(commands.control, "update", lambda *_: changes)
    output = CliRunner().invoke(commands.update, ["shop", "--extract", "price=.price", "--delay", "2"]).output
    assert output.count("Dropped") == 1
    assert "Dropped from extract: title, sku. `update` replaces the whole list" in output
