import pytest

from crawlstream.agents.plugins.loading import Loaded
from crawlstream.agents.plugins.plugins import Plugins
from tests.agents.fetch.conftest import net, pytest_pyfunc_call  # noqa: F401


@pytest.fixture
def plugins():
    """Makes plugins named a, b and so on, each from a dict of its hooks."""
    return lambda *hooks, timeout=60: Plugins([Loaded(*each) for each in zip("abc", hooks, strict=False)], timeout)
