import json

from crawlstream.agents.parse.reader import PageReader
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.rules import read_fields, read_rules

URL = "http://shop.test/list/all?sort=name"


def reader_of(fields=(), rules=(), keep=("text", "links")):
    """Its documents follow only what the rules find."""
    return PageReader(JobOptions(extract=fields, rules=rules, keep=keep, follow_links=False), "bot")


def apply(reader, body, kind="text/html", *, url=URL, status=200, headers=(), cut=False):
    """A body that is not text is sent as JSON."""
    if not isinstance(body, str | bytes):
        body, kind = json.dumps(body), "application/json"
    body = body.encode() if isinstance(body, str) else body
    return reader.read(reader.request(url, status, {"content-type": kind, **dict(headers)}, body, cut=cut))


def extract(body, fields=(), rules=(), kind="text/html", want_link_text=True, **more):
    keep = ("text", "links") if want_link_text else ("text",)
    return apply(reader_of(read_fields(fields), read_rules(rules), keep), body, kind, **more)


def value(body, field, kind="text/html", **more):
    document = extract(body, {"x": field}, kind=kind, **more)
    assert not document.errors
    return document.fields["x"]


def same(found, expected):
    """Unlike ==, it tells 1 from 1.0 and True."""
    return json.dumps(found) == json.dumps(expected)
