"""SOCKS5 (RFC 1928) with a user and password (RFC 1929). socksio has the messages; it does not frame the replies."""

from socksio import ProtocolError, socks5

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.guard import Address
from crawlstream.agents.fetch.proxy.faults import DownError, RefusedError, UnreachedError, unauthorised
from crawlstream.schemas.proxies import ProxyAddress

_Method, _Code = socks5.SOCKS5AuthMethod, socks5.SOCKS5ReplyCode
_REFUSALS = (_Code.CONNECTION_NOT_ALLOWED_BY_RULESET, _Code.COMMAND_NOT_SUPPORTED, _Code.ADDRESS_TYPE_NOT_SUPPORTED)
_GARBLED = "it does not speak SOCKS5"


async def greet(connection: Connection, proxy: ProxyAddress, clock: Clock) -> None:
    """The part that involves no site. Raises DownError, EOFError or TimeoutError."""
    methods = [_Method.NO_AUTH_REQUIRED] + ([] if proxy.user is None else [_Method.USERNAME_PASSWORD])
    reply = await _ask(connection, socks5.SOCKS5AuthMethodsRequest(methods).dumps(), 2, clock)
    if reply[0] != 5:
        raise DownError(proxy, _GARBLED)
    if reply[1:] not in methods:
        raise DownError(proxy, unauthorised(proxy))
    if reply[1:] == _Method.USERNAME_PASSWORD:
        login = socks5.SOCKS5UsernamePasswordRequest(*proxy.credentials)
        if (await _ask(connection, login.dumps(), 2, clock))[1]:
            raise DownError(proxy, unauthorised(proxy))


async def tunnel(connection: Connection, proxy: ProxyAddress, address: Address, port: int, clock: Clock) -> None:
    """Raises one of the faults, EOFError or TimeoutError."""
    command = socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (str(address), port))
    reply = await _ask(connection, command.dumps(), 2, clock)
    if reply[0] == 5 and reply[1]:
        code = next((code for code in _Code if code == reply[1:]), None)
        problem = f"{code.name.lower().replace('_', ' ') if code else f'failure {reply[1]}'} ({address} port {port})"
        raise (RefusedError if code in _REFUSALS else UnreachedError)(proxy, problem)
    reply += await _take(connection, 3, clock)
    reply += await _take(connection, {1: 3, 4: 15}.get(reply[3], reply[4]) + 2, clock)
    try:
        socks5.SOCKS5Reply.loads(reply)
    except ProtocolError:
        raise DownError(proxy, _GARBLED) from None


async def _ask(connection: Connection, message: bytes, size: int, clock: Clock) -> bytes:
    if not connection.closed:
        connection.write(message)
    return await _take(connection, size, clock)


async def _take(connection: Connection, size: int, clock: Clock) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := await connection.read(READ, clock)):
            raise EOFError
        data += more
    connection.unread = data[size:]
    return data[:size]
