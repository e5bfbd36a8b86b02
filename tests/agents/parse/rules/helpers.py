import json

from crawlstream.agents.parse.document import read_document
from crawlstream.agents.parse.rules.extractor import Extractor
from crawlstream.schemas.rules import read_fields, read_rules

URL = "http://shop.test/list/all?sort=name"


def apply(extractor, body, kind="text/html", *, url=URL, status=200, headers=(), cut=False, want_link_text=True):
    """The document, which follows only what the rules find. A body that is not text is sent as JSON."""
    if not isinstance(body, str | bytes):
        body, kind = json.dumps(body), "application/json"
    body = body.encode() if isinstance(body, str) else body
    headers = {"content-type": kind, **dict(headers)}
    document = read_document(url, headers, body, token="bot", want_text=True, want_link_text=want_link_text, cut=cut)
    document.follow = []
    if extractor.may_apply(url):
        extractor.apply(url, status, headers, document, want_link_text=want_link_text, cut=cut)
    return document


def extract(body, fields=(), rules=(), kind="text/html", **more):
    return apply(Extractor(read_fields(fields), read_rules(rules)), body, kind, **more)


def value(body, field, kind="text/html", **more):
    document = extract(body, {"x": field}, kind=kind, **more)
    assert not document.errors
    return document.fields["x"]


def same(found, expected):
    """Unlike ==, it tells 1 from 1.0 and True."""
    return json.dumps(found) == json.dumps(expected)
