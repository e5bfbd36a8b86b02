"""Runs the `async def` tests of this folder, each on a loop of its own with a `net` of loopback servers."""

import asyncio
import inspect
import time

import pytest
import uvloop

from crawlstream.agents.fetch import deadline
from crawlstream.agents.fetch.network import connection, pool
from tests.agents.fetch.net import Net


class SkippingLoop(asyncio.SelectorEventLoop):
    """Its time can be moved on, so that a timeout of a minute takes none and cannot come early."""

    skipped = 0.0

    def time(self):
        return time.monotonic() + self.skipped


@pytest.fixture
def net(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):  # they are named in errors
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return Net()


@pytest.fixture(params=[uvloop.new_event_loop, asyncio.new_event_loop], ids=["uvloop", "asyncio"])
def each_loop(request, net):
    net.new_loop = request.param


@pytest.fixture
def skip(net, monkeypatch):
    """`skip(seconds)` moves time on, for the loop and for the fetcher."""
    net.new_loop = SkippingLoop
    for module in (deadline, connection, pool):
        monkeypatch.setattr(module, "monotonic", lambda: asyncio.get_running_loop().time())

    def move_on(seconds):
        asyncio.get_running_loop().skipped += seconds

    return move_on


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    net = pyfuncitem.funcargs.get("net") or Net()

    async def run():
        async with net:
            await test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})

    with asyncio.Runner(loop_factory=net.new_loop) as runner:
        runner.run(run())
    return True
