import pytest

from tests.render.stage import PostSite, Stage


@pytest.fixture(scope="package")
def _running():
    with Stage() as running:
        yield running


@pytest.fixture
def stage(_running):
    yield _running
    assert _running.errors == []
    assert _running.fetcher.bytes_in_flight == 0


@pytest.fixture
def site():
    """Makes sites that also take a request's body."""
    made = []
    yield lambda *arguments, **more: made.append(PostSite(*arguments, **more)) or made[-1]
    for each in made:
        each.stop()
