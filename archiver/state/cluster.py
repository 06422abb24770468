"""Crawl state in a Redis Cluster, with the domains spread over its nodes.

Each node can lose its latest calls by itself, and a page and its links may be on different ones.
No URL is lost all the same, because a page is done only once its links are safe: see
replication.py. If a node loses more than that, the crawl is marked as lost, and its workers say so.

A crawl begins and ends at home, and the other partitions follow. Whoever comes next completes a
beginning or an end that was cut off.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from archiver.state import base
from archiver.state.base import Link, Session
from archiver.state.cluster_feed import Inbox
from archiver.state.redis import Pushed, RedisState, Roots
from archiver.state.redis_nodes import Nodes
from archiver.state.redis_partitions import HOME
from archiver.state.replication import Mark, take_mark, wait_until_safe

_MARK_INTERVAL = 0.5
_TO_REPLICATE = 500  # milliseconds


class _Stage(NamedTuple):
    """What one partition knows of a collection's last crawl."""

    crawl: str
    seeded: bool
    over: bool
    confirmed: bool  # every partition has had it, beyond the reach of a failover
    lost: bool


Stages = list[dict[str, _Stage]]  # for each partition, by collection


@dataclass
class _Member:
    """What is safe of one session's calls."""

    crawl: str
    last_beat: int = 0  # a beat goes to every partition, so each has that call's number
    marks: deque[tuple[Mark, int]] = field(default_factory=deque)  # with the last beat before each
    safe: int = 0
    relied_on: int = 0  # what was safe when a URL was last done
    # Pushed seeds that are not safe yet: the calls once they were queued, and their batch.
    batches: deque[tuple[int, Inbox, int]] = field(default_factory=deque)


def _stages_of(stages: Stages, collection: str, crawl: str) -> dict[int, _Stage]:
    """By partition, of those that know this crawl."""
    found = ((n, each.get(collection)) for n, each in enumerate(stages))
    return {n: stage for n, stage in found if stage and stage.crawl == crawl}


def _with_holes(stages: Stages) -> set[str]:
    """The running crawls that a partition once had, and has no more."""
    holed = set()
    confirmed = {(name, s.crawl) for each in stages for name, s in each.items() if s.confirmed}
    for collection, crawl in confirmed:
        known = _stages_of(stages, collection, crawl)
        if len(known) < len(stages) and not any(stage.over for stage in known.values()):
            holed.add(crawl)
    return holed


class ClusterState(RedisState):
    _SCRIPT = ("buckets", "queues", "feed", "calls", "cluster", "main")

    def __init__(self, nodes: Nodes) -> None:
        super().__init__(nodes)
        self._members: dict[str, _Member] = {}
        self._inboxes: dict[tuple[str, str], Inbox] = {}
        self._before_seeds: Mark | None = None

    # Beginnings and ends

    def _stages(self) -> Stages:
        """Home is read last, so that it is never behind the others."""
        found = self._partitions.run("stages", "", dict.fromkeys(self._partitions.all[1:], ()))
        answers = self._partitions.at_home("stages", ""), *found.values()
        return [{name: _Stage(*stage) for name, stage in each.items()} for each in answers]

    def _flag(self, crawl: str, name: str) -> None:
        self._partitions.run("flag", crawl, self._partitions.each(name))

    def _align(self) -> set[str]:
        """Brings every partition to the crawls that home has. Gives the crawls that are lost."""
        partitions, stages = self._partitions, self._stages()
        if lost := _with_holes(stages):  # it may only have begun between the readings
            stages = self._stages()
            lost &= _with_holes(stages)
        for crawl in lost:
            self._flag(crawl, "lost")
        for collection, (crawl, *_) in stages[HOME].items():
            known = _stages_of(stages, collection, crawl)
            if any(stage.over for stage in known.values()):
                running = (n for n, stage in known.items() if not stage.over)
                self._force_end(crawl, [*running])
            else:
                others = ((n, stages[n].get(collection)) for n in partitions.all if n not in known)
                parts = {n: (collection, stage.crawl if stage else "") for n, stage in others}
                partitions.run("follow", crawl, parts)
        return lost | {stage.crawl for each in stages for stage in each.values() if stage.lost}

    def _force_end(self, crawl: str, partitions: Sequence[int]) -> bool:
        parts = dict.fromkeys(partitions, (False, True, base.FORMAT_AT_REST))
        return any(self._partitions.run("finish", crawl, parts).values())

    def check(self, crawl: str) -> None:
        super().check(crawl)
        if crawl in self._align():
            raise base.EvictedError(
                f"{self.name} has a node that lost its data, so the crawl may have lost URLs, and "
                "is abandoned with its captures kept. Give each node a replica and an append-only "
                "file, run `archiver reindex`, and start a new crawl"
            )

    def crawls(self) -> dict[str, base.CrawlInfo]:
        found = super().crawls()
        if running := {name: info for name, info in found.items() if not info.over}:
            stages = self._stages()
            for collection, info in running.items():
                known = _stages_of(stages, collection, info.key).values()
                seeded = sum(stage.seeded for stage in known) == len(stages)
                found[collection] = info._replace(seeded=seeded, over=any(s.over for s in known))
        return found

    def begin(self, collection: str, crawl: str, plan: str) -> None:
        self._align()
        super().begin(collection, crawl, plan)
        self._align()

    def _end(self, crawl: str, *, alone: bool, force: bool) -> bool:
        partitions = self._partitions
        if force:
            return self._force_end(crawl, partitions.all)
        # If none has changed between two readings, there was a moment when all were empty.
        first, second = (partitions.run("emptied", crawl, partitions.each()) for _ in range(2))
        if first != second or not all(first.values()):
            return False
        if not partitions.at_home(
            "finish_unchanged", crawl, first[HOME], alone, base.FORMAT_AT_REST
        ):
            return False
        self._force_end(crawl, partitions.all[1:])
        return True

    # Seeds

    def seed(self, crawl: str, links: Sequence[Link], roots: Roots, last: bool) -> None:
        if self._before_seeds is None:
            self._align()
            self._before_seeds = take_mark(self._nodes)
        super().seed(crawl, (), roots, False)  # a URL must not come before the root that covers it
        super().seed(crawl, links, (), False)
        if last:  # each partition is told, so one that loses seeds later loses this too
            self._check_seeds()
            super().seed(crawl, (), (), True)

    def _check_seeds(self) -> None:
        """Seeds have no numbered calls, so any failover since the first may have lost some."""
        before, self._before_seeds = self._before_seeds, None
        if before and not {*before.primaries} <= {*take_mark(self._nodes).primaries}:
            raise base.UnreachableError(f"{self.name} failed over while it was given seeds")

    def revise(self, crawl: str, version: int, revision: str) -> bool:
        if self._before_seeds:  # the version is the promise that its seeds will be fetched
            if not wait_until_safe(self._nodes):
                raise base.UnreachableError(f"{self.name} has a replica that stays behind")
            self._check_seeds()
        return super().revise(crawl, version, revision)

    def add(self, session: Session, links: Sequence[Link], roots: Roots = ()) -> None:
        if roots:
            super().add(session, (), roots)
            self._wait_for_replicas_of_home(session)
        super().add(session, links)

    def _wait_for_replicas_of_home(self, session: Session) -> None:
        """A URL that outlasted its root would have its links judged out of scope."""
        marks = self._members[session.worker].marks
        mark = marks[-1][0] if marks else take_mark(self._nodes)
        if replicas := mark.replicas[mark.primaries[HOME]]:
            root = self._nodes.roots[HOME]
            # WAIT is for the last write of its own connection, and so for all before that.
            commands = ("INCR", root + "table:waits"), ("WAIT", replicas, _TO_REPLICATE)
            self._nodes.run([(root, command) for command in commands])

    def _inbox(self, feed: str, kind: str) -> Inbox:
        if (feed, kind) not in self._inboxes:
            self._inboxes[feed, kind] = Inbox(self._nodes, feed, kind)
        return self._inboxes[feed, kind]

    def peek(self, feed: str, kind: str, most: int) -> list[bytes]:
        self._inbox(feed, kind).return_orphans()
        return super().peek(feed, kind, most)

    def consume(
        self, session: Session, feed: str, kind: str, entries: Sequence[Pushed]
    ) -> list[bool]:
        self._partitions.call("add", session, {HOME: ([], [])})  # no two batches have one number
        inbox, number = self._inbox(feed, kind), session.calls
        taken = inbox.take(session.worker, number, [text for text, *_ in entries])
        mine = [entry for entry, is_taken in zip(entries, taken, strict=True) if is_taken]
        links = [link for _, some, _ in mine for link in some]
        roots = [root for *_, some in mine for root in some]
        self.add(session, [link._replace(key=None) for link in links], roots)
        self.see(session.crawl, [(link.key, link.domain) for link in links if link.key is not None])
        self._members[session.worker].batches.append((session.calls, inbox, number))
        return taken

    # Sessions

    def join(self, crawl: str, worker: str, ttl: int) -> Session | None:
        self.check(crawl)
        if session := super().join(crawl, worker, ttl):
            self._members[worker] = _Member(crawl)
        return session

    def beat(
        self,
        session: Session,
        ttl: int,
        *,
        busy: bool = False,
        about: str | None = None,
        counts: Mapping[str, int] | None = None,
        roots: int = 0,
    ) -> base.Heartbeat:
        member = self._members.get(session.worker) or _Member(session.crawl)  # else it is refused
        is_time = not member.marks or monotonic() - member.marks[-1][0].time > _MARK_INTERVAL
        mark = take_mark(self._nodes) if is_time else None
        owners = self._nodes.owners()
        # The beat proves that the nodes still have every call that came before the mark.
        heartbeat = super().beat(session, ttl, busy=busy, about=about, counts=counts, roots=roots)
        if mark and self._nodes.owners() == owners:
            self._note_mark(session.worker, member, mark)
        member.last_beat = session.calls
        return heartbeat

    def _note_mark(self, worker: str, member: _Member, mark: Mark) -> None:
        marks, safe = member.marks, member.safe
        if marks and not mark.can_follow(marks[0][0]):
            marks.clear()
        while marks and mark.secures(marks[0][0]):
            safe = marks.popleft()[1]
        marks.append((mark, member.last_beat))
        if safe and not member.safe:
            self._flag(member.crawl, "confirmed")
        member.safe = safe
        self._drop_batches(worker, member, safe)

    def _drop_batches(self, worker: str, member: _Member, safe: int) -> None:
        while member.batches and member.batches[0][0] <= safe:
            _, inbox, number = member.batches[0]
            inbox.drop(worker, number)
            member.batches.popleft()

    def safe_calls(self, session: Session) -> int:
        member = self._members.get(session.worker)
        return member.safe if member else 0

    def done(self, session: Session, tickets: Sequence[int]) -> None:
        if member := self._members.get(session.worker):
            member.relied_on = member.safe
        super().done(session, tickets)

    def _last_calls(self, worker: str) -> list[tuple[str, int, int]]:
        """From each partition that knows the worker: its crawl, its last call, and how long ago."""
        answers = self._partitions.run("last_call", "", self._partitions.each(), worker)
        return [*filter(None, answers.values())]

    def _secured_calls(self, worker: str) -> int:
        """Waits until the calls of a worker that makes no more are safe, and says how many."""
        known = self._last_calls(worker)
        if len(known) < self._partitions.count:
            return 0
        if not wait_until_safe(self._nodes, min(age for *_, age in known) / 1000):
            return 0
        self._flag(known[HOME][0], "confirmed")
        known = self._last_calls(worker)
        return min(calls for _, calls, _ in known) if len(known) == self._partitions.count else 0

    def leave(self, worker: str, settled: Sequence[base.Settled] = ()) -> None:
        member = self._members.get(worker)
        if member and any(calls < member.relied_on for _, calls, _ in self._last_calls(worker)):
            self._flag(member.crawl, "lost")
        safe = self._secured_calls(worker) if settled or (member and member.batches) else 0
        if member:
            self._drop_batches(worker, member, safe)
        super().leave(worker, [(calls, tickets) for calls, tickets in settled if calls <= safe])
        self._members.pop(worker, None)
