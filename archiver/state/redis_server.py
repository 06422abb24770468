"""Checks that a Redis server is fit to hold a crawl, and that it has not dropped any keys."""

from time import monotonic
from typing import Any

from archiver.errors import UsageError
from archiver.state.base import EvictedError, StateError

_INTERVAL = 1.0


class ServerCheck:
    """Its methods raise redis-py's errors as they come."""

    def __init__(self, client: Any, name: str, key: str) -> None:
        """`key` is where the count of evictions is kept, for the workers that come later."""
        self._client, self._name, self._key = client, name, key
        self._seen: tuple[str, int] | None = None  # the server's run, and its evictions by then
        self._next = 0.0

    def check_kind(self) -> None:
        """Raises UsageError for a server that cannot be used."""
        server = self._client.info()
        if [*map(int, str(server["redis_version"]).split(".")[:2])] < [6, 2]:
            raise UsageError(f"{self._name} is too old: version 6.2 or later is needed")
        if server.get("cluster_enabled"):
            raise UsageError(f"{self._name} is in cluster mode, which is not supported")
        if _may_evict(server):
            raise UsageError(self._would_evict())

    def _would_evict(self) -> str:
        return f"{self._name} would drop URLs when full: set its maxmemory-policy to noeviction"

    def start_counting(self) -> None:
        """Evictions up to now are of no concern, since no crawl was unfinished."""
        self._seen = _evictions(self._client.info())
        self._client.set(self._key, "{} {}".format(*self._seen))

    def check_now_and_then(self) -> None:
        """As `check_keys`, at most once a second."""
        if monotonic() >= self._next:
            self.check_keys()

    def check_keys(self) -> None:
        """Raises EvictedError if keys were dropped, and StateError if they now would be."""
        self._next = monotonic() + _INTERVAL
        server = self._client.info()
        run, count = _evictions(server)
        stored = (self._client.get(self._key) or b"").decode().split()
        # The stored count may itself be dropped, so the one in memory stands in for it.
        before = (stored[0], int(stored[1])) if stored else self._seen
        if before and before[0] == run and count > before[1]:
            raise EvictedError(
                f"{self._name} has dropped keys to make room, so the crawl may have lost URLs, and "
                "is abandoned with its captures kept. Set maxmemory-policy to noeviction, and "
                "start a new crawl"
            )
        if _may_evict(server):
            self._seen = before or (run, count)
            raise StateError(self._would_evict())
        if before != (run, count):  # after a restart, a failover or CONFIG RESETSTAT
            self.start_counting()
        self._seen = run, count


def _may_evict(server: dict[str, Any]) -> bool:
    return bool(server.get("maxmemory")) and server.get("maxmemory_policy") != "noeviction"


def _evictions(server: dict[str, Any]) -> tuple[str, int]:
    return str(server.get("run_id", "-")), int(server.get("evicted_keys", 0))
