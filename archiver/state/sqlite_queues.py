"""The queues, gates and leases of one crawl in SQLite, for the length of one transaction."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from archiver.state.base import LOOK_AGAIN, RIGHT_OF_WAY, Batch, Lease, Link, Refill, Release
from archiver.state.database import EACH, Database, as_json, tuples

_ANY_PRIORITY = 1 << 31
WANTED = -1
_HEADS = """SELECT json_group_array(json((
    SELECT json_group_array(json_array(priority, place, data)) FROM (
        SELECT priority, place, data FROM queue
        WHERE crawl = ? AND domain = json_extract(refill.value, '$[0]')
            AND priority < json_extract(refill.value, '$[1]')
        ORDER BY priority, place LIMIT ?
    )))) FROM json_each(?) AS refill"""


@dataclass(slots=True)
class _Domain:
    owner: str
    due: int | None
    size: int = 0
    why: str = ""


@dataclass(slots=True)
class _Gate:
    holder: str = ""
    opens: int = 0
    gap: int = 0
    waiter: str = ""
    note: str = ""
    keep: int = 0


class Queues:
    """Reads the rows that a call needs, changes them in memory, and writes them back in `save`."""

    def __init__(self, db: Database, crawl: int, now: int, worker: str, tickets: int) -> None:
        self.db, self.crawl, self.now, self.worker, self.tickets = db, crawl, now, worker, tickets
        self._domains: dict[str, _Domain] = {}
        self._gates: dict[str, _Gate] = {}
        self._queued = self._leased = 0
        self._new_leases: list[tuple[Any, ...]] = []
        self._taken: list[tuple[Any, ...]] = []
        self._news: set[tuple[str, str, int]] = set()

    def _load(self, domains: Iterable[str], *, gates: bool = False) -> None:
        names = {*domains}
        if missing := names - self._domains.keys():
            where = f"domains WHERE crawl = ? AND domain IN {EACH}"
            columns = "domain, owner, due, size, why"
            for name, *row in self.db.all(columns, where, self.crawl, as_json([*missing])):
                self._domains[name] = _Domain(*row)
        if gates and names:
            columns = "domain, holder, opens, gap, waiter, note, keep"
            self._gates |= {name: _Gate() for name in names}
            where = f"gates WHERE domain IN {EACH}"
            for name, *row in self.db.all(columns, where, as_json([*names])):
                self._gates[name] = _Gate(*row)

    def _living(self) -> set[str]:
        return {name for (name,) in self.db.all("name", "workers WHERE crawl = ?", self.crawl)}

    def seen(self, keys: Sequence[int]) -> set[int]:
        where = f"seen WHERE crawl = ? AND key IN {EACH}"
        return {key for (key,) in self.db.all("key", where, self.crawl, as_json(keys))}

    def see(self, keys: Iterable[int]) -> None:
        sql = "INSERT OR IGNORE INTO seen SELECT ?, value FROM json_each(?)"
        self.db.run(sql, self.crawl, as_json(sorted(keys)))

    def add(self, links: Sequence[Link], roots: Sequence[tuple[int, str]]) -> None:
        keys = {link.key for link in links if link.key is not None} | {key for key, _ in roots}
        unseen = keys - self.seen([*keys])
        self.see(unseen)
        fresh, new_roots = [], []
        for key, root in roots:
            if key in unseen:
                unseen.remove(key)
                new_roots.append(root)
        for link in links:
            if link.key is None or link.key in unseen:
                unseen.discard(link.key)
                fresh.append(link)
        first = self._reserve("roots", len(new_roots))
        self.db.put("roots", [(self.crawl, first + n, root) for n, root in enumerate(new_roots)])
        self._push(fresh, front=False)

    def _reserve(self, counter: str, count: int) -> int:
        if not count:
            return 0
        self.db.run(f"UPDATE crawls SET {counter} = {counter} + ? WHERE n = ?", count, self.crawl)
        return int(self.db.one(f"SELECT {counter} FROM crawls WHERE n = ?", self.crawl)[0]) - count

    def _push(self, links: Sequence[Link], *, front: bool) -> None:
        if not links:
            return
        self._load(link.domain for link in links)
        living, rows = self._living(), []
        first = self._reserve("places", len(links))
        for place, link in enumerate(links, -first - len(links) if front else first):
            rows.append((self.crawl, link.domain, link.priority, place, link.data))
            domain = self._domains.get(link.domain)
            if domain is None:
                owner = link.owner if link.owner in living else ""
                domain = self._domains[link.domain] = _Domain(owner, self.now)
            elif domain.due is None and not front:
                self._news.add((domain.owner, link.domain, link.priority))
            domain.size += 1
        self.db.put("queue", rows)
        self._queued += len(rows)

    def lease(self, domain: str, priority: int, data: str) -> Lease:
        self.tickets += 1
        self._leased += 1
        self._new_leases.append((self.worker, self.tickets, domain, priority, data))
        return Lease(self.tickets, priority, data)

    def _heads(self, refills: Sequence[Refill]) -> dict[str, list[Any]]:
        """The first rows of each queue, in one statement for each number of rows."""
        heads: dict[str, list[Any]] = {}
        for most in {refill.most for refill in refills} - {0}:
            alike = [(refill.domain, refill.below) for refill in refills if refill.most == most]
            found = json.loads(self.db.one(_HEADS, self.crawl, most, as_json(alike))[0])
            heads.update(zip((domain for domain, _ in alike), found, strict=True))
        return heads

    def _pop(self, refills: Sequence[Refill]) -> list[Batch]:
        heads, batches = self._heads(refills), []
        for name, *_ in refills:
            domain, gate, leases = self._domains[name], self._gates[name], []
            for priority, place, data in heads.get(name, ()):
                self._taken.append((self.crawl, name, priority, place))
                leases.append(self.lease(name, priority, data))
            domain.size -= len(leases)
            self._queued -= len(leases)
            batches.append(
                Batch(name, leases, domain.size, gate.note if gate.keep > self.now else "")
            )
        return batches

    def claim(self, most: int, each: int, gap: int) -> list[Batch]:
        due = "domains WHERE crawl = ? AND owner = ? AND due <= ? ORDER BY due, domain LIMIT ?"
        names: list[str] = []
        for owner in ("", self.worker):
            rows = self.db.all("domain", due, self.crawl, owner, self.now, most - len(names))
            names += [name for (name,) in rows]
        self._load(names, gates=True)
        taken = []
        for name in names:
            domain, gate = self._domains[name], self._gates[name]
            domain.owner = self.worker
            if gate.holder:
                gate.waiter = gate.waiter or self.worker
                self._news.add((gate.holder, name, WANTED))
                domain.due, domain.why = self.now + LOOK_AGAIN, "another crawl"
            elif gate.opens > self.now:
                domain.due, domain.why = gate.opens, domain.why or "delay"
            elif gate.waiter not in ("", self.worker) and self.now < gate.opens + RIGHT_OF_WAY:
                domain.due, domain.why = self.now + LOOK_AGAIN, "another crawl"
            else:
                gate.holder, gate.waiter, gate.gap = self.worker, "", gap
                domain.due, domain.why = None, ""
                taken.append(Refill(name, each, _ANY_PRIORITY, gap))
        return self._pop(taken)

    def refill(self, refills: Sequence[Refill]) -> list[Batch]:
        self._load((refill.domain for refill in refills), gates=True)
        held = [refill for refill in refills if self._gates[refill.domain].holder == self.worker]
        for refill in held:
            self._gates[refill.domain].gap = refill.gap
        return self._pop(held)

    def done(self, tickets: Sequence[int]) -> None:
        sql = f"DELETE FROM leases WHERE worker = ? AND ticket IN {EACH}"
        self._leased -= self.db.run(sql, self.worker, as_json(tickets))

    def release(self, releases: Sequence[Release]) -> None:
        self._load((release.domain for release in releases), gates=True)
        held = [r for r in releases if self._gates[r.domain].holder == self.worker]
        self.done([lease.ticket for release in held for lease in release.unused])
        self._push([Link(None, r.domain, *u[1:]) for r in held for u in r.unused], front=True)
        living = self._living()
        for release in held:
            domain, gate = self._domains[release.domain], self._gates[release.domain]
            gate.holder, gate.note = "", release.note
            gate.opens, gate.keep = self.now + release.wait, self.now + release.keep
            domain.owner = release.owner if release.owner in living else ""
            domain.due, domain.why = gate.opens, release.why

    def leave(self) -> None:
        mine = "leases WHERE worker = ? ORDER BY ticket"
        leases = self.db.all("ticket, domain, priority, data", mine, self.worker)
        self.done([ticket for ticket, *_ in leases])
        self._push([Link(None, *lease[1:]) for lease in leases], front=True)
        self.save()
        mine, args = "WHERE crawl = ? AND owner = ?", (self.crawl, self.worker)
        held = f"SELECT domain FROM domains {mine} AND due IS NULL"
        shut = "UPDATE gates SET holder = '', opens = ? + gap WHERE domain IN"
        self.db.run(f"{shut} ({held})", self.now, *args)
        self.db.run(f"DELETE FROM domains {mine} AND size = 0", *args)
        self.db.run(f"UPDATE domains SET owner = '', due = ifnull(due, ?) {mine}", self.now, *args)
        self.db.run("DELETE FROM news WHERE worker = ?", self.worker)
        self.db.run("DELETE FROM workers WHERE name = ?", self.worker)

    def save(self) -> None:
        db, crawl = self.db, self.crawl
        if self._taken:
            taken = f"(crawl, domain, priority, place) IN ({tuples(4)})"
            db.run(f"DELETE FROM queue WHERE {taken}", as_json(self._taken))
        kept = {name: d for name, d in self._domains.items() if d.size or d.due is None}
        if emptied := [*self._domains.keys() - kept.keys()]:
            db.run(
                f"DELETE FROM domains WHERE crawl = ? AND domain IN {EACH}", crawl, as_json(emptied)
            )
        db.put("domains", [(crawl, n, d.owner, d.due, d.size, d.why) for n, d in kept.items()])
        db.put(
            "gates",
            [
                (n, g.holder, g.opens, g.gap, g.waiter, g.note, g.keep)
                for n, g in self._gates.items()
            ],
        )
        db.put("leases", self._new_leases)
        db.put("news", [*self._news])
        if self._queued or self._leased:
            sql = "UPDATE crawls SET queued = queued + ?, leased = leased + ? WHERE n = ?"
            db.run(sql, self._queued, self._leased, crawl)
