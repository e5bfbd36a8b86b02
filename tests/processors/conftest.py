import pytest

from crawlstream.processors import processor
from tests.processors.running import RunningProcessor
from tests.support.simulation import FakeTimeLoop


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs a function as the processor `p`, which by default reads JSON values and writes `out`."""
    loop = FakeTimeLoop(monkeypatch)
    made = []

    def make(function, **options):
        declared = processor("p", **{"reads": "in", "writes": ["out"]} | options)(function)
        made.append(RunningProcessor(declared, loop, tmp_path))
        return made[-1]

    yield make
    for each in made:
        each.close()
    loop.shut_down()
