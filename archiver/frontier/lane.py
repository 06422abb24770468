"""A domain while this worker holds its gate: its leased URLs, and when it may next be asked.

Two requests of a lane start at least `gap` apart. The start is taken when the bytes are written,
so nothing that happens between the scheduler and the socket can bring two closer.
"""

import heapq
import json
from asyncio import TimerHandle
from dataclasses import astuple, dataclass
from time import monotonic
from typing import Any

from archiver.frontier.visit import SkipError, Visit
from archiver.state.base import Lease, Release
from archiver.web.cookies import CookieJar

LONGEST_HOLD = 5.0  # a lane that has to wait longer is released, and waits in the state
_SLOWEST = 30.0
_MEMORY = 600.0  # how long a dead origin is left alone, and a gate keeps its note
_MOST_TROUBLES = 64
_MOST_CRAWLS = 16


@dataclass(slots=True)
class Trouble:
    """Failures in a row to reach an origin or its robots.txt."""

    count: int = 0
    until: float = 0.0  # given up until then, by the state's clock
    reason: str = ""
    detail: str = ""


def back_off(first: float, failures: int) -> float:
    """It doubles six times."""
    return first * (1 << min(failures - 1, 6))


class Lane:
    def __init__(self, domain: str, delay: float, connections: int, latency_factor: float) -> None:
        self.domain = domain
        self.delay = self.gap = delay
        self.connections = connections
        self._latency_factor = latency_factor if delay else 0.0
        self._crawl_delay = self._latency = self._quickest = 0.0
        self._ready: list[tuple[int, int, Visit]] = []
        self._later: list[tuple[float, int, Visit]] = []
        self._last_start = self._troubled = -_MEMORY
        self._paused_until = 0.0
        self._pause_reason = ""
        self.troubles: dict[str, Trouble] = {}
        self._crawls: dict[str, Any] = {}  # what other crawls left at the gate
        self.aside_until = 0.0  # by the state's clock
        self.cookies: CookieJar | None = None
        self.cookies_changed = False
        self.active = self.unsent = self.sent = 0
        # What the frontier keeps about it:
        self.held = True
        self.leaving = self.wanted = self.listed = False
        self.awaits_embeds = self.expects_more = False  # the second: found since the last sync
        self.more: int | None = None  # a lower bound on the priorities that the state still has
        self.batch = 0
        self.since = self.refilled = monotonic()
        self.shared_gap = 0.0
        self.timer: TimerHandle | None = None

    def __len__(self) -> int:
        return len(self._ready) + len(self._later)

    @property
    def waiting(self) -> int:
        """Visits that wait only for their turn, and not for a retry."""
        return len(self._ready)

    @property
    def last_priority(self) -> int:
        return max(self._ready)[0] if self._ready else 0

    def put(self, visit: Visit) -> None:
        if visit.retry_at:
            heapq.heappush(self._later, (visit.retry_at, visit.ticket or 0, visit))
        else:
            heapq.heappush(self._ready, (visit.priority, visit.ticket or 0, visit))
        visit.retry_at = None

    def take(self, now: float) -> Visit:
        while self._later and self._later[0][0] <= now:
            self.put(heapq.heappop(self._later)[2])
        return heapq.heappop(self._ready)[2]

    @property
    def opens(self) -> float:
        return max(self._last_start + self.gap, self._paused_until)

    def next_start(self) -> float | None:
        """When a visit may next leave the lane; None if that waits on something but time."""
        if self.leaving or self.awaits_embeds or self.active >= self.connections:
            return None
        if self.unsent and self.gap:
            return None
        if self._ready:
            return self.opens
        return max(self.opens, self._later[0][0]) if self._later else None

    @property
    def why(self) -> str:
        if self._paused_until > max(monotonic(), self._last_start + self.gap):
            return self._pause_reason
        if self.gap == self.delay:
            return "delay"
        return "Crawl-delay" if self.gap == self._crawl_delay else "slow server"

    def waits_for(self, now: float) -> tuple[float, str]:
        """How long the lane has waited for an answer, or will wait for its turn, and why."""
        if self.active > self.unsent:
            return round(now - self._last_start, 1), "a response"
        if self._later and not self._ready:
            return round(max(0.0, self._later[0][0] - now), 1), "retry"
        return round(max(0.0, self.opens - now), 1), self.why

    def stamp(self) -> None:
        self._last_start = monotonic()
        self.sent += 1

    def observe(self, latency: float) -> None:
        if self.gap and self.connections == 1:
            # An answer that took longer than the quickest may have been read late by the server.
            self._last_start += min(max(0.0, latency - self._quickest), self.gap / 4)
        self._quickest = min(self._quickest or latency, latency)
        self._latency = 0.7 * self._latency + 0.3 * latency if self._latency else latency
        self._set_gap()

    def obey_crawl_delay(self, seconds: float) -> None:
        self._crawl_delay = max(self._crawl_delay, seconds)
        self._set_gap()

    def _set_gap(self) -> None:
        slowed = min(self._latency * self._latency_factor, _SLOWEST)
        self.gap = max(self.delay, self._crawl_delay, slowed)

    def pause(self, seconds: float, reason: str) -> None:
        if monotonic() + seconds > self._paused_until:
            self._paused_until, self._pause_reason = monotonic() + seconds, reason

    def note_trouble(
        self, visit: Visit, reason: str, detail: str, most: int, first_wait: float, clock: float
    ) -> None:
        """Backs off from the domain, and after `most` such failures gives the origin up."""
        trouble = self.troubles.setdefault(visit.origin, Trouble())
        if len(self.troubles) > _MOST_TROUBLES:
            del self.troubles[next(iter(self.troubles))]
        if trouble.count and visit.started < self._troubled:
            return  # it was under way when the last one failed
        self._troubled = monotonic()
        trouble.count, trouble.reason, trouble.detail = trouble.count + 1, reason, detail
        if trouble.count > most:
            trouble.until = clock + _MEMORY
        else:
            self.pause(back_off(first_wait, trouble.count), f"back-off after {reason}")

    def refusal(self, origin: str, clock: float) -> SkipError | None:
        if self.aside_until > clock:
            left = self.aside_until - clock
            return SkipError("retry-after", f"The site asked for a pause; {left:.0f} s are left.")
        trouble = self.troubles.get(origin)
        if trouble and trouble.until > clock:
            return SkipError(trouble.reason, trouble.detail, failed=True)
        return None

    def read_note(self, note: str, crawl: str) -> None:
        """What the last holder knew. Each crawl has its own failures, so a new one tries afresh."""
        if note:
            self._quickest, self.aside_until, self._crawls = json.loads(note)
            self._crawl_delay, self._latency, troubles = self._crawls.pop(crawl, (0.0, 0.0, {}))
            self.troubles = {origin: Trouble(*facts) for origin, facts in troubles.items()}
            self._set_gap()

    def release(self, owner: str, crawl: str, clock: float) -> Release:
        now = monotonic()
        visits = [entry[2] for entry in sorted(self._ready)] + [entry[2] for entry in self._later]
        unused = [Lease(v.ticket or 0, v.priority, v.target.pack(self.domain)) for v in visits]
        wait, why = self.opens - now, self.why
        if self._later and not self._ready and self.more is None:
            wait, why = max(wait, self._later[0][0] - now), "retry"
        troubles = {origin: astuple(trouble) for origin, trouble in self.troubles.items()}
        mine = round(self._crawl_delay, 4), round(self._latency, 4), troubles
        crawls = dict([*self._crawls.items(), (crawl, mine)][-_MOST_CRAWLS:])
        note = json.dumps(
            [round(self._quickest, 4), self.aside_until, crawls], separators=(",", ":")
        )
        keep = max(wait + _MEMORY, self.aside_until - clock)
        # The state's clock counts whole milliseconds, so one more keeps the gap whole.
        millis = int(wait * 1000) + 2 if wait > 0 else 0
        return Release(self.domain, unused, millis, why, owner, note, int(keep * 1000))
