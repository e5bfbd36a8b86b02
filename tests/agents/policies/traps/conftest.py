"""A real `seen` table for the trap rules."""

import pytest

from crawlstream.streams.staged import StagedTable
from crawlstream.streams.store import Store, store_options


@pytest.fixture
def table(tmp_path):
    store = Store(tmp_path / "seen", store_options(1), "topic", 1, 3600)
    yield StagedTable(store, lambda: None)
    store.close()
