import pytest

from crawlstream.agents.fetch.access import secrets
from crawlstream.agents.stages.login import form
from tests.support.members import PASSWORD, Members


@pytest.fixture
def password(monkeypatch):
    """Sets the secret `pw`, which is right until a test calls this."""
    monkeypatch.setattr(secrets, "_KEPT_SECONDS", -1)
    monkeypatch.setattr(form, "_FINGERPRINT_COST", 2)
    monkeypatch.setenv("CRAWLSTREAM_SECRET_PW", PASSWORD)
    return lambda text: monkeypatch.setenv("CRAWLSTREAM_SECRET_PW", text)


@pytest.fixture
def members(sim, password):
    """Makes the site that answers for every URL."""

    def make(**arguments):
        sim.web.routes["*"] = Members(**arguments)
        return sim.web.routes["*"]

    return make


@pytest.fixture
def stopped(sim):
    """Runs until a login has paused the job, and gives the cause."""

    def wait():
        def cause():
            assert not sim.result().finished
            return sim.catalog.login_error_of(sim.catalog.current["job"])

        sim.run_until(cause)
        sim.run_for(60)
        return cause()

    return wait
