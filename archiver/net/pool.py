"""Idle connections: a bounded number, for a bounded time, the longest idle closed first."""

import asyncio
import os
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import Generic, Protocol, TypeVar

IDLE_SECONDS = 60.0


class Closable(Protocol):
    """What a pool needs of a connection."""

    @property
    def closed(self) -> bool:
        """Whether either side has closed it."""

    def close(self) -> None:
        """Closes it at once."""


C = TypeVar("C", bound=Closable)


class Pool(Generic[C]):
    """Holds idle connections under a key that says which requests they can carry."""

    def __init__(self, limit: int) -> None:
        # Idle sockets must leave descriptors for busy ones, and for the files being written.
        descriptors = os.sysconf("SC_OPEN_MAX")
        self._limit = min(limit, descriptors // 2) if descriptors > 0 else limit
        self._by_key: dict[Hashable, list[C]] = {}
        self._by_age: OrderedDict[C, tuple[Hashable, float]] = OrderedDict()
        self._timer: asyncio.TimerHandle | None = None
        self.closed = False

    def take(self, key: Hashable) -> C | None:
        """Removes and gives the newest open connection with this key, if there is one."""
        while idle := self._by_key.get(key):
            connection = idle.pop()
            if not idle:
                del self._by_key[key]
            del self._by_age[connection]
            if not connection.closed:
                return connection
        return None

    def put(self, key: Hashable, connection: C) -> None:
        """Keeps a connection for later. If the pool is full, the oldest is closed."""
        if self.closed:
            connection.close()
            return
        self._by_key.setdefault(key, []).append(connection)
        self._by_age[connection] = key, monotonic() + IDLE_SECONDS
        if len(self._by_age) > self._limit:
            self._close_oldest()
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire)

    def close(self) -> None:
        """Closes every idle connection, and any that is put back afterwards."""
        self.closed = True
        if self._timer is not None:
            self._timer.cancel()
        while self._by_age:
            self._close_oldest()

    def _close_oldest(self) -> None:
        connection, (key, _) = self._by_age.popitem(last=False)
        idle = self._by_key[key]
        idle.remove(connection)
        if not idle:
            del self._by_key[key]
        connection.close()

    def _expire(self) -> None:
        self._timer = None
        while self._by_age:
            wait = next(iter(self._by_age.values()))[1] - monotonic()
            if wait > 0:
                self._timer = asyncio.get_running_loop().call_later(wait + 0.01, self._expire)
                return
            self._close_oldest()
