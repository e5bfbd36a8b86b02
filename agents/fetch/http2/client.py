"""The HTTP/2 connections of one event loop, and one request's way through them."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from functools import partial

from crawlstream.agents.fetch.budget import Budget, Claim
from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import Connection
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.http2.link import Link
from crawlstream.agents.fetch.http2.request import Request, translate
from crawlstream.agents.fetch.http2.response import read_body, read_head
from crawlstream.agents.fetch.http2.session import WideWindows
from crawlstream.agents.fetch.http2.stream import DroppedError
from crawlstream.agents.fetch.location import REDIRECTS, locate
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.sockets import raise_file_limit
from crawlstream.schemas.http import FetchError, Response

MAX_IDLE = 1024
MAX_SETBACKS = 3
MAX_HTTP1_KEYS = 50_000
HTTP1_SECONDS = 3600.0

Dial = Callable[[], Awaitable[Connection]]


class Http2:
    """One connection for each key, shared by all its requests."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._wide = WideWindows()
        self._max_idle = min(raise_file_limit() // 8, MAX_IDLE)
        self._current: dict[Hashable, Link] = {}
        self._open: set[Link] = set()  # those that are retired too
        self._idle: OrderedDict[Link, None] = OrderedDict()
        self._dials: dict[Hashable, tuple[asyncio.Future[FetchError | None], Clock]] = {}
        self._http1: OrderedDict[Hashable, Clock] = OrderedDict()

    def shed(self, count: int) -> None:
        """Close up to `count` idle connections."""
        for _ in range(min(count, len(self._idle))):
            next(iter(self._idle)).close()

    def close(self) -> None:
        """Close them all, and any that fall idle later."""
        self._max_idle = 0
        for link in list(self._open):
            link.close()

    async def exchange(
        self, key: Hashable, dial: Dial, url: str, request: bytes, options: FetchOptions, gate: Gate, clock: Clock
    ) -> Response | Connection | None:
        """Send `request`, which is in HTTP/1.1. Raises FetchError, or what `dial` or `gate` raises.

        Without a `Fetched`, the caller is to speak HTTP/1.1: on the connection returned, on which the server chose it,
        or else on one that does not offer HTTP/2.
        """
        setbacks, kept, repeated = 0, True, False
        while not self._speaks_http1(key):
            link = self._current.get(key)
            if link is None:
                kept = False
                if key in self._dials:
                    await self._await_dial(key, clock)
                    continue
                connection = await self._dial(key, dial, clock)
                if connection.protocol != "h2":
                    self._remember_http1(key)
                    return connection
                link = self._current[key] = Link(connection, self._wide, partial(self._on_change, key))
                self._open.add(link)
            translated = translate(request)
            try:
                return await self._ask(link, url, translated, options, gate, clock)
            except DroppedError as dropped:
                session = link.session
                setbacks += not dropped.routine
                if dropped.untouched:
                    again = setbacks < MAX_SETBACKS or session.needs_http1
                else:  # as on a kept HTTP/1.1 connection, its end may have crossed the request
                    again = translated.repeatable and (
                        session.needs_http1 or (not repeated and (kept or session.served))
                    )
                    repeated = True
                if failure := link.tls_failure():
                    raise failure from None
                if not again:
                    raise FetchError("connect_error", str(dropped), True) from None
                if dropped.sent and isinstance(gate, AddressedGate):
                    gate.stale()
        return None

    async def _ask(
        self, link: Link, url: str, request: Request, options: FetchOptions, gate: Gate, clock: Clock
    ) -> Response:
        addressed = gate if isinstance(gate, AddressedGate) else None
        claim, stream = Claim(self._budget), None
        self._idle.pop(link, None)
        await link.enter(clock)
        try:
            try:
                if link.usable:
                    if addressed:
                        addressed.address = link.address
                    await clock.excluding(gate.wait())
                if not link.has_room:
                    detail = "the server closes connections before any request"
                    raise DroppedError(detail, sent=False, untouched=True, routine=link.session.served)
                if addressed:
                    addressed.sending()
                stream = link.send(request)
                head = await read_head(stream, gate.answered, clock)
                if request.method == b"HEAD":
                    head.length = 0
                fetched = Response(head.status, head.headers, head.set_cookies, address=link.address, claim=claim)
                if head.status in REDIRECTS:
                    locate(fetched, url)
                body = await read_body(stream, head, fetched, claim, options, clock)
            finally:
                link.leave(stream)
            if body is not None:
                await body.finish(fetched)
        except BaseException:
            claim.release()
            raise
        return fetched

    async def _dial(self, key: Hashable, dial: Dial, clock: Clock) -> Connection:
        outcome: asyncio.Future[FetchError | None] = asyncio.get_running_loop().create_future()
        self._dials[key] = outcome, clock
        failure = None
        try:
            return await dial()
        except FetchError as error:
            # Other fetches may have more time, and each must account for a proxy's fault (a subclass) itself.
            if clock.left() > 0 and type(error) is FetchError:
                failure = FetchError(error.reason, error.detail, error.retryable)
            raise
        finally:
            del self._dials[key]
            outcome.set_result(failure)

    async def _await_dial(self, key: Hashable, clock: Clock) -> None:
        if clock.left() <= 0:
            raise FetchError("timeout", f"no connection in {clock.timeout:g} s", True)
        outcome, theirs = self._dials[key]
        deadline = theirs.deadline
        await asyncio.wait([outcome], timeout=clock.left())
        clock.deadline += theirs.deadline - deadline  # it stops while the dial waits for a file descriptor
        if outcome.done() and (failure := outcome.result()):
            raise FetchError(failure.reason, failure.detail, failure.retryable)

    def _on_change(self, key: Hashable, link: Link) -> None:
        if link.usable:
            self._idle[link] = None
            self.shed(len(self._idle) - self._max_idle)
            return
        self._idle.pop(link, None)
        if self._current.get(key) is link:
            del self._current[key]
        if link.finished:
            self._open.discard(link)
        if link.session.needs_http1:
            self._remember_http1(key)

    def _speaks_http1(self, key: Hashable) -> bool:
        known = self._http1.get(key)
        return known is not None and known.left() > 0

    def _remember_http1(self, key: Hashable) -> None:
        self._http1[key] = Clock(HTTP1_SECONDS)
        self._http1.move_to_end(key)
        if len(self._http1) > MAX_HTTP1_KEYS:
            self._http1.popitem(last=False)
