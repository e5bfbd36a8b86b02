"""Fixtures that make plugins from plain functions."""

import pytest

from crawlstream.agents.plugins.loading import LoadedPlugin
from crawlstream.agents.plugins.plugins import Plugins
from tests.agents.fetch.conftest import net, pytest_pyfunc_call  # noqa: F401


@pytest.fixture
def plugins():
    """Makes plugins named a, b and so on, each from a dict of its hooks."""
    return lambda *hooks, timeout=60: Plugins(
        [LoadedPlugin(*each) for each in zip("abc", hooks, strict=False)], timeout
    )
