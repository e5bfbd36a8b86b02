import pytest

from crawlstream.streams.staged import StagedTable
from crawlstream.streams.store import Store, store_options


def opened(path, topic="topic", barrier=100, max_age=1000):
    return Store(path / "table", store_options(1), topic, barrier, max_age)


@pytest.mark.parametrize(
    ("change", "words"),
    [({}, None), ({"topic": "new"}, "since deleted"), ({"barrier": 7}, "ahead of Kafka"), ({"max_age": -1}, "too old")],
)
def test_a_store_is_kept_only_if_it_is_a_prefix_of_its_changelog(tmp_path, caplog, change, words):
    store = opened(tmp_path)
    store.write([(b"key", b"value")], 7, synced=True)
    store.close()
    store = opened(tmp_path, **change)
    assert (store.offset, store.get(b"key")) == ((-1, None) if words else (7, b"value"))
    assert words in caplog.text if words else not caplog.text
    store.close()


def test_reads_see_staged_writes_and_rocksdb_sees_only_committed_ones(tmp_path):
    store = opened(tmp_path)
    table = StagedTable(store, lambda: None)
    table.put(b"a", b"1")
    table.put(b"b", b"1")
    assert table.freeze() == {b"a": b"1", b"b": b"1"}
    table.delete(b"a")
    assert (table.get(b"a"), table.get(b"b"), store.get(b"b")) == (None, b"1", None)
    table.apply(3)
    assert (store.get(b"a"), store.offset, list(table.scan(b"a")), list(table.scan(b"b"))) == (
        b"1",
        3,
        [],
        [(b"b", b"1")],
    )
    store.close()
