"""The HTTP/2 client: finds or opens a request's connection, and decides whether a dropped request is sent again."""

import asyncio
from collections import OrderedDict
from functools import partial

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.http2.connection import Http2Connection
from crawlstream.agents.fetch.http2.messages import read_body, read_head
from crawlstream.agents.fetch.http2.session import LargeWindowQuota
from crawlstream.agents.fetch.http2.stream import RequestDroppedError
from crawlstream.agents.fetch.network.connection import Connection
from crawlstream.agents.fetch.network.dialer import Dial
from crawlstream.agents.fetch.network.pool import Key
from crawlstream.agents.fetch.network.sockets import raise_file_limit
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.request import SAFE_METHODS
from crawlstream.agents.fetch.response.budget import BudgetReservation, MemoryBudget
from crawlstream.agents.fetch.response.location import REDIRECT_STATUSES, resolve_location
from crawlstream.schemas.http import FetchError, Request, Response

MAX_IDLE = 1024
MAX_REFUSALS = 3  # of one request
MAX_HTTP1_KEYS = 50_000
HTTP1_SECONDS = 3600.0  # for so long, a server that did not speak HTTP/2 is not offered it again


class Http2Client:
    """Sends the requests of jobs with `--http2`. All requests with the same key share one connection."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._large_windows = LargeWindowQuota()
        self._max_idle = min(raise_file_limit() // 8, MAX_IDLE)
        self._current: dict[Key, Http2Connection] = {}
        self._open: set[Http2Connection] = set()  # including those that are draining
        self._idle: OrderedDict[Http2Connection, None] = OrderedDict()
        self._dials: dict[Key, tuple[asyncio.Future[FetchError | None], Deadline]] = {}
        self._http1_until: OrderedDict[Key, Deadline] = OrderedDict()

    def close_idle(self, count: int) -> None:
        """Closes up to `count` idle connections, the longest idle first."""
        for _ in range(min(count, len(self._idle))):
            next(iter(self._idle)).close()

    def close(self) -> None:
        """Closes every connection, and any that falls idle later."""
        self._max_idle = 0
        for connection in list(self._open):
            connection.close()

    async def send(
        self, key: Key, dial: Dial, request: Request, options: FetchOptions, gate: Gate, deadline: Deadline
    ) -> Response | Connection | None:
        """Sends a prepared request. Raises FetchError, or what `dial` or `gate` raises.

        If no Response is returned, the caller is to use HTTP/1.1. A Connection is a new one on which the server chose
        HTTP/1.1. None means that the server is already known to need it.
        """
        refusals = 0
        reused = True
        repeated = False
        while not self._speaks_http1(key):
            connection = self._current.get(key)
            if connection is None:
                reused = False
                if key in self._dials:
                    await self._await_dial(key, deadline)
                    continue
                dialled = await self._dial(key, dial, deadline)
                if dialled.protocol != "h2":
                    self._remember_http1(key)
                    return dialled
                connection = Http2Connection(dialled, self._large_windows, partial(self._on_change, key))
                self._current[key] = connection
                self._open.add(connection)
            try:
                return await self._send_on(connection, request, options, gate, deadline)
            except RequestDroppedError as dropped:
                session = connection.session
                if not dropped.graceful:
                    refusals += 1
                if dropped.unprocessed:
                    retry = refusals < MAX_REFUSALS or session.needs_http1
                else:
                    # As in HTTP/1.1, the server may have closed the connection just as the request went out.
                    may_be_stale = not repeated and (reused or session.served)
                    retry = request.method in SAFE_METHODS and (session.needs_http1 or may_be_stale)
                    repeated = True
                if failure := connection.tls_failure():
                    raise failure from None
                if not retry:
                    raise FetchError("connect_error", str(dropped), True) from None
                if dropped.sent and isinstance(gate, AddressedGate):
                    gate.stale()
        return None

    async def _send_on(
        self, connection: Http2Connection, request: Request, options: FetchOptions, gate: Gate, deadline: Deadline
    ) -> Response:
        """Makes one attempt: waits for a stream and then at the gate, writes the request, and reads the response."""
        addressed = gate if isinstance(gate, AddressedGate) else None
        reservation = BudgetReservation(self._budget)
        stream = None
        self._idle.pop(connection, None)
        await connection.acquire_slot(deadline)
        try:
            try:
                if connection.usable:
                    if addressed:
                        addressed.address = connection.address
                    await deadline.excluding(gate.wait())
                if not connection.has_room:
                    detail = "the server closes connections before any request"
                    raise RequestDroppedError(detail, sent=False, unprocessed=True, graceful=connection.session.served)
                if addressed:
                    addressed.sending()
                stream = connection.send(request)
                head = await read_head(stream, gate.answered, deadline)
                if request.method == "HEAD":
                    head.length = 0
                response = Response(head.status, head.headers, head.set_cookies)
                response.address = connection.address
                response.reservation = reservation
                if head.status in REDIRECT_STATUSES:
                    resolve_location(response, request.url)
                body = await read_body(stream, head, response, reservation, options, deadline)
            finally:
                connection.release_slot(stream)
            if body is not None:
                await body.finish(response)
        except BaseException:
            reservation.release()
            raise
        return response

    async def _dial(self, key: Key, dial: Dial, deadline: Deadline) -> Connection:
        """Dials, and lets other requests with the same key wait for the outcome."""
        outcome: asyncio.Future[FetchError | None] = asyncio.get_running_loop().create_future()
        self._dials[key] = (outcome, deadline)
        failure = None
        try:
            return await dial()
        except FetchError as error:
            # A timeout is not shared, since other requests may have more time. Nor is a proxy's error (a subclass),
            # which each request must report to the proxy rotation itself.
            if deadline.remaining() > 0 and type(error) is FetchError:
                failure = FetchError(error.reason, error.detail, error.retryable)
            raise
        finally:
            del self._dials[key]
            outcome.set_result(failure)

    async def _await_dial(self, key: Key, deadline: Deadline) -> None:
        """Waits for another request's dial, and raises its error if that is shared."""
        if deadline.remaining() <= 0:
            raise FetchError("timeout", f"no connection in {deadline.timeout:g} s", True)
        outcome, dial_deadline = self._dials[key]
        before = dial_deadline.expires_at
        await asyncio.wait([outcome], timeout=deadline.remaining())
        # Time that the dial spent waiting for a file descriptor is excluded here too.
        deadline.expires_at += dial_deadline.expires_at - before
        failure = outcome.result() if outcome.done() else None
        if failure:
            raise FetchError(failure.reason, failure.detail, failure.retryable)

    def _on_change(self, key: Key, connection: Http2Connection) -> None:
        """Called by a connection that has become idle, begun to drain, or closed."""
        if connection.usable:
            self._idle[connection] = None
            self.close_idle(len(self._idle) - self._max_idle)
            return
        self._idle.pop(connection, None)
        if self._current.get(key) is connection:
            del self._current[key]
        if connection.finished:
            self._open.discard(connection)
        if connection.session.needs_http1:
            self._remember_http1(key)

    def _speaks_http1(self, key: Key) -> bool:
        until = self._http1_until.get(key)
        return until is not None and until.remaining() > 0

    def _remember_http1(self, key: Key) -> None:
        self._http1_until[key] = Deadline(HTTP1_SECONDS)
        self._http1_until.move_to_end(key)
        if len(self._http1_until) > MAX_HTTP1_KEYS:
            self._http1_until.popitem(last=False)
