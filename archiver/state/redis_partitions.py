"""Runs the frontier's script on partitions, and numbers the calls of sessions.

A partition is a whole small state: the queues, gates, leases and seen URLs of some domains, with
its own list of workers. The first one, `HOME`, also has what a crawl has only once, such as its
plan. A single Redis is one partition.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from archiver.state.base import Session, SessionLostError
from archiver.state.redis_nodes import Nodes, Script
from archiver.state.ring import hash64

T = TypeVar("T")
HOME = 0
as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Parts = Mapping[int, Sequence[Any]]  # a call's arguments, for each partition that gets it


def grouped(items: Iterable[T], partition_of: Callable[[T], int]) -> dict[int, list[T]]:
    """The items of each partition, in their order."""
    groups: dict[int, list[T]] = {}
    for item in items:
        groups.setdefault(partition_of(item), []).append(item)
    return groups


@dataclass
class _Numbers:
    missed: list[int]  # for each partition, the session's latest calls that did not go there
    ticket: int = 0  # the highest so far


class Partitions:
    def __init__(self, nodes: Nodes, script: Script) -> None:
        self._nodes, self._script = nodes, script
        self.count = len(nodes.roots)
        self.all = range(self.count)
        self._sessions: dict[str, _Numbers] = {}
        self._first = 0  # to be asked in `share`

    def of_name(self, name: str) -> int:
        """The partition of a domain, an address or a note."""
        # By the low bits: the ring goes by the high ones.
        return hash64(name) % self.count if self.count > 1 else HOME

    def of_ticket(self, ticket: int) -> int:
        """The partition that gave it."""
        return ticket % self.count

    def each(self, *arguments: Any) -> Parts:
        """The same arguments for every partition."""
        return dict.fromkeys(self.all, arguments)

    def run(
        self, name: str, crawl: str, parts: Parts, worker: str = "", session: Session | None = None
    ) -> dict[int, Any]:
        """Each partition's answer. The call is atomic in each, and may reach only some."""
        commands = []
        for partition, arguments in parts.items():
            root = self._nodes.roots[partition]
            numbers = self._numbers(session, partition) if session else ()
            call = root, name, crawl, worker, as_json(arguments), *numbers
            commands.append((root, (self._script, *self._nodes.keys_of_script(root), *call)))
        answers = self._nodes.run(commands)
        if not all(answers):
            raise SessionLostError("This worker's lease has ended")
        return dict(zip(parts, map(json.loads, answers), strict=True))

    def at_home(self, name: str, crawl: str, *arguments: Any) -> Any:
        """As `run`, for the first partition alone."""
        return self.run(name, crawl, {HOME: arguments})[HOME]

    def open(self, session: Session) -> None:
        """It has joined every partition."""
        self._sessions[session.worker] = _Numbers([0] * self.count)

    def close(self, worker: str) -> None:
        """It has left every partition."""
        self._sessions.pop(worker, None)

    def _numbers(self, session: Session, partition: int) -> tuple[int, int, int, int]:
        """The last call that the partition must have, this one, the next ticket, and the step."""
        if (known := self._sessions.get(session.worker)) is None:
            raise SessionLostError("This worker has left")
        ticket = known.ticket + 1 + (partition - known.ticket - 1) % self.count
        return session.calls - known.missed[partition], session.calls + 1, ticket, self.count

    def call(self, name: str, session: Session, parts: Parts) -> dict[int, Any]:
        """As `run`, for the session's next call."""
        answers = self.run(name, session.crawl, parts, session.worker, session)
        if parts:
            known = self._sessions[session.worker]
            known.missed = [
                0 if n in parts else missed + 1 for n, missed in enumerate(known.missed)
            ]
            session.calls += 1
        return answers

    def note_tickets(self, session: Session, tickets: Iterable[int]) -> None:
        """Later ones are higher in every partition, so that a worker's tickets lie close."""
        known = self._sessions[session.worker]
        known.ticket = max(tickets, default=known.ticket)

    def share(self, most: int, take: Callable[[list[int], int], Mapping[int, int]]) -> None:
        """Takes `most` of something, evenly from the partitions that have any.

        `take` is given partitions and a number for each, and says how many each gave.
        """
        self._first = (self._first + 1) % self.count
        left = [*self.all[self._first :], *self.all[: self._first]]
        while most and left:
            asked, left = left[:most], left[most:]
            quota = most // len(asked)
            given = take(asked, quota)
            most -= sum(given.values())
            left += [partition for partition in asked if given[partition] == quota]
