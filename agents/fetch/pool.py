"""Connections that are kept for the next request."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar

IDLE_SECONDS = 30.0

Key = Hashable  # the origin, whether its certificate is verified, and the way to it


class _Keepable(Protocol):
    closed: bool
    unread: bytes
    on_disturbed: Callable[[Any], None] | None

    def listen(self) -> None: ...

    def close(self) -> None: ...


_Kept = TypeVar("_Kept", bound=_Keepable)


class Pool(Generic[_Kept]):
    """Up to `size` idle connections. The longest idle goes first, and one timer serves them all."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_key: dict[Key, list[_Kept]] = {}
        self._by_age: OrderedDict[_Kept, tuple[Key, float]] = OrderedDict()
        self._timer: asyncio.TimerHandle | None = None

    def take(self, key: Key) -> _Kept | None:
        """The connection last used, which the server is least likely to have given up."""
        idle = self._by_key.get(key)
        if idle is None:
            return None
        connection = idle[-1]
        self._forget(connection)
        return connection

    def put(self, key: Key, connection: _Kept) -> None:
        """Keep a connection whose response has been read to its end."""
        if connection.closed or connection.unread:
            connection.close()
            return
        connection.listen()
        connection.on_disturbed = self._forget
        self._by_key.setdefault(key, []).append(connection)
        self._by_age[connection] = (key, monotonic() + IDLE_SECONDS)
        if len(self._by_age) > self._size:
            self.shed(1)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire)

    def shed(self, count: int) -> None:
        """Close up to `count` connections."""
        for _ in range(min(count, len(self._by_age))):
            next(iter(self._by_age)).close()

    def close(self) -> None:
        """Close them all, and any that are put later."""
        self._size = 0
        self.shed(len(self._by_age))
        if self._timer is not None:
            self._timer.cancel()

    def _forget(self, connection: _Kept) -> None:
        connection.on_disturbed = None
        key, _ = self._by_age.pop(connection)
        idle = self._by_key[key]
        idle.remove(connection)
        if not idle:
            del self._by_key[key]

    def _expire(self) -> None:
        self._timer = None
        while self._by_age:
            connection, (_, expiry) = next(iter(self._by_age.items()))
            if (left := expiry - monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(max(left, IDLE_SECONDS / 30), self._expire)
                return
            connection.close()
