import pytest

from tests.agents.fetch.browser.harness import PostSite, RenderHarness


@pytest.fixture(scope="package")
def _running():
    with RenderHarness() as running:
        yield running


@pytest.fixture
def harness(_running):
    yield _running
    errors, _running.errors[:] = list(_running.errors), []
    # Playwright leaves a future of its own behind when its driver is killed, which is collected at any later time.
    assert [each for each in errors if "while reading from the driver" not in str(each.get("exception"))] == []
    assert _running.fetcher.bytes_in_flight == 0


@pytest.fixture
def site():
    """Makes sites that also take a request's body."""
    made = []
    yield lambda *arguments, **more: made.append(PostSite(*arguments, **more)) or made[-1]
    for each in made:
        each.stop()
