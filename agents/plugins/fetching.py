"""The `fetch` hooks, as a transport around the fetcher's. The first plugin is the outermost."""

import asyncio
from collections.abc import Sequence

import httpx

from crawlstream.agents.fetch.gate import LONGEST_WAIT, PostponedError
from crawlstream.agents.fetch.transport import read_whole
from crawlstream.agents.plugins.calls import Call, HookError, WrongAnswerError, kind_of
from crawlstream.agents.plugins.hooks import Hook
from crawlstream.schemas.http import FetchError

_MOST_SENDS = 10  # the hook's clock stands still during each
_MOST_POSTPONEMENTS, _MOST_NOTED = 3, 10_000


def wrap(hooks: Sequence[Hook], transport: httpx.AsyncBaseTransport) -> httpx.AsyncBaseTransport:
    for hook in reversed(hooks):
        transport = _Layer(hook, transport)
    return transport


class _Layer(httpx.AsyncBaseTransport):
    def __init__(self, hook: Hook, inner: httpx.AsyncBaseTransport) -> None:
        self._hook = hook
        self._inner = inner
        self._postponed: dict[httpx.URL, int] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, exchange = request.url, _Exchange(self._hook, self._inner, request)
        try:
            response: httpx.Response = await self._hook.stepper.run(exchange.run)
        except HookError as error:
            if exchange.failure and exchange.gave_up:
                raise exchange.failure from exchange.failure.__cause__
            raise self._failed(url, error) from None
        except PostponedError:
            if exchange.sends > 1 and self._goes_round(url):
                what = f"sends again, and the host's delay keeps that request over {LONGEST_WAIT:g} s away"
                raise self._failed(url, HookError(what)) from None
            raise
        finally:
            await exchange.close()
        if self._postponed:
            self._postponed.pop(url, None)
        return response

    def _failed(self, url: httpx.URL, error: HookError) -> FetchError:
        # An outer plugin may have put a secret in the query.
        return FetchError("plugin_error", self._hook.failed(str(url).partition("?")[0], error), False)

    def _goes_round(self, url: httpx.URL) -> bool:
        """A postponed URL starts over, so it would repeat its first request for ever."""
        count = self._postponed.pop(url, 0) + 1
        if count < _MOST_POSTPONEMENTS:
            self._postponed[url] = count
            if len(self._postponed) > _MOST_NOTED:
                del self._postponed[next(iter(self._postponed))]
        return count >= _MOST_POSTPONEMENTS


class _Exchange:
    """One call of a hook, and the requests that it sends."""

    _call: Call

    def __init__(self, hook: Hook, inner: httpx.AsyncBaseTransport, request: httpx.Request) -> None:
        self.sends = 0
        self.failure: httpx.RequestError | None = None  # of the last request
        self.gave_up = False
        self._hook = hook
        self._inner = inner
        self._request = request
        self._origin = _origin(request.url)
        self._turn = asyncio.Lock()  # the fetch counts as one open request
        self._sending: set[asyncio.Task[httpx.Response | None]] = set()

    async def run(self, call: Call) -> httpx.Response:
        self._call = call
        try:
            response = await self._hook.function(self._request, self._send)
            if not isinstance(response, httpx.Response):
                raise WrongAnswerError(f"returned {kind_of(response)}, not an httpx.Response")
        except Exception:
            self.gave_up = True
            raise
        if not (isinstance(response.status_code, int) and 100 <= response.status_code <= 999):
            raise WrongAnswerError("returned a response whose status is not of three digits")
        return await read_whole(response)

    async def close(self) -> None:
        """No request outlives its turn at the host."""
        for task in self._sending:
            task.cancel()
        if self._sending:
            await asyncio.wait(self._sending)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        if not isinstance(request, httpx.Request):
            raise WrongAnswerError(f"sent {kind_of(request)}, not an httpx.Request")
        await request.aread()
        if self._call.over:
            raise RuntimeError("send cannot be used after its fetch has ended")
        # Another host has its own robots.txt, delay and blocks, and must not get this one's credentials.
        if _origin(request.url) != self._origin:
            raise WrongAnswerError(f"sent a request to another origin, {_origin(request.url)}")
        self.sends += 1
        if self.sends > _MOST_SENDS:
            self._call.abort(HookError(f"sent more than {_MOST_SENDS} requests"))
            raise asyncio.CancelledError
        task = asyncio.Task(self._pass_on(request))  # not `create_task`, which would make it the hook's own
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        response = await task
        if response is None:
            raise self.failure or asyncio.CancelledError
        return response

    async def _pass_on(self, request: httpx.Request) -> httpx.Response | None:
        self._call.waits += 1
        try:
            async with self._turn:
                self.failure = None
                response = await self._inner.handle_async_request(request)
            response.request = request
            await response.aread()
            return response
        except httpx.LocalProtocolError as error:
            self._call.abort(HookError(f"sent a request that is not valid: {error}"))
        except httpx.RequestError as error:
            self.failure = error
        except Exception as error:  # the gate's, or an inner plugin's failure: this hook has no say
            self._call.abort(error)
        finally:
            self._call.waits -= 1
        return None


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
