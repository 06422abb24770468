"""Decides which of this worker's lanes may start a visit next. Lanes that are due take turns."""

import heapq
import math
from collections import deque
from collections.abc import Callable
from itertools import count

from archiver.frontier.lane import Lane


class Dispatcher:
    def __init__(self, clock: Callable[[], float], request_sync: Callable[[], None]) -> None:
        self.lanes: dict[str, Lane] = {}
        self.changed: set[Lane] = set()  # lanes that may need a refill or a release
        self.on_change: Callable[[], None] = lambda: None  # a visit may be due, or due sooner
        self._clock, self._request_sync = clock, request_sync
        self._due: deque[Lane] = deque()
        self._timers: list[tuple[float, int, Lane]] = []
        self._planned: dict[Lane, float] = {}  # the time of its one valid timer; -inf if it is due
        self._numbers = count()

    @property
    def backlog(self) -> int:
        """How many lanes could start a visit now."""
        return len(self._due)

    @property
    def next_time(self) -> float:
        """When `next_lane` may next have something to give."""
        if self._due:
            return -math.inf
        return self._timers[0][0] if self._timers else math.inf

    def next_lane(self, now: float) -> Lane | None:
        """A lane that may start a visit now. Call `consider` once it has."""
        while self._timers and self._timers[0][0] <= now:
            time, _, lane = heapq.heappop(self._timers)
            if self._planned.get(lane) == time:
                self._planned[lane] = -math.inf
                self._due.append(lane)
        while self._due:
            lane = self._due.popleft()
            self._planned.pop(lane, None)
            if lane.lease.held and lane.next_start() <= now:
                return lane
            # By this call's time: by a later one it could be due, and would come round for ever.
            self._plan(lane, now)
        return None

    def consider(self, lane: Lane) -> None:
        """To be called after anything that may change when a lane can start a visit."""
        self._plan(lane, self._clock())

    def _plan(self, lane: Lane, now: float) -> None:
        if not lane.lease.held:
            return
        self.changed.add(lane)
        start = lane.next_start()
        is_idle = not lane.queue.ready and lane.active < lane.pace.connections
        if is_idle and lane.lease.more is not None and lane.pace.opens <= now:
            self._request_sync()
        if start >= self._planned.get(lane, math.inf):
            return  # it is looked at again then
        if start <= now:
            if self._planned.get(lane) != -math.inf:
                self._planned[lane] = -math.inf
                self._due.append(lane)
        else:
            self._planned[lane] = start
            heapq.heappush(self._timers, (start, next(self._numbers), lane))
        self.on_change()

    def drop(self, lane: Lane) -> None:
        """The lane is no longer this worker's."""
        lane.lease.end()
        del self.lanes[lane.domain]
        self.changed.discard(lane)
        self._planned.pop(lane, None)
