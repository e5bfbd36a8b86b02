"""A request with a browser's TLS and HTTP/2 handshakes and headers, under the limits of our own wire."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from dataclasses import replace

from curl_cffi import AsyncCurl, CurlMOpt

from crawlstream.agents.fetch.body import Body
from crawlstream.agents.fetch.budget import Budget, Claim
from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import Connection
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.location import REDIRECTS, locate
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.pool import Pool
from crawlstream.agents.fetch.profile.handles import failure, set_up
from crawlstream.agents.fetch.profile.relay import Relay
from crawlstream.agents.fetch.profile.transfer import Transfer
from crawlstream.agents.fetch.wire import MAX_DIALS, MAX_OPEN, REPEATABLE
from crawlstream.schemas.http import FetchError, Response

_MOST_IDLE = 1024


class Profiles:
    """A connection takes three of the process's `files`, so fewer may be open than on our own wire."""

    def __init__(self, budget: Budget, files: int) -> None:
        idle = min(files // 48, _MOST_IDLE)
        self._budget = budget
        self._slots = asyncio.Semaphore(max(1, files // 16))
        self._pool: Pool[Relay] = Pool(idle)
        self._multi = AsyncCurl()
        self._multi.setopt(CurlMOpt.MAXCONNECTS, idle + MAX_OPEN)  # type: ignore[no-untyped-call]

    async def aclose(self) -> None:
        self._pool.close()
        await self._multi.close()  # type: ignore[no-untyped-call]

    @contextlib.asynccontextmanager
    async def slot(self, clock: Clock) -> AsyncIterator[None]:
        """To be held around `exchange`."""
        await clock.excluding(self._take_slot())
        try:
            yield
        finally:
            self._slots.release()

    async def _take_slot(self) -> None:
        await self._slots.acquire()

    async def exchange(
        self,
        key: Hashable,
        dial: Callable[[], Awaitable[Connection]],
        target: str,
        url: str,
        origin: str,
        request: bytes,
        options: FetchOptions,
        gate: Gate,
        clock: Clock,
    ) -> Response:
        """`dial` gives a connection with no TLS. It is kept under `key`, if any. `target` names the profile."""
        relay = self._pool.take((key, target)) if request.startswith(REPEATABLE) else None
        for _ in range(MAX_DIALS + bool(relay)):
            kept = relay is not None
            relay = relay or await _relay_over(await dial())
            with contextlib.ExitStack() as undo:
                undo.callback(relay.close)
                with contextlib.closing(Transfer(self._multi, relay)) as transfer:
                    set_up(transfer.curl, target, origin, request, options.verify_tls, relay.path)
                    transfer.start(len(request))
                    if await _ask(transfer, relay, gate, clock, kept, secure=origin.startswith("https:")):
                        fetched = await self._read(transfer, relay, url, options, clock)
                        if key and transfer.done and transfer.error is None and not relay.upstream.closed:
                            undo.pop_all()
                            self._pool.put((key, target), relay)
                        return fetched
            relay = None
        raise FetchError("connect_error", "the server closes connections before any request", True)

    async def _read(self, transfer: Transfer, relay: Relay, url: str, options: FetchOptions, clock: Clock) -> Response:
        try:
            await transfer.until(lambda: transfer.head, clock)
        except TimeoutError:
            raise FetchError("timeout", f"the headers did not end in {clock.timeout:g} s", True) from None
        if (head := transfer.head) is None:
            error = failure(transfer.error, shaking_hands=False)
            closed = error.reason == "connect_error"
            raise FetchError("bad_response", "the connection closed in the headers", True) if closed else error
        claim = Claim(self._budget)
        fetched = Response(head.status, head.headers, head.set_cookies)
        fetched.note, fetched.address, fetched.claim = head.note, relay.upstream.address, claim
        if head.status in REDIRECTS:
            locate(fetched, url)
        if not options.wants(head.headers.get("content-type")):
            fetched.skipped, fetched.elapsed = True, clock.elapsed()
            return fetched
        try:
            # libcurl removes the framing, and tells where the body ends.
            body = Body(replace(head, length=None, chunked=False), options.max_body, claim, clock)
            await body.receive(transfer, b"")
            if not transfer.done:
                relay.close()
            await body.finish(fetched)
        except BaseException:
            claim.release()
            raise
        return fetched


async def _relay_over(connection: Connection) -> Relay:
    relay = Relay(connection)
    try:
        await relay.open()
    except BaseException as error:
        relay.close()
        if isinstance(error, OSError):
            raise FetchError("setup_error", f"the TLS profile needs a socket in TMPDIR: {error}", True) from None
        raise
    return relay


async def _ask(transfer: Transfer, relay: Relay, gate: Gate, clock: Clock, kept: bool, secure: bool) -> bool:
    """True at the first line of the response. False if it must be asked for on a new connection."""
    try:
        await transfer.until(lambda: relay.held, clock)
    except TimeoutError:
        raise FetchError("timeout", f"no TLS handshake in {clock.timeout:g} s", True) from None
    if not relay.held:
        error = failure(transfer.error, shaking_hands=secure and not transfer.asked)
        if kept or (error.reason == "connect_error" and error.retryable):
            return False
        raise error
    addressed = gate if isinstance(gate, AddressedGate) else None
    if addressed:
        addressed.address = relay.upstream.address
    await clock.excluding(gate.wait())
    if relay.upstream.closed or transfer.heard or transfer.done:
        return False
    if addressed:
        addressed.sending()
    transfer.release()
    try:
        await transfer.until(lambda: transfer.heard, clock)
    except TimeoutError:
        raise FetchError("timeout", f"no response in {clock.timeout:g} s", True) from None
    if kept and (not transfer.heard or (transfer.head and transfer.head.status == 408)):
        if addressed:
            addressed.stale()
        return False
    if not transfer.heard:
        raise failure(transfer.error, shaking_hands=False)
    gate.answered()
    return True
