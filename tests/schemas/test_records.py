"""Records on their way in and out."""

import base64
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlstream.schemas.codec import FormatError, UnreadableRecordError
from crawlstream.schemas.generate import FOLDER, PACKAGE, python_files, schema_files
from crawlstream.schemas.messages import BATCH, Batcher, Task
from crawlstream.schemas.record_size import dumps, fit_links, fit_page
from crawlstream.schemas.seeds import read_seed_record

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
SEEDS = st.dictionaries(st.sampled_from(["url", "job", "priority", "meta", "refetch"]), VALUES)


def test_the_json_schema_files_are_those_of_the_typed_records():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == schema_files()


@pytest.mark.parametrize("name", python_files())
def test_a_generated_module_is_not_stale(name):
    assert (PACKAGE / name).read_text() == python_files()[name], "Run python -m crawlstream.schemas.generate"


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.binary() | SEEDS.map(lambda seed: json.dumps(seed).encode()))
def test_any_record_is_a_seed_that_can_travel(value):
    name, seed = read_seed_record(value)
    batcher = Batcher()
    batcher.add(seed)
    assert name and BATCH.from_record(batcher.finish()) == [seed]


def test_batches_fit_a_topic_of_one_megabyte():
    batcher, tasks = Batcher(), [Task(b"job", str(n), meta=b"x" * 60_000) for n in range(50)]
    records = [*filter(None, map(batcher.add, tasks)), batcher.finish()]
    assert max(map(len, records)) < 900_000 and [t for record in records for t in BATCH.from_record(record)] == tasks


def test_a_later_format_is_not_taken_for_garbage():
    record = BATCH.to_record([])
    with pytest.raises(FormatError, match="format 2"):
        BATCH.from_record(record[:3] + b"\2" + record[4:])
    with pytest.raises(UnreadableRecordError):
        BATCH.from_record(record + b"more")


@pytest.mark.parametrize("seed", range(20))
def test_a_page_is_cut_to_fit_body_first_and_text_last(seed):
    dice = random.Random(seed)
    body, text = ("".join(dice.choices('a"\0\u00e9\U0001f600', k=dice.randrange(2000, 9000))) for _ in range(2))
    packed = base64.b64encode(body.encode()).decode()
    whole = {"body": body, "body_base64": None} if seed % 2 else {"body": None, "body_base64": packed}
    whole |= {"headers": {"a": "b"}, "title": None, "text": text, "truncated": None}
    limit = dice.randrange(500, len(dumps(whole)))
    cut = json.loads(data := fit_page(dict(whole), limit))
    assert limit * 0.8 - 100 < len(data) <= limit and text.startswith(cut["text"])
    assert cut["truncated"] == (["body"] if cut["text"] == text else ["body", "text"])
    kept = base64.b64decode(cut["body_base64"] or "") + (cut["body"] or "").encode()
    assert body.encode().startswith(kept) and not (kept and cut["text"] != text)


def test_links_are_cut_from_their_end():
    links = [{"url": "x" * n} for n in range(100)]
    data, cut = fit_links({"links": links}, 1000)
    kept = json.loads(data)["links"]
    assert cut and len(data) <= 1000 and kept and kept == links[: len(kept)]


def test_half_a_surrogate_pair_cannot_stop_a_worker():
    assert json.loads(dumps({"title": ["a\ud800"]})) == {"title": ["a\ufffd"]}


def test_whole_chunks_are_dropped_before_the_markdown_is_cut():
    chunks = [{"id": str(number), "headings": [], "text": "x" * 1000} for number in range(10)]
    page = {"text": "t" * 10_000, "chunks": chunks, "markdown": "m" * 10_000, "truncated": None}
    cut = json.loads(fit_page(dict(page), 15_000))
    assert cut == page | {"text": None, "chunks": chunks[:4], "truncated": ["text", "chunks"]}
    cut = json.loads(fit_page(dict(page), 5000))
    assert (cut["chunks"], cut["truncated"]) == (None, ["text", "chunks", "markdown"])
    assert 4000 < len(cut["markdown"]) < 5000
