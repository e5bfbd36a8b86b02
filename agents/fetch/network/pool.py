"""The pool of idle keep-alive connections."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar

IDLE_SECONDS = 30.0

Key = Hashable  # the origin, whether its certificate is verified, and the proxy if there is one


class _Poolable(Protocol):
    """What the pool needs of a connection: a plain Connection, or the Relay of a TLS profile."""

    closed: bool
    unread: bytes
    on_idle_close: Callable[[Any], None] | None

    def listen(self) -> None: ...

    def close(self) -> None: ...


_Connection = TypeVar("_Connection", bound=_Poolable)


class ConnectionPool(Generic[_Connection]):
    """Keeps up to `size` idle connections, each for up to IDLE_SECONDS.

    A protocol's client calls `take` before a request and `put` after it. When the pool is full, the connection that has
    been idle longest is closed. One timer serves all of them.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_key: dict[Key, list[_Connection]] = {}
        self._by_age: OrderedDict[_Connection, tuple[Key, float]] = OrderedDict()
        self._timer: asyncio.TimerHandle | None = None

    def take(self, key: Key) -> _Connection | None:
        """Returns the connection used last, which the server is least likely to have closed."""
        idle = self._by_key.get(key)
        if idle is None:
            return None
        connection = idle[-1]
        self._remove(connection)
        return connection

    def put(self, key: Key, connection: _Connection) -> None:
        """Keep a connection whose response has been read to its end."""
        if connection.closed or connection.unread:
            connection.close()
            return
        connection.listen()
        connection.on_idle_close = self._remove
        self._by_key.setdefault(key, []).append(connection)
        self._by_age[connection] = (key, monotonic() + IDLE_SECONDS)
        if len(self._by_age) > self._size:
            self.close_idle(1)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire)

    def close_idle(self, count: int) -> None:
        """Closes up to `count` connections, the longest idle first."""
        for _ in range(min(count, len(self._by_age))):
            next(iter(self._by_age)).close()

    def close(self) -> None:
        """Closes every connection, and any that is put later."""
        self._size = 0
        self.close_idle(len(self._by_age))
        if self._timer is not None:
            self._timer.cancel()

    def _remove(self, connection: _Connection) -> None:
        connection.on_idle_close = None
        key, _ = self._by_age.pop(connection)
        idle = self._by_key[key]
        idle.remove(connection)
        if not idle:
            del self._by_key[key]

    def _expire(self) -> None:
        self._timer = None
        while self._by_age:
            connection, (_, expiry) = next(iter(self._by_age.items()))
            left = expiry - monotonic()
            if left > 0:
                self._timer = asyncio.get_running_loop().call_later(max(left, IDLE_SECONDS / 30), self._expire)
                return
            connection.close()
