"""The `fetch` hooks, as a transport around the fetcher's. The first plugin is the outermost."""

import asyncio
from collections.abc import Sequence

import httpx

from crawlstream.agents.fetch.gate import LONGEST_WAIT, PostponedError
from crawlstream.agents.fetch.httpx_transport import read_whole
from crawlstream.agents.plugins.calls import DroppedError, HookCall, HookError, WrongAnswerError, type_name
from crawlstream.agents.plugins.hooks import Hook
from crawlstream.agents.plugins.sent_cookies import SentCookies
from crawlstream.schemas.http import FetchError

_MAX_SENDS = 10  # there must be a limit, because time in `send` does not count towards the timeout
_MAX_POSTPONEMENTS = 3
_MAX_POSTPONED_URLS = 10_000


def wrap(hooks: Sequence[Hook], transport: httpx.AsyncBaseTransport) -> httpx.AsyncBaseTransport:
    for hook in reversed(hooks):
        transport = _HookTransport(hook, transport)
    return transport


class _HookTransport(httpx.AsyncBaseTransport):
    """Hands each request to one `fetch` hook, whose `send` leads to the inner transport."""

    def __init__(self, hook: Hook, inner: httpx.AsyncBaseTransport) -> None:
        self._hook = hook
        self._inner = inner
        self._postponements: dict[httpx.URL, int] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url  # the hook may change the request
        exchange = _Exchange(self._hook, self._inner, request)
        try:
            response: httpx.Response = await self._hook.async_runner.run(exchange.run)
        except HookError as error:
            if exchange.send_error and exchange.hook_raised:
                # The request's failure decides the URL's fate. An error of the hook's own is still logged.
                if exchange.hook_raised_own_error and not isinstance(error, DroppedError):
                    self._report(url, error)
                raise exchange.send_error from exchange.send_error.__cause__
            raise self._plugin_error(url, error) from None
        except PostponedError:
            if exchange.sends > 1 and self._postponed_too_often(url):
                detail = f"sends again, and the host's delay keeps that request over {LONGEST_WAIT:g} s away"
                raise self._plugin_error(url, HookError(detail)) from None
            raise
        finally:
            await exchange.close()
        if self._postponements:
            self._postponements.pop(url, None)
        return response

    def _plugin_error(self, url: httpx.URL, error: HookError) -> FetchError:
        return FetchError("plugin_error", self._report(url, error), False)

    def _report(self, url: httpx.URL, error: HookError) -> str:
        without_query = str(url).partition("?")[0]  # an outer plugin may have put a secret in the query
        return self._hook.report_failure(without_query, error)

    def _postponed_too_often(self, url: httpx.URL) -> bool:
        """Counts that the hook's second or later request was postponed, and says whether to give up on the URL.

        A postponed URL starts over, so without a limit it would repeat its first request for ever.
        """
        count = self._postponements.pop(url, 0) + 1
        if count >= _MAX_POSTPONEMENTS:
            return True
        self._postponements[url] = count
        if len(self._postponements) > _MAX_POSTPONED_URLS:
            oldest = next(iter(self._postponements))
            del self._postponements[oldest]
        return False


class _Exchange:
    """One call of a `fetch` hook, and the requests that it sends."""

    _call: HookCall

    def __init__(self, hook: Hook, inner: httpx.AsyncBaseTransport, request: httpx.Request) -> None:
        self.sends = 0
        self.send_error: httpx.RequestError | None = None  # of the last request
        self.hook_raised = False  # or returned no response
        self.hook_raised_own_error = False  # as opposed to letting an error from `send` pass
        self._hook = hook
        self._inner = inner
        self._request = request
        self._origin = _origin(request.url)
        self._cookies = SentCookies(request)
        self._send_lock = asyncio.Lock()  # the host's limit counts the whole fetch as one request
        self._send_tasks: set[asyncio.Task[httpx.Response | None]] = set()

    async def run(self, call: HookCall) -> httpx.Response:
        self._call = call
        try:
            response = await self._hook.function(self._request, self._send)
            if not isinstance(response, httpx.Response):
                raise WrongAnswerError(f"returned {type_name(response)}, not an httpx.Response")
        except Exception as error:
            self.hook_raised = True
            self.hook_raised_own_error = not isinstance(error, httpx.RequestError | WrongAnswerError)
            raise
        if not (isinstance(response.status_code, int) and 100 <= response.status_code <= 999):
            raise WrongAnswerError("returned a response whose status is not of three digits")
        whole = await read_whole(response)
        self._cookies.pass_on(response, whole)
        return whole

    async def close(self) -> None:
        """Cancels the requests that the hook left running, so that none outlives the fetch."""
        for task in self._send_tasks:
            task.cancel()
        if self._send_tasks:
            await asyncio.wait(self._send_tasks)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        """The `send` that the hook is given."""
        if not isinstance(request, httpx.Request):
            raise WrongAnswerError(f"sent {type_name(request)}, not an httpx.Request")
        await request.aread()
        if self._call.ended:
            raise RuntimeError("send cannot be used after its fetch has ended")
        # Another host has its own robots.txt, delay and blocks, and must not get this one's credentials.
        if _origin(request.url) != self._origin:
            raise WrongAnswerError(f"sent a request to another origin, {_origin(request.url)}")
        self.sends += 1
        if self.sends > _MAX_SENDS:
            self._call.abort(HookError(f"sent more than {_MAX_SENDS} requests"))
            raise asyncio.CancelledError
        # `create_task` would go through the task factory, and run the transport as if it were the hook's own code.
        task = asyncio.Task(self._send_to_inner(request))
        self._send_tasks.add(task)
        task.add_done_callback(self._send_tasks.discard)
        response = await task
        if response is None:
            raise self.send_error or asyncio.CancelledError
        return response

    async def _send_to_inner(self, request: httpx.Request) -> httpx.Response | None:
        """Returns None if the request failed. Then either `send_error` is set, or the call has been aborted."""
        self._call.pauses += 1
        try:
            async with self._send_lock:
                self.send_error = None
                response = await self._inner.handle_async_request(self._cookies.added_to(request))
                self._cookies.record(request, response)
            response.request = request
            await response.aread()
            return response
        except httpx.LocalProtocolError as error:
            self._call.abort(HookError(f"sent a request that is not valid: {error}"))
        except httpx.RequestError as error:
            self.send_error = error
        except Exception as error:
            # It comes from the request gate or an inner plugin, so it bypasses this hook and is raised to the fetcher.
            self._call.abort(error)
        finally:
            self._call.pauses -= 1
        return None


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
