"""Checks that Redis's servers are fit to hold a crawl, and that they have not dropped any keys."""

from time import monotonic
from typing import Any

from archiver.errors import UsageError
from archiver.state.base import EvictedError, StateError
from archiver.state.redis_nodes import Nodes

_INTERVAL = 1.0
_KEY = "table:evictions"  # a node's count, for the workers that come later


class ServerCheck:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self._name = nodes, nodes.name
        self._seen: dict[str, tuple[str, int]] = {}  # each server's run, and its evictions by then
        self._next = 0.0

    def _servers(self) -> dict[str, dict[str, Any]]:
        """What each node says of itself, by the root of one of its partitions."""
        roots = self._nodes.one_root_a_node()
        return dict(zip(roots, self._nodes.run([(r, ("INFO",)) for r in roots]), strict=True))

    def check_kind(self) -> None:
        """Raises UsageError for a server that cannot be used."""
        for server in self._servers().values():
            if [*map(int, str(server["redis_version"]).split(".")[:2])] < [6, 2]:
                raise UsageError(f"{self._name} is too old: version 6.2 or later is needed")
            if _may_evict(server):
                raise UsageError(self._would_evict())

    def _would_evict(self) -> str:
        return f"{self._name} would drop URLs when full: set its maxmemory-policy to noeviction"

    def start_counting(self) -> None:
        """Evictions up to now are of no concern, since no crawl was unfinished."""
        for root, server in self._servers().items():
            self._count_from(root, _evictions(server))

    def _count_from(self, root: str, evictions: tuple[str, int]) -> None:
        self._seen[root] = evictions
        self._nodes.one(root, "SET", root + _KEY, "{} {}".format(*evictions))

    def check_now_and_then(self) -> None:
        """As `check_keys`, at most once a second."""
        if monotonic() >= self._next:
            self.check_keys()

    def check_keys(self) -> None:
        """Raises EvictedError if keys were dropped, and StateError if they now would be."""
        self._next = monotonic() + _INTERVAL
        servers = self._servers()
        counts = self._nodes.run([(root, ("GET", root + _KEY)) for root in servers])
        for (root, server), stored in zip(servers.items(), counts, strict=True):
            self._check_server(root, server, (stored or b"").decode().split())
        if any(map(_may_evict, servers.values())):
            raise StateError(self._would_evict())

    def _check_server(self, root: str, server: dict[str, Any], stored: list[str]) -> None:
        run, count = _evictions(server)
        # The stored count may itself be dropped, so the one in memory stands in for it.
        before = (stored[0], int(stored[1])) if stored else self._seen.get(root)
        if before and before[0] == run and count > before[1]:
            raise EvictedError(
                f"{self._name} has dropped keys to make room, so the crawl may have lost URLs, and "
                "is abandoned with its captures kept. Set maxmemory-policy to noeviction, and "
                "start a new crawl"
            )
        if _may_evict(server):
            self._seen[root] = before or (run, count)
        elif before != (run, count):  # after a restart, a failover or CONFIG RESETSTAT
            self._count_from(root, (run, count))
        else:
            self._seen[root] = run, count


def _may_evict(server: dict[str, Any]) -> bool:
    return bool(server.get("maxmemory")) and server.get("maxmemory_policy") != "noeviction"


def _evictions(server: dict[str, Any]) -> tuple[str, int]:
    return str(server.get("run_id", "-")), int(server.get("evicted_keys", 0))
