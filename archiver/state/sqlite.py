"""Crawl state in one SQLite file, for the workers of one machine."""

import json
import math
import time
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from archiver.state import base
from archiver.state.base import Batch, Link, Session
from archiver.state.database import EACH, Database, as_json
from archiver.state.sqlite_queues import WANTED, Queues

_PAGE = 2000
_MINE = "crawl = (SELECT n FROM crawls WHERE name = ?)"
_OF_A_CRAWL = (
    "seen",
    "roots",
    "queue",
    "domains",
    "sums",
    "notes",
    "deferred",
    "deferrals",
    "revisions",
)


class SqliteState(base.State):
    def __init__(
        self, path: Path, clock: Callable[[], float] = time.time, *, read_only: bool = False
    ) -> None:
        self.name = str(path)
        self._db = Database(path, read_only=read_only)
        self._clock = clock

    def _now(self, *, keep: bool = False) -> int:
        """The state's time. With `keep`, no later call gets an earlier one."""
        latest, behind = self._db.one("SELECT latest, behind FROM clock") or (0, 0)
        machine = int(self._clock() * 1000)
        now: int = max(machine + behind, latest)
        if keep:
            self._db.run("INSERT OR REPLACE INTO clock VALUES (1, ?, ?)", now, now - machine)
        return now

    def _identity(self, proposed: str | None) -> str | None:
        with self._db.transaction(write=proposed is not None):
            if proposed is not None:
                self._db.run("INSERT OR IGNORE INTO identity VALUES (1, ?)", proposed)
            row = self._db.one("SELECT value FROM identity")
        return str(row[0]) if row else None

    def _set_format(self, number: int) -> None:
        self._db.run("UPDATE identity SET value = ? || substr(value, instr(value, ' '))", number)

    def close(self) -> None:
        self._db.close()

    def _running(self, crawl: str) -> int | None:
        row = self._db.one("SELECT n FROM crawls WHERE name = ? AND NOT ended", crawl)
        return int(row[0]) if row else None

    @contextmanager
    def _call(self, session: Session) -> Iterator[Queues]:
        with self._db.transaction():
            sql = "SELECT crawl, tickets FROM workers WHERE name = ? AND calls = ? AND expiry > ?"
            row = self._db.one(sql, session.worker, session.calls, now := self._now(keep=True))
            if row is None:
                raise base.SessionLostError("This worker's lease has ended")
            queues = Queues(self._db, row[0], now, session.worker, row[1])
            yield queues
            queues.save()
            sql = "UPDATE workers SET calls = calls + 1, tickets = ? WHERE name = ?"
            self._db.run(sql, queues.tickets, session.worker)
        session.calls += 1

    def crawls(self) -> dict[str, base.CrawlInfo]:
        with self._db.transaction(write=False):
            columns = "collection, name, plan, seeded, ended, counts, version, revision"
            rows = self._db.all(columns, "crawls LEFT JOIN revisions ON crawl = n")
        found = {}
        for collection, name, plan, seeded, ended, counts, version, revision in rows:
            facts = bool(seeded), bool(ended), json.loads(counts), version or 0, revision or ""
            found[collection] = base.CrawlInfo(name, plan, *facts)
        return found

    def begin(self, collection: str, crawl: str, plan: str) -> None:
        with self._db.transaction():
            sql = "DELETE FROM crawls WHERE collection = ? AND ended AND name <> ?"
            self._db.run(sql, collection, crawl)
            sql = "INSERT OR IGNORE INTO crawls (collection, name, plan) VALUES (?, ?, ?)"
            self._db.run(sql, collection, crawl, plan)

    def _version(self, crawl: int) -> int:
        row = self._db.one("SELECT version FROM revisions WHERE crawl = ?", crawl)
        return int(row[0]) if row else 0

    def revise(self, crawl: str, version: int, revision: str) -> bool:
        with self._db.transaction():
            number = self._running(crawl)
            if number is None or version != self._version(number) + 1:
                return False
            self._set_format(base.FORMAT)
            self._db.put("revisions", [(number, version, revision)])
        return True

    def seed(
        self, crawl: str, links: Sequence[Link], roots: Sequence[tuple[int, str]], last: bool
    ) -> None:
        with self._db.transaction():
            if (number := self._running(crawl)) is not None:
                queues = Queues(self._db, number, self._now(), "", 0)
                queues.add(links, roots)
                queues.save()
                self._db.run("UPDATE crawls SET seeded = seeded OR ? WHERE n = ?", last, number)

    def see(self, crawl: str, keys: Sequence[base.Seen]) -> None:
        with self._db.transaction():
            if (number := self._running(crawl)) is not None:
                Queues(self._db, number, self._now(), "", 0).see(key for key, _ in keys)

    def finish(self, crawl: str, *, alone: bool = False, force: bool = False) -> bool:
        db = self._db
        with db.transaction():
            if (number := self._running(crawl)) is None:
                return False
            self._reap()
            workers = db.all("name", "workers WHERE crawl = ?", number)
            sql = "SELECT seeded AND queued + leased = 0 FROM crawls WHERE n = ?"
            is_empty = db.one(sql, number)[0] and not self._deferral(number)[0]
            if not force and (not is_empty or (alone and workers)):
                return False
            for (worker,) in workers:
                self._leave(worker, ())
            for table in _OF_A_CRAWL:
                db.run(f"DELETE FROM {table} WHERE crawl = ?", number)
            db.run("DELETE FROM gates WHERE holder = '' AND max(opens, keep) < ?", self._now())
            db.run("DELETE FROM turns WHERE opens < ?", self._now())
            db.run("UPDATE crawls SET ended = 1, queued = 0, leased = 0 WHERE n = ?", number)
            if not db.one("SELECT 1 FROM crawls WHERE NOT ended"):
                self._set_format(base.FORMAT_AT_REST)
        db.shrink()
        return True

    def join(self, crawl: str, worker: str, ttl: int) -> Session | None:
        with self._db.transaction():
            if (number := self._running(crawl)) is None:
                return None
            self._set_format(base.FORMAT)
            self._db.put(
                "workers (name, crawl, expiry)", [(worker, number, self._now(keep=True) + ttl)]
            )
        return Session(crawl, worker)

    def _reap(self) -> None:
        for (worker,) in self._db.all("name", "workers WHERE expiry <= ?", self._now()):
            self._leave(worker, ())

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
        db, worker = self._db, session.worker
        with self._call(session) as queues:
            crawl, now = queues.crawl, queues.now
            sql = "UPDATE workers SET expiry = ?, busy = ?, about = ifnull(?, about) WHERE name = ?"
            db.run(sql, now + ttl, busy, about, worker)
            self._reap()
            sql = "SELECT queued, leased, counts, roots FROM crawls WHERE n = ?"
            queued, leased, stored, all_roots = db.one(sql, crawl)
            totals = Counter(json.loads(stored))
            if counts:
                totals.update(counts)
                db.run("UPDATE crawls SET counts = ? WHERE n = ?", as_json(totals), crawl)
            workers = db.all("name, busy", "workers WHERE crawl = ? ORDER BY name", crawl)
            news = db.all("domain, priority", "news WHERE worker = ? ORDER BY 2 DESC", worker)
            if news:
                db.run("DELETE FROM news WHERE worker = ?", worker)
            due = "domains WHERE crawl = ? AND owner IN ('', ?) AND due <= ? LIMIT 1"
            later = "roots WHERE crawl = ? AND place >= ? ORDER BY place"
            return base.Heartbeat(
                now,
                [name for name, _ in workers],
                sum(flag for _, flag in workers),
                queued,
                leased,
                db.one(f"SELECT 1 FROM {due}", crawl, worker, now) is not None,
                dict(totals),
                [root for (root,) in db.all("root", later, crawl, roots)]
                if roots < all_roots
                else [],
                {domain: priority for domain, priority in news if priority != WANTED},
                [domain for domain, priority in news if priority == WANTED],
                *self._deferral(crawl),
                self._version(crawl),
            )

    def _leave(self, worker: str, settled: Sequence[base.Settled]) -> None:
        if row := self._db.one("SELECT crawl, calls FROM workers WHERE name = ?", worker):
            queues = Queues(self._db, row[0], self._now(), worker, 0)
            queues.done([t for calls, tickets in settled if calls <= row[1] for t in tickets])
            queues.leave()

    def leave(self, worker: str, settled: Sequence[base.Settled] = ()) -> None:
        with self._db.transaction():
            self._leave(worker, settled)

    def add(
        self, session: Session, links: Sequence[Link], roots: Sequence[tuple[int, str]] = ()
    ) -> None:
        with self._call(session) as queues:
            queues.add(links, roots)

    def _deferral(self, crawl: int | None) -> tuple[int, int]:
        """How many URLs are deferred, and when the last of them is due."""
        return self._db.one("SELECT size, due FROM deferrals WHERE crawl = ?", crawl) or (0, 0)

    def defer(self, session: Session, links: Sequence[Link], wait: int) -> None:
        with self._call(session) as queues:
            rows = [(queues.crawl, link.domain, link.priority, link.data) for link in links]
            self._db.put("deferred (crawl, domain, priority, data)", rows)
            size, due = self._deferral(queues.crawl)
            due = max(due, queues.now + wait)
            self._db.put("deferrals", [(queues.crawl, size + len(rows), due)])

    def recall(self, session: Session, most: int) -> None:
        db = self._db
        with self._call(session) as queues:
            first = "deferred WHERE crawl = ? ORDER BY place LIMIT ?"
            rows = db.all("place, domain, priority, data", first, queues.crawl, most)
            queues.add([Link(None, *row[1:]) for row in rows], ())
            db.run(f"DELETE FROM deferred WHERE place IN {EACH}", as_json([r[0] for r in rows]))
            db.run("UPDATE deferrals SET size = size - ? WHERE crawl = ?", len(rows), queues.crawl)

    def adopt(self, session: Session, links: Sequence[Link]) -> list[int]:
        with self._call(session) as queues:
            queues.see(link.key for link in links if link.key is not None)
            return [queues.lease(link.domain, link.priority, link.data).ticket for link in links]

    def claim(self, session: Session, domains: int, each: int, gap: int) -> list[Batch]:
        with self._call(session) as queues:
            return queues.claim(domains, each, gap)

    def refill(self, session: Session, refills: Sequence[base.Refill]) -> list[Batch]:
        with self._call(session) as queues:
            return queues.refill(refills)

    def release(self, session: Session, releases: Sequence[base.Release]) -> None:
        with self._call(session) as queues:
            queues.release(releases)

    def done(self, session: Session, tickets: Sequence[int]) -> None:
        with self._call(session) as queues:
            queues.done(tickets)

    def _sums(self, crawl: int, names: list[str]) -> dict[str, tuple[int, int]]:
        where = f"sums WHERE crawl = ? AND name IN {EACH}"
        rows = self._db.all("name, total, since", where, crawl, as_json(names))
        return {name: (total, since) for name, total, since in rows}

    def _add_sums(self, queues: Queues, amounts: Mapping[str, int]) -> dict[str, tuple[int, int]]:
        sums = dict.fromkeys(amounts, (0, queues.now)) | self._sums(queues.crawl, [*amounts])
        sums = {name: (total + amounts[name], since) for name, (total, since) in sums.items()}
        self._db.put("sums", [(queues.crawl, name, *row) for name, row in sums.items()])
        return sums

    def spend(self, session: Session, charges: Sequence[base.Charge]) -> list[str | None]:
        with self._call(session) as queues:
            paid = queues.seen([key for key, _ in charges])
            sums = self._sums(queues.crawl, [name for _, limits in charges for name, _ in limits])
            spent: Counter[str] = Counter()
            refusals = []
            for key, limits in charges:
                full = (n for n, limit in limits if sums.get(n, (0, 0))[0] + spent[n] >= limit)
                refusals.append(None if key in paid else next(full, None))
                if key not in paid and refusals[-1] is None:
                    paid.add(key)
                    spent.update(name for name, _ in limits)
            queues.see(paid)
            self._add_sums(queues, spent)
            return refusals

    def tally(self, session: Session, amounts: Mapping[str, int]) -> dict[str, tuple[int, int]]:
        with self._call(session) as queues:
            return self._add_sums(queues, amounts)

    def book_turns(self, turns: Sequence[base.Turn]) -> list[int]:
        with self._db.transaction():
            now, waits = self._now(), []
            addresses = as_json([turn.address for turn in turns])
            opens = dict(
                self._db.all("address, opens", f"turns WHERE address IN {EACH}", addresses)
            )
            for address, gap, longest in turns:
                turn = max(opens.get(address, now), now)
                waits.append(math.ceil(turn - now))
                if waits[-1] <= longest:
                    opens[address] = turn + gap
            self._db.put("turns", [*opens.items()])
        return waits

    def put_notes(self, session: Session, notes: Mapping[str, str]) -> None:
        with self._call(session) as queues:
            # As JSON, since SQLite's JSON functions stop at a NUL.
            self._db.put("notes", [(queues.crawl, n, as_json(v)) for n, v in notes.items()])

    def notes(self, crawl: str, names: Sequence[str]) -> list[str | None]:
        with self._db.transaction(write=False):
            where = f"notes WHERE crawl = ? AND name IN {EACH}"
            found = dict(self._db.all("name, note", where, self._running(crawl), as_json(names)))
        return [json.loads(found.get(name, "null")) for name in names]

    def overview(self, crawl: str, most: int) -> base.Overview:
        db = self._db
        with db.transaction(write=False):
            number, now = self._running(crawl), self._now()
            sizes = db.one("SELECT queued, leased FROM crawls WHERE n = ?", number) or (0, 0)
            queues = "domains WHERE crawl = ? AND size > 0"

            def top(rest: str, *more: int) -> list[base.Waiting]:
                rows = db.all("domain, size, due, why", f"{queues} {rest} LIMIT ?", number, *more)
                return [base.Waiting(*row) for row in rows]

            return base.Overview(
                now,
                dict(db.all("name, about", "workers WHERE crawl = ? AND expiry > ?", number, now)),
                sizes[0],
                sizes[1],
                db.one(f"SELECT count(*) FROM {queues}", number)[0],
                top("ORDER BY size DESC", most),
                top("AND due > ? ORDER BY due DESC", now, most),
                self._deferral(number)[0],
            )

    def _pages(
        self, key: str, columns: str, rows: str, values: Sequence[str], after: Sequence[object]
    ) -> Iterator[Sequence[Any]]:
        """Rows in the order of `key`, whose columns come first. No transaction stays open."""
        marks = ", ".join("?" * len(after))
        page = f"{rows} AND ({key}) > ({marks}) ORDER BY {key} LIMIT {_PAGE}"
        while True:
            with self._db.transaction(write=False):
                found = self._db.all(f"{key}, {columns}", page, *values, *after)
            if not found:
                return
            after = found[-1][: len(after)]
            yield from found

    def waiting(self, crawl: str, domain: str | None = None) -> Iterator[tuple[str, str]]:
        mine, values = _MINE, [crawl]
        key, first = "domain, priority, place", ["", -1, 0]
        if domain is not None:
            mine, values = f"{_MINE} AND domain = ?", [crawl, domain]
            key, first = "priority, place", first[1:]
        for row in self._pages(key, "domain, data", f"queue WHERE {mine}", values, first):
            yield row[-2], row[-1]
        for row in self._pages("place", "domain, data", f"deferred WHERE {mine}", values, [-1]):
            yield row[-2], row[-1]

    def leases(self, crawl: str) -> Iterator[tuple[str, int, str, str]]:
        rows = f"leases WHERE worker IN (SELECT name FROM workers WHERE {_MINE})"
        found = self._pages("worker, ticket", "domain, data", rows, [crawl], ["", 0])
        return ((worker, ticket, domain, data) for worker, ticket, domain, data in found)

    def get(self, table: str, keys: Sequence[int]) -> list[bytes | None]:
        with self._db.transaction(write=False):
            where = f"items WHERE name = ? AND key IN {EACH}"
            found = dict(self._db.all("key, value", where, table, as_json(keys)))
        return [b64decode(found[key]) if key in found else None for key in keys]

    def put(self, table: str, items: Mapping[int, bytes | None]) -> None:
        rows = sorted((table, k, b64encode(v).decode()) for k, v in items.items() if v is not None)
        gone = [key for key, value in items.items() if value is None]
        with self._db.transaction():
            self._db.put("items", rows)
            self._db.run(
                f"DELETE FROM items WHERE name = ? AND key IN {EACH}", table, as_json(gone)
            )

    def edit_gate_note(self, domain: str, edit: Callable[[str], str]) -> None:
        with self._db.transaction():
            found = self._db.one("SELECT note FROM gates WHERE domain = ?", domain)
            if found and found[0]:
                self._db.run("UPDATE gates SET note = ? WHERE domain = ?", edit(found[0]), domain)

    def scrub(self) -> None:
        self._db.scrub()

    def scan(self, table: str) -> Iterator[bytes]:
        start = -(1 << 63)
        while start < 1 << 63:
            with self._db.transaction(write=False):
                page = f"items WHERE name = ? AND key >= ? ORDER BY key LIMIT {_PAGE}"
                rows = self._db.all("key, value", page, table, start)
            if not rows:
                return
            start = rows[-1][0] + 1
            yield from (b64decode(value) for _, value in rows)
