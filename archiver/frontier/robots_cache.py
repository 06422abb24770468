"""The robots.txt of each origin: shared through the state, with the recent ones parsed here."""

import json
from collections import OrderedDict
from dataclasses import dataclass
from functools import partial

from archiver.frontier.batcher import Batcher
from archiver.frontier.frontier import Frontier
from archiver.policy.robots import Robots

_ROOM = 12 << 20
_ENTRY_COST = 1500
_PARSED_COST = 12  # bytes in memory for each character of the rules


@dataclass(slots=True)
class KnownRobots:
    rules: Robots
    time: float  # by the state's clock
    offered: int = -1  # the session in which its sitemaps were queued


class RobotsCache:
    def __init__(self, frontier: Frontier, crawl: str, token: str, ttl: float) -> None:
        self._frontier, self._ttl = frontier, ttl
        self.token = token
        self._known: OrderedDict[str, KnownRobots] = OrderedDict()
        self._used = 0
        self._notes = Batcher(frontier.thread, partial(frontier.membership.state.notes, crawl))

    def is_fresh(self, known: KnownRobots) -> bool:
        return self._frontier.clock() - known.time < self._ttl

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
        time, text = json.loads(note)
        return self._keep(origin, KnownRobots(Robots.from_text(text, self.token), time))

    def put(self, origin: str, rules: Robots) -> KnownRobots:
        known = KnownRobots(rules, self._frontier.clock())
        self._frontier.outbox.notes[f"robots {origin}"] = json.dumps([known.time, rules.text])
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
