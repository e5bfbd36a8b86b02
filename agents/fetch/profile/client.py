"""Sends a request with a browser's TLS handshake, HTTP/2 settings and headers, within the usual limits."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from curl_cffi import AsyncCurl, CurlMOpt

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.network.connection import Connection
from crawlstream.agents.fetch.network.dialer import MAX_DIALS, Dial
from crawlstream.agents.fetch.network.pool import ConnectionPool, Key
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.profile.curl import configure_curl, fetch_error_from
from crawlstream.agents.fetch.profile.relay import Relay
from crawlstream.agents.fetch.profile.transfer import Transfer
from crawlstream.agents.fetch.request import SAFE_METHODS
from crawlstream.agents.fetch.response.body import BodyReader
from crawlstream.agents.fetch.response.budget import BudgetReservation, MemoryBudget
from crawlstream.agents.fetch.response.location import REDIRECT_STATUSES, resolve_location
from crawlstream.schemas.http import FetchError, Request, Response

_MAX_IDLE = 1024


class ProfileClient:
    """Sends the ProtocolRouter's requests for jobs with `--tls-profile`, through libcurl.

    A connection takes three of the process's `files`, so fewer requests are let through at once than `max_open`.
    """

    def __init__(self, budget: MemoryBudget, files: int, max_open: int) -> None:
        max_idle = min(files // 48, _MAX_IDLE)
        self._budget = budget
        self._slots = asyncio.Semaphore(max(1, files // 16))
        self._pool: ConnectionPool[Relay] = ConnectionPool(max_idle)
        self._multi = AsyncCurl()
        self._multi.setopt(CurlMOpt.MAXCONNECTS, max_idle + max_open)  # type: ignore[no-untyped-call]

    async def aclose(self) -> None:
        self._pool.close()
        await self._multi.close()  # type: ignore[no-untyped-call]

    async def send(
        self,
        key: Key | None,
        dial: Dial,
        request: Request,
        target: str,
        options: FetchOptions,
        gate: Gate,
        deadline: Deadline,
        profile: str,
    ) -> Response:
        """Sends a prepared request as the browser that libcurl calls `profile`. `target` goes in the request line.

        `dial` gives a connection with no TLS. With no `key`, the connection is closed afterwards.
        """
        secure = request.url.startswith("https:")
        async with self._slot(deadline):
            relay = self._pool.take((key, profile)) if request.method in SAFE_METHODS else None
            attempts = MAX_DIALS if relay is None else MAX_DIALS + 1
            for _ in range(attempts):
                reused = relay is not None
                relay = relay or await _relay_over(await dial())
                with contextlib.ExitStack() as cleanup:
                    cleanup.callback(relay.close)
                    with contextlib.closing(Transfer(self._multi, relay)) as transfer:
                        configure_curl(transfer.curl, profile, request, target, options.verify_tls, relay.path)
                        transfer.start(_size_of(request))
                        if await _write_request(transfer, relay, gate, deadline, reused, secure):
                            response = await self._read(transfer, relay, request.url, options, deadline)
                            if key and transfer.done and transfer.error is None and not relay.upstream.closed:
                                cleanup.pop_all()
                                self._pool.put((key, profile), relay)
                            return response
                relay = None
        raise FetchError("connect_error", "the server closes connections before any request", True)

    @contextlib.asynccontextmanager
    async def _slot(self, deadline: Deadline) -> AsyncIterator[None]:
        await deadline.excluding(self._slots.acquire())
        try:
            yield
        finally:
            self._slots.release()

    async def _read(
        self, transfer: Transfer, relay: Relay, url: str, options: FetchOptions, deadline: Deadline
    ) -> Response:
        try:
            await transfer.until(lambda: transfer.head, deadline)
        except TimeoutError:
            raise FetchError("timeout", f"the headers did not end in {deadline.timeout:g} s", True) from None
        head = transfer.head
        if head is None:
            error = fetch_error_from(transfer.error, in_handshake=False)
            if error.reason == "connect_error":
                raise FetchError("bad_response", "the connection closed in the headers", True)
            raise error
        reservation = BudgetReservation(self._budget)
        response = Response(head.status, head.headers, head.set_cookies)
        response.note = head.note
        response.address = relay.upstream.address
        response.reservation = reservation
        if head.status in REDIRECT_STATUSES:
            resolve_location(response, url)
        if not options.wants(head.headers.get("content-type")):
            response.skipped = True
            response.elapsed = deadline.elapsed()
            return response
        try:
            # libcurl removes the framing, and tells where the body ends.
            body = BodyReader(replace(head, length=None, chunked=False), options.max_body, reservation, deadline)
            await body.receive(transfer, b"")
            if not transfer.done:
                relay.close()
            await body.finish(response)
        except BaseException:
            reservation.release()
            raise
        return response


def _size_of(request: Request) -> int:
    """About how many bytes libcurl will write for it."""
    return len(request.url) + sum(len(name) + len(value) + 4 for name, value in request.headers) + len(request.body)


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


async def _write_request(
    transfer: Transfer, relay: Relay, gate: Gate, deadline: Deadline, reused: bool, secure: bool
) -> bool:
    """Lets libcurl connect, waits at the gate, and releases the request.

    Returns True at the first line of the response, or False if the request must be sent on a new connection.
    """
    try:
        await transfer.until(lambda: relay.held, deadline)
    except TimeoutError:
        raise FetchError("timeout", f"no TLS handshake in {deadline.timeout:g} s", True) from None
    if not relay.held:
        error = fetch_error_from(transfer.error, in_handshake=secure and not transfer.request_written)
        if reused or (error.reason == "connect_error" and error.retryable):
            return False
        raise error
    addressed = gate if isinstance(gate, AddressedGate) else None
    if addressed:
        addressed.address = relay.upstream.address
    await deadline.excluding(gate.wait())
    if relay.upstream.closed or transfer.response_started or transfer.done:
        return False
    if addressed:
        addressed.sending()
    transfer.release()
    try:
        await transfer.until(lambda: transfer.response_started, deadline)
    except TimeoutError:
        raise FetchError("timeout", f"no response in {deadline.timeout:g} s", True) from None
    if reused and (not transfer.response_started or (transfer.head and transfer.head.status == 408)):
        if addressed:
            addressed.stale()
        return False
    if not transfer.response_started:
        raise fetch_error_from(transfer.error, in_handshake=False)
    gate.answered()
    return True
