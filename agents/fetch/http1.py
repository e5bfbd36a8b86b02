"""HTTP/1.1: one request written and its response read."""

import ssl

from crawlstream.agents.fetch.body import Body
from crawlstream.agents.fetch.budget import Budget, Claim
from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.gate import AddressedGate, Gate
from crawlstream.agents.fetch.heads import Head, HeadParser
from crawlstream.agents.fetch.location import REDIRECTS, locate
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.pool import Key, Pool
from crawlstream.agents.fetch.tls import tls_failure
from crawlstream.schemas.http import FetchError, Response

# A server's farewell to an idle connection, which crossed our request.
_GAVE_UP = (b"HTTP/1.1 408", b"HTTP/1.0 408")


async def ask(connection: Connection, request: bytes, gate: Gate, clock: Clock, kept: bool) -> bytes:
    """The first bytes of the response, or none if it must be asked for on a new connection."""
    if connection.closed:
        _raise_tls_error(connection)
        return b""
    addressed = gate if isinstance(gate, AddressedGate) else None
    if addressed:
        addressed.address = connection.address
    await clock.excluding(gate.wait())
    if connection.closed or (kept and connection.unread):
        return b""
    if addressed:
        addressed.sending()
    connection.write(request)
    try:
        data = await connection.read(READ, clock)
    except TimeoutError:
        raise FetchError("timeout", f"no response in {clock.timeout:g} s", True) from None
    if kept and (not data or data.startswith(_GAVE_UP)):
        if addressed:
            addressed.stale()
        return b""
    if not data:
        _raise_tls_error(connection)
        raise FetchError("connect_error", "the server closed the connection without answering", True)
    gate.answered()
    return data


async def read(
    pool: Pool[Connection],
    budget: Budget,
    url: str,
    key: Key | None,
    connection: Connection,
    data: bytes,
    options: FetchOptions,
    clock: Clock,
    kept: bool,
    bodiless: bool,
) -> Response:
    """The response that starts with `data`. Its connection is then kept under `key`, if there is one."""
    claim = Claim(budget)
    reusable = False
    body = None
    try:
        try:
            parser = HeadParser()
            head = _feed(parser, data, kept) or await _rest_of_head(parser, connection, clock, kept)
            if bodiless:
                head.length, head.chunked = 0, False
            headers, data = head.headers, parser.rest
            fetched = Response(head.status, headers, head.set_cookies)
            fetched.note, fetched.address, fetched.claim = head.note, connection.address, claim
            if head.status in REDIRECTS:
                locate(fetched, url)
            size = len(data)
            whole = size == head.length
            if options.content_types and not options.wants(headers.get("content-type")):
                fetched.skipped, fetched.elapsed = True, clock.elapsed()
                reusable = whole and head.keep_alive
            elif whole and size <= options.max_body and "content-encoding" not in headers and claim.take(size):
                fetched.body, fetched.elapsed = data, clock.elapsed()
                reusable = head.keep_alive
            else:
                body = Body(head, options.max_body, claim, clock)
                reading = body.receive(connection, data)
                del parser, data  # a wait for the budget must not keep these
                reusable = await reading and head.keep_alive
        finally:
            if reusable and key is not None:
                pool.put(key, connection)
            else:
                connection.close()
        if body is not None:
            await body.finish(fetched)
    except BaseException:
        claim.release()
        raise
    return fetched


def _raise_tls_error(connection: Connection) -> None:
    # In TLS 1.3 a server's refusal comes after our side of the handshake is done.
    if isinstance(connection.error, ssl.SSLError):
        raise tls_failure(connection.error)


def _feed(parser: HeadParser, data: bytes, kept: bool) -> Head | None:
    try:
        head = parser.feed(data) if data else parser.finish()
    except FetchError as error:
        # On a kept connection it may be the overrun of the response before.
        raise FetchError(error.reason, error.detail, error.retryable or kept) from None
    if kept and head is not None and head.headless:
        raise FetchError("bad_response", "the response before this one ran past its end", True)
    return head


async def _rest_of_head(parser: HeadParser, connection: Connection, clock: Clock, kept: bool) -> Head:
    while True:
        try:
            data = await connection.read(READ, clock)
        except TimeoutError:
            raise FetchError("timeout", f"the headers did not end in {clock.timeout:g} s", True) from None
        if head := _feed(parser, data, kept):
            return head
