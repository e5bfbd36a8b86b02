"""SOCKS5 (RFC 1928) with a user and password (RFC 1929). socksio has the messages; it does not frame the replies."""

from socksio import ProtocolError, socks5

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection
from crawlstream.agents.fetch.network.dialer import Target
from crawlstream.agents.fetch.proxy.errors import ProxyDownError, ProxyRefusedError, SiteUnreachableError, unauthorised
from crawlstream.schemas.proxies import ProxyAddress

_Method = socks5.SOCKS5AuthMethod
_Code = socks5.SOCKS5ReplyCode
_REFUSALS = (_Code.CONNECTION_NOT_ALLOWED_BY_RULESET, _Code.COMMAND_NOT_SUPPORTED, _Code.ADDRESS_TYPE_NOT_SUPPORTED)
_VERSION = 5
_ADDRESS_BYTES_LEFT = {1: 3, 4: 15}  # after the first byte, for IPv4 and IPv6
_NOT_SOCKS = "it does not speak SOCKS5"


async def greet(connection: Connection, proxy: ProxyAddress, deadline: Deadline) -> None:
    """Negotiates and logs in, which involves no site. Raises ProxyDownError, EOFError or TimeoutError."""
    methods = [_Method.NO_AUTH_REQUIRED] + ([] if proxy.user is None else [_Method.USERNAME_PASSWORD])
    reply = await _round_trip(connection, socks5.SOCKS5AuthMethodsRequest(methods).dumps(), 2, deadline)
    if reply[0] != _VERSION:
        raise ProxyDownError(proxy, _NOT_SOCKS)
    if reply[1:] not in methods:
        raise ProxyDownError(proxy, unauthorised(proxy))
    if reply[1:] == _Method.USERNAME_PASSWORD:
        login = socks5.SOCKS5UsernamePasswordRequest(*proxy.credentials)
        _, status = await _round_trip(connection, login.dumps(), 2, deadline)
        if status != 0:
            raise ProxyDownError(proxy, unauthorised(proxy))


async def tunnel(connection: Connection, proxy: ProxyAddress, host: Target, port: int, deadline: Deadline) -> None:
    """Asks for a connection to `host`. Raises an error of errors.py, EOFError or TimeoutError."""
    command = socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (str(host), port))
    reply = await _round_trip(connection, command.dumps(), 2, deadline)
    if reply[0] == _VERSION and reply[1]:
        code = next((code for code in _Code if code == reply[1:]), None)
        name = code.name.lower().replace("_", " ") if code else f"failure {reply[1]}"
        problem = f"{name} ({host} port {port})"
        if code in _REFUSALS:
            raise ProxyRefusedError(proxy, problem)
        raise SiteUnreachableError(proxy, problem)
    # Next come a reserved byte, the address type, and the address's first byte, which for a name is its length.
    reply += await _read_exactly(connection, 3, deadline)
    rest_of_address = _ADDRESS_BYTES_LEFT.get(reply[3], reply[4])
    reply += await _read_exactly(connection, rest_of_address + 2, deadline)  # and the port
    try:
        socks5.SOCKS5Reply.loads(reply)
    except ProtocolError:
        raise ProxyDownError(proxy, _NOT_SOCKS) from None


async def _round_trip(connection: Connection, message: bytes, size: int, deadline: Deadline) -> bytes:
    if not connection.closed:
        connection.write(message)
    return await _read_exactly(connection, size, deadline)


async def _read_exactly(connection: Connection, size: int, deadline: Deadline) -> bytes:
    data = b""
    while len(data) < size:
        more = await connection.read(READ_SIZE, deadline)
        if not more:
            raise EOFError
        data += more
    connection.unread = data[size:]
    return data[:size]
