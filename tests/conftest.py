import pytest

from crawlstream.local.broker import LocalBroker
from tests.support.sites import Site

collect_ignore = ["integrations"]  # `make integrations` names the folder


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Shared by the tests that do it no harm. Each takes a prefix of its own."""
    with LocalBroker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def site():
    """Makes sites, and stops them after the test."""
    made = []
    yield lambda *arguments, **more: made.append(Site(*arguments, **more)) or made[-1]
    for each in made:
        each.stop()


@pytest.fixture
def simulate(tmp_path_factory, monkeypatch):
    """Makes a Simulation, with the hooks of a plugin if any are given."""
    made = []

    def make(**arguments):
        from tests.support.simulation import Simulation  # it imports the whole pipeline

        made.append(Simulation(tmp_path_factory.mktemp("simulation"), monkeypatch, **arguments))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def sim(simulate):
    return simulate()
