"""The URLs of one domain that this worker has leased and is not visiting."""

import heapq
from asyncio import Future
from collections import deque
from dataclasses import dataclass

from archiver.capture import Capture
from archiver.frontier.target import Target
from archiver.state.history import Past


@dataclass(slots=True, eq=False)
class LeasedUrl:
    target: Target
    origin: str
    priority: int
    ticket: int  # its number on the worker's lease
    past: Past | None = None  # its capture in an earlier crawl
    original: Future[Capture | None] | None = None  # the record that a 304 would point at


class DomainQueue:
    """Each URL is ready, or waits: for its retry, for its failing site, or for the browser."""

    def __init__(self) -> None:
        self._ready: list[tuple[int, int, LeasedUrl]] = []
        self._retries: list[tuple[float, int, LeasedUrl]] = []
        self._held: dict[str, deque[LeasedUrl]] = {}
        self._parked: list[tuple[int, int, LeasedUrl]] = []

    def __len__(self) -> int:
        waiting = len(self._retries) + len(self._parked) + sum(map(len, self._held.values()))
        return len(self._ready) + waiting

    @property
    def ready(self) -> int:
        """How many wait only for the domain's turn."""
        return len(self._ready)

    @property
    def last_priority(self) -> int:
        """Of the ready URL that would go last."""
        return max(self._ready)[0] if self._ready else 0

    @property
    def next_retry(self) -> float | None:
        """The time of the earliest retry, if any URL waits for one."""
        return self._retries[0][0] if self._retries else None

    @property
    def held_origins(self) -> list[str]:
        """The sites whose URLs are held back."""
        return [*self._held]

    def add(self, url: LeasedUrl) -> None:
        """Makes the URL ready."""
        heapq.heappush(self._ready, (url.priority, url.ticket, url))

    def retry_at(self, time: float, url: LeasedUrl) -> None:
        """Makes the URL ready at that time."""
        heapq.heappush(self._retries, (time, url.ticket, url))

    def pop(self, now: float) -> LeasedUrl | None:
        """The best URL that is ready by now."""
        while self._retries and self._retries[0][0] <= now:
            self.add(heapq.heappop(self._retries)[2])
        return heapq.heappop(self._ready)[2] if self._ready else None

    def hold(self, url: LeasedUrl, *, first: bool = False) -> None:
        """Keeps the URL back, behind the others of its site unless it is to be `first`."""
        held = self._held.setdefault(url.origin, deque())
        if first:
            held.appendleft(url)
        else:
            held.append(url)

    def pop_held(self, origin: str, *, first: bool) -> LeasedUrl:
        """The first or the last of a site's held URLs. There must be one."""
        held = self._held[origin]
        url = held.popleft() if first else held.pop()
        if not held:
            del self._held[origin]
        return url

    def stop_holding(self, origin: str) -> None:
        """Makes all of a site's held URLs ready."""
        for url in self._held.pop(origin):
            self.add(url)

    def park(self, url: LeasedUrl) -> None:
        """Keeps a page back until the browser has room for it."""
        heapq.heappush(self._parked, (url.priority, url.ticket, url))

    def unpark(self, most: int) -> bool:
        """Makes the best of the parked pages ready. True if others are still parked."""
        for _ in range(min(most, len(self._parked))):
            self.add(heapq.heappop(self._parked)[2])
        return bool(self._parked)

    def in_order(self) -> list[LeasedUrl]:
        """All of them, as they should go back to the state."""
        urls = [url for *_, url in sorted(self._ready + self._parked) + sorted(self._retries)]
        return urls + [url for held in self._held.values() for url in held]
