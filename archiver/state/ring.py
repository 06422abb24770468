"""Assigns domains to workers, so that a worker that comes or goes moves only its own share."""

from bisect import bisect
from collections.abc import Iterable

import mmh3

_NODES = 512  # a worker's share then varies by about 4%


def hash64(text: str) -> int:
    return mmh3.hash64(text.encode("utf-8", "surrogatepass"))[0]


class Ring:
    def __init__(self, workers: Iterable[str]) -> None:
        self.workers = sorted(workers)
        points = sorted((hash64(f"{w}#{n}"), w) for w in self.workers for n in range(_NODES))
        self._positions = [position for position, _ in points]
        self._owners = [worker for _, worker in points]

    def owner(self, domain: str) -> str:
        if len(self.workers) < 2:
            return self.workers[0] if self.workers else ""
        return self._owners[bisect(self._positions, hash64(domain)) % len(self._owners)]
