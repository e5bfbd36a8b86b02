"""A seed's request is the same by whichever way the seed comes."""

import json

import pytest

from crawlstream.client.seeds import SeedBuffer
from crawlstream.jobs.seeds import SeedInput
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.posts import MAX_BODY_BYTES
from crawlstream.schemas.seeds import raw_seed, read_seed_record
from tests.seedfiles.reading import read

URL = "http://a.test/find?x=1"


def from_python(fields):
    buffer = SeedBuffer(lambda: None)
    buffer.extend(fields)
    [seed] = buffer.read()
    buffer.close()
    return seed


@pytest.mark.parametrize(
    ("request_fields", "url", "body"),
    [
        ({"form": {"q": "a b", "n": [1, True], "no": None}}, URL, b"q=a+b&n=1&n=true"),
        ({"method": "post", "form": "q=a"}, URL, b"q=a"),
        ({"method": "POST"}, URL, b""),
        ({"form": {}}, URL, b""),
        ({"method": "GET", "form": {"q": "é"}}, URL + "&q=%C3%A9", None),
        ({"method": "GET"}, URL, None),
        ({"json": [{"a": None, "n": 2**70}]}, URL, b'[{"a":null,"n":1180591620717411303424}]'),
        ({"method": "POST", "json": '{"a": 1}'}, URL, b'{"a":1}'),
    ],
)
def test_every_way_in(request_fields, url, body):
    fields = {"url": URL} | request_fields
    line = json.dumps(fields)
    seeds = [*read(line)[0], *SeedInput([line], None).read(), from_python(fields)]
    found = [read_seed_record(line.encode())[1], *(raw_seed(b"", seed) for seed in seeds)]
    assert [(each.url, each.body, each.meta, each.problem) for each in found] == [(url, body, None, None)] * 4


@pytest.mark.parametrize(
    ("request_fields", "cause"),
    [
        ({"method": "DELETE"}, "GET or POST"),
        ({"form": {}, "json": {}}, "not both"),
        ({"method": "GET", "json": {}}, "needs the method POST"),
        ({"method": "POST", "json": 5}, "an object or an array"),
        ({"form": {"a": {"b": 1}}}, "a value of form"),
        ({"json": ['"' * (MAX_BODY_BYTES // 3)]}, "over 512 KiB"),
    ],
)
def test_a_bad_request_is_never_sent_as_a_get(request_fields, cause):
    fields = {"url": URL} | request_fields
    [seed], [(_, problem)] = read(json.dumps(fields))
    assert cause in problem
    assert not seed.url.startswith("http")
    assert cause in read_seed_record(json.dumps(fields).encode())[1].problem
    with pytest.raises(InputError, match=cause):
        from_python(fields)


def test_a_files_own_columns_stay_in_meta():
    [seed], _ = read(json.dumps({"url": URL, "form": "10-K", "method": "by hand"}))
    assert (raw_seed(b"", seed).body, seed.meta) == (None, {"form": "10-K", "method": "by hand"})


def test_a_record_of_a_post_is_a_seed_for_the_same_post():
    [seed], _ = read(json.dumps({"url": URL, "method": "POST", "request_body": '{"a":1}'}))
    assert raw_seed(b"", seed).body == b'{"a":1}'


def test_other_bodies_are_another_input():
    inputs = [SeedInput([json.dumps({"url": URL, "form": {"q": q}})], None) for q in "ab"]
    assert len({each.scan(print).fingerprint for each in inputs}) == 2
