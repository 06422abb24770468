"""The robots.txt of each origin: shared through the state, with the recent ones parsed here.

Only the rules for one user agent are kept. An override's has an entry of its own.
"""

import json
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from archiver.crawl.batcher import Batcher
from archiver.frontier.outbox import Outbox
from archiver.policy.robots import Robots

_ROOM = 12 << 20
_ENTRY_COST = 1500
_PARSED_COST = 12  # bytes in memory for each character of the rules


@dataclass(slots=True)
class KnownRobots:
    rules: Robots
    time: float  # by the state's clock
    elsewhere: str | None = None  # the URL that has the rules, if it may not be asked for
    offered: int = -1  # the session in which its sitemaps were queued


class RobotsCache:
    def __init__(
        self,
        notes: Batcher[str, str | None],
        outbox: Outbox,
        clock: Callable[[], float],
        token: str,
        ttl: float,
    ) -> None:
        """`notes` reads from the state, and `outbox` writes to it. `clock` is the state's."""
        self._notes, self._outbox, self._clock, self._ttl = notes, outbox, clock, ttl
        self.token = token
        self._known: OrderedDict[str, KnownRobots] = OrderedDict()
        self._used = 0

    def is_fresh(self, known: KnownRobots) -> bool:
        return self._clock() - known.time < self._ttl

    def get(self, origin: str) -> KnownRobots | None:
        """From memory, fresh or not."""
        if known := self._known.get(origin):
            self._known.move_to_end(origin)
        return known

    async def look_up(self, origin: str) -> KnownRobots | None:
        """The newest that any worker has."""
        known = self.get(origin)
        if known and self.is_fresh(known):
            return known
        note = await self._notes.ask(f"robots {origin}")
        if note is None:
            return self.get(origin)
        time, text, *elsewhere = json.loads(note)
        return self._keep(origin, KnownRobots(Robots.from_text(text, self.token), time, *elsewhere))

    def put(self, origin: str, rules: Robots, elsewhere: str | None = None) -> KnownRobots:
        """Keeps the rules here, and shares them at the next sync."""
        known = KnownRobots(rules, self._clock(), elsewhere)
        note = [known.time, rules.text, elsewhere] if elsewhere else [known.time, rules.text]
        self._outbox.notes[f"robots {origin}"] = json.dumps(note)
        return self._keep(origin, known)

    def _keep(self, origin: str, known: KnownRobots) -> KnownRobots:
        if old := self._known.pop(origin, None):
            self._used -= _cost(old)
        self._known[origin] = known
        self._used += _cost(known)
        while self._used > _ROOM and len(self._known) > 1:
            self._used -= _cost(self._known.popitem(last=False)[1])
        return known


def _cost(known: KnownRobots) -> int:
    return _ENTRY_COST + _PARSED_COST * len(known.rules.text)
