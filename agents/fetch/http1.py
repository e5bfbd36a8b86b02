"""The HTTP/1.1 client. Nearly every request of a crawl goes through it, so it is written for speed."""

import ssl

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection
from crawlstream.agents.fetch.network.dialer import MAX_DIALS, Dial
from crawlstream.agents.fetch.network.pool import ConnectionPool, Key
from crawlstream.agents.fetch.network.tls import tls_failure
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.request import SAFE_METHODS
from crawlstream.agents.fetch.response.body import BodyReader
from crawlstream.agents.fetch.response.budget import BudgetReservation, MemoryBudget
from crawlstream.agents.fetch.response.head import Head, HeadParser
from crawlstream.agents.fetch.response.location import REDIRECT_STATUSES, resolve_location
from crawlstream.schemas.http import FetchError, Request, Response

# Some servers send this as they close an idle connection. It can cross our request, and is then no answer to it.
_IDLE_TIMEOUT = (b"HTTP/1.1 408", b"HTTP/1.0 408")


class Http1Client:
    """Sends the ProtocolRouter's requests, one at a time on each connection, and keeps idle connections in `pool`."""

    def __init__(self, pool: ConnectionPool[Connection], budget: MemoryBudget) -> None:
        self._pool = pool
        self._budget = budget

    async def send(
        self,
        key: Key | None,
        dial: Dial,
        request: Request,
        target: str,
        options: FetchOptions,
        gate: Gate,
        deadline: Deadline,
        connection: Connection | None,
    ) -> Response:
        """Sends on `connection` if a new one is given, else on an idle one under `key`, else on one from `dial`.

        `target` goes in the request line. With no `key`, the connection is closed afterwards.
        """
        message = encode(request, target)
        dials = 0
        if connection is not None:
            dials = 1
        elif request.method in SAFE_METHODS:
            connection = self._pool.take(key)
        while True:
            if connection is None:
                if dials == MAX_DIALS:
                    raise FetchError("connect_error", "the server closes connections before any request", True)
                dials += 1
                connection = await dial()
            reused = dials == 0
            try:
                data = await _write_request(connection, message, gate, deadline, reused)
            except BaseException:
                connection.close()
                raise
            if data:
                return await self._read_response(key, connection, data, request, options, deadline, reused)
            connection.close()
            connection = None

    async def _read_response(
        self,
        key: Key | None,
        connection: Connection,
        data: bytes,
        request: Request,
        options: FetchOptions,
        deadline: Deadline,
        reused: bool,
    ) -> Response:
        """Reads the response that starts with `data`, and then returns the connection to the pool or closes it."""
        reservation = BudgetReservation(self._budget)
        reusable = False
        body = None
        try:
            try:
                parser = HeadParser()
                head = _feed(parser, data, reused) or await _rest_of_head(parser, connection, deadline, reused)
                if request.method == "HEAD":
                    head.length = 0
                    head.chunked = False
                headers = head.headers
                response = Response(head.status, headers, head.set_cookies)
                response.note = head.note
                response.address = connection.address
                response.reservation = reservation
                if head.status in REDIRECT_STATUSES:
                    resolve_location(response, request.url)
                data = parser.rest
                size = len(data)
                complete = size == head.length
                is_plain = size <= options.max_body and "content-encoding" not in headers
                if options.content_types and not options.wants(headers.get("content-type")):
                    response.skipped = True
                    response.elapsed = deadline.elapsed()
                    reusable = complete and head.keep_alive
                elif complete and is_plain and reservation.try_reserve(size):  # the whole body came with the head
                    response.body = data
                    response.elapsed = deadline.elapsed()
                    reusable = head.keep_alive
                else:
                    body = BodyReader(head, options.max_body, reservation, deadline)
                    reading = body.receive(connection, data)
                    del parser, data  # so that a wait for memory does not keep them
                    reusable = await reading and head.keep_alive
            finally:
                if reusable and key is not None:
                    self._pool.put(key, connection)
                else:
                    connection.close()
            if body is not None:
                await body.finish(response)
        except BaseException:
            reservation.release()
            raise
        return response


def encode(request: Request, target: str) -> bytes:
    """The bytes of a prepared request."""
    head = f"{request.method} {target} HTTP/1.1\r\n"
    for name, value in request.headers:
        head += f"{name}: {value}\r\n"
    return (head + "\r\n").encode("latin-1") + request.body


async def _write_request(connection: Connection, message: bytes, gate: Gate, deadline: Deadline, reused: bool) -> bytes:
    """Waits at the gate, writes, and returns the response's first bytes. No bytes means: try a new connection."""
    if connection.closed:
        _raise_tls_error(connection)
        return b""
    addressed = gate if isinstance(gate, AddressedGate) else None
    if addressed:
        addressed.address = connection.address
    await deadline.excluding(gate.wait())
    if connection.closed or (reused and connection.unread):
        return b""
    if addressed:
        addressed.sending()
    connection.write(message)
    try:
        data = await connection.read(READ_SIZE, deadline)
    except TimeoutError:
        raise FetchError("timeout", f"no response in {deadline.timeout:g} s", True) from None
    if reused and (not data or data.startswith(_IDLE_TIMEOUT)):
        if addressed:
            addressed.stale()
        return b""
    if not data:
        _raise_tls_error(connection)
        raise FetchError("connect_error", "the server closed the connection without answering", True)
    gate.answered()
    return data


def _raise_tls_error(connection: Connection) -> None:
    # In TLS 1.3 a server's refusal comes after our side of the handshake is done.
    if isinstance(connection.error, ssl.SSLError):
        raise tls_failure(connection.error)


def _feed(parser: HeadParser, data: bytes, reused: bool) -> Head | None:
    try:
        head = parser.feed(data) if data else parser.finish()
    except FetchError as error:
        # On a reused connection these may be surplus bytes of the previous response, so a retry may succeed.
        raise FetchError(error.reason, error.detail, error.retryable or reused) from None
    if reused and head is not None and head.headless:
        raise FetchError("bad_response", "the response before this one ran past its end", True)
    return head


async def _rest_of_head(parser: HeadParser, connection: Connection, deadline: Deadline, reused: bool) -> Head:
    while True:
        try:
            data = await connection.read(READ_SIZE, deadline)
        except TimeoutError:
            raise FetchError("timeout", f"the headers did not end in {deadline.timeout:g} s", True) from None
        if head := _feed(parser, data, reused):
            return head
