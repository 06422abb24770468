"""Crawl state in Redis or Valkey, for workers on any number of machines.

A call is one Lua script in each partition that it concerns, and the scripts are in lua/. A single
Redis has one partition, so there a call is atomic. cluster.py adds what several need.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from archiver.state import base
from archiver.state.base import Batch, Link, Session
from archiver.state.redis_listing import Listing
from archiver.state.redis_nodes import Nodes, Script
from archiver.state.redis_partitions import HOME, Partitions, Parts, as_json, grouped
from archiver.state.redis_server import ServerCheck
from archiver.state.redis_tables import Tables

T = TypeVar("T")
_PAGE = 1000

Roots = Sequence[tuple[int, str]]
Pushed = tuple[bytes, Sequence[Link], Roots]  # an entry of a feed, and what it adds to the crawl


def _links(links: Sequence[Link]) -> list[tuple[Any, ...]]:
    return [("" if link.key is None else str(link.key), *link[1:]) for link in links]


def _keyed(pairs: Sequence[tuple[int, Any]]) -> list[tuple[str, Any]]:
    return [(str(key), value) for key, value in pairs]


def _in_order(items: Sequence[T], partition_of: Callable[[T], int], answers: Parts) -> list[Any]:
    """An answer for each item, from those that each partition gave for its own."""
    rest = {partition: iter(found) for partition, found in answers.items()}
    return [next(rest[partition_of(item)]) for item in items]


class RedisState(base.State):
    _SCRIPT: tuple[str, ...] = ("buckets", "queues", "feed", "calls", "main")

    def __init__(self, nodes: Nodes) -> None:
        self.name, self._nodes = nodes.name, nodes
        self._partitions = Partitions(nodes, Script(*self._SCRIPT))
        self._tables, self._server = Tables(nodes), ServerCheck(nodes)
        self._listing = Listing(nodes, self._partitions)

    def _of_domain(self, item: Link | base.Refill | base.Release) -> int:
        return self._partitions.of_name(item.domain)

    def check(self, crawl: str) -> None:
        self._server.check_keys()

    def _identity(self, proposed: str | None) -> str | None:
        nodes, root = self._nodes, self._nodes.roots[HOME]
        key = root + "identity"
        if proposed is not None:
            self._server.check_kind()
            if not nodes.one(root, "EXISTS", key):
                nodes.one(root, "SET", key, proposed, "NX")
        stored = nodes.one(root, "GET", key)
        return str(stored.decode()) if stored else None

    def close(self) -> None:
        self._nodes.close()

    def crawls(self) -> dict[str, base.CrawlInfo]:
        found = {}
        for collection, facts in self._partitions.at_home("crawls", "").items():
            info = base.CrawlInfo(*facts)
            found[collection] = info._replace(counts=json.loads(facts[4]))
        return found

    def begin(self, collection: str, crawl: str, plan: str) -> None:
        self._free()
        if all(info.over for info in self.crawls().values()):
            self._server.start_counting()
        self._partitions.at_home("begin", crawl, collection, plan)

    def revise(self, crawl: str, version: int, revision: str) -> bool:
        return bool(self._partitions.at_home("revise", crawl, version, revision, base.FORMAT))

    def _additions(self, links: Sequence[Link], roots: Roots) -> dict[int, tuple[Any, Any]]:
        groups = grouped(links, self._of_domain)
        if roots:
            groups.setdefault(HOME, [])
        return {n: (_links(some), _keyed(roots if n == HOME else ())) for n, some in groups.items()}

    def seed(self, crawl: str, links: Sequence[Link], roots: Roots, last: bool) -> None:
        parts = self._additions(links, roots)
        asked = self._partitions.all if last else parts
        self._partitions.run("seed", crawl, {n: (*parts.get(n, ([], [])), last) for n in asked})

    def see(self, crawl: str, keys: Sequence[base.Seen]) -> None:
        groups = grouped(keys, lambda seen: self._partitions.of_name(seen[1]))
        parts = {n: [[str(key) for key, _ in some]] for n, some in groups.items()}
        self._partitions.run("see", crawl, parts)

    def finish(self, crawl: str, *, alone: bool = False, force: bool = False) -> bool:
        if not force:
            self.check(crawl)
        finished = self._end(crawl, alone=alone, force=force)
        if finished:
            self._free()
        return finished

    def _end(self, crawl: str, *, alone: bool, force: bool) -> bool:
        return bool(self._partitions.at_home("finish", crawl, alone, force, base.FORMAT_AT_REST))

    def _to_free(self) -> dict[str, set[str]]:
        """Each crawl that has ended, with the roots under which its keys are left."""
        found: dict[str, set[str]] = {}
        for n, crawls in self._partitions.run("to_free", "", self._partitions.each()).items():
            for crawl in crawls:
                found.setdefault(crawl, set()).add(self._nodes.roots[n])
        return found

    def _free(self) -> None:
        """In small steps, so that Redis stays responsive. The next crawl ends what a kill left."""
        nodes = self._nodes
        while ended := self._to_free():
            crawl, roots = ended.popitem()
            owners = nodes.owners()
            self._unlink(f"crawl:{crawl}:", roots)
            self._to_free()  # it waits for any slot that is moving, whose keys may have been missed
            if nodes.owners() == owners:
                nodes.run([(root, ("SREM", root + "to-free", crawl)) for root in roots])

    def _unlink(self, start: str, roots: set[str]) -> None:
        """Deletes the keys that have one of the roots and then `start`."""
        nodes = self._nodes
        options = "MATCH", f"{nodes.any_root}{start}*", "COUNT", _PAGE
        cursors = dict.fromkeys(nodes.one_root_a_node(), 0)
        while cursors:
            pages = nodes.run([(node, ("SCAN", at, *options)) for node, at in cursors.items()])
            cursors = {node: at for node, (at, _) in zip(cursors, pages, strict=True) if at}
            doomed: dict[str, list[bytes]] = {}
            for key in (key for _, keys in pages for key in keys):
                doomed.setdefault(key.partition(start.encode())[0].decode(), []).append(key)
            nodes.run([(root, ("UNLINK", *doomed[root])) for root in roots & doomed.keys()])

    def join(self, crawl: str, worker: str, ttl: int) -> Session | None:
        partitions = self._partitions
        # Home last, since the others give a worker domains once it is listed there.
        for some in partitions.all[1:], [HOME]:
            parts = dict.fromkeys(some, (ttl, base.FORMAT))
            if not all(partitions.run("join", crawl, parts, worker).values()):
                return None
        partitions.open(session := Session(crawl, worker))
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
        self._server.check_now_and_then()
        at_home = ttl, [busy, about or False, counts or {}, roots]
        parts = {**self._partitions.each(ttl), HOME: at_home}
        answers = self._partitions.call("beat", session, parts)
        home, each = answers[HOME], answers.values()
        # Each node has its own clock.
        due = (p["deferred_due"] + home["now"] - p["now"] for p in each if p["deferred_due"])
        # Lua has one empty table, which arrives as a dict.
        return base.Heartbeat(
            now=home["now"],
            workers=sorted(home["workers"]),
            busy=home["busy"],
            queued=sum(part["queued"] for part in each),
            leased=sum(part["leased"] for part in each),
            due=any(part["due"] for part in each),
            counts=json.loads(home["counts"]),
            roots=[*home["roots"]],
            grown={domain: best for part in each for domain, best in part["grown"].items()},
            wanted=[domain for part in each for domain in part["wanted"]],
            deferred=sum(part["deferred"] for part in each),
            deferred_due=max(due, default=0),
            version=home["version"],
        )

    def leave(self, worker: str, settled: Sequence[base.Settled] = ()) -> None:
        partitions = self._partitions
        theirs: dict[int, list[base.Settled]] = {n: [] for n in partitions.all}
        for calls, tickets in settled:
            for n, some in grouped(tickets, partitions.of_ticket).items():
                theirs[n].append((calls, some))
        partitions.run("leave", "", {n: [some] for n, some in theirs.items()}, worker)
        partitions.close(worker)

    def add(self, session: Session, links: Sequence[Link], roots: Roots = ()) -> None:
        self._partitions.call("add", session, self._additions(links, roots))

    def peek(self, feed: str, kind: str, most: int) -> list[bytes]:
        """The next entries of a list, set or sorted set of seeds. They stay there."""
        if kind == "list":
            return [*reversed(self._nodes.one(feed, "LRANGE", feed, -most, -1))]
        if kind == "set":
            return [*self._nodes.one(feed, "SRANDMEMBER", feed, most)]
        return [*self._nodes.one(feed, "ZREVRANGE", feed, 0, most - 1)]

    def consume(
        self, session: Session, feed: str, kind: str, entries: Sequence[Pushed]
    ) -> list[bool]:
        """Moves entries from the feed to the frontier. False where another worker was first."""
        listed = [(text.hex(), _links(links), _keyed(roots)) for text, links, roots in entries]
        return [*self._partitions.call("consume", session, {HOME: (feed, kind, listed)})[HOME]]

    def defer(self, session: Session, links: Sequence[Link], wait: int) -> None:
        parts = {n: (_links(some), wait) for n, some in grouped(links, self._of_domain).items()}
        self._partitions.call("defer", session, parts)

    def recall(self, session: Session, most: int) -> None:
        def take(asked: list[int], quota: int) -> dict[int, int]:
            return self._partitions.call("recall", session, dict.fromkeys(asked, (quota,)))

        self._partitions.share(most, take)

    def adopt(self, session: Session, links: Sequence[Link]) -> list[int]:
        parts = {n: [_links(some)] for n, some in grouped(links, self._of_domain).items()}
        tickets = _in_order(links, self._of_domain, self._partitions.call("adopt", session, parts))
        self._partitions.note_tickets(session, tickets)
        return tickets

    def _batches(self, session: Session, answers: Parts) -> list[Batch]:
        batches = [
            Batch(domain, [base.Lease(*lease) for lease in leases], left, note)
            for found in answers.values()
            for domain, leases, left, note in found
        ]
        self._partitions.note_tickets(session, (b.leases[-1].ticket for b in batches if b.leases))
        return batches

    def claim(self, session: Session, domains: int, each: int, gap: int) -> list[Batch]:
        batches = []

        def take(asked: list[int], quota: int) -> dict[int, int]:
            arguments = quota, each, gap, base.LOOK_AGAIN, base.RIGHT_OF_WAY
            answers = self._partitions.call("claim", session, dict.fromkeys(asked, arguments))
            batches.extend(self._batches(session, answers))
            return {n: len(found) for n, found in answers.items()}

        self._partitions.share(domains, take)
        return batches

    def _call_with(
        self, name: str, session: Session, items: Sequence[T], partition_of: Callable[[T], int]
    ) -> dict[int, Any]:
        """A call whose one argument is a list. Each partition gets its own items."""
        parts = {n: [some] for n, some in grouped(items, partition_of).items()}
        return self._partitions.call(name, session, parts)

    def refill(self, session: Session, refills: Sequence[base.Refill]) -> list[Batch]:
        return self._batches(session, self._call_with("refill", session, refills, self._of_domain))

    def release(self, session: Session, releases: Sequence[base.Release]) -> None:
        self._call_with("release", session, releases, self._of_domain)

    def done(self, session: Session, tickets: Sequence[int]) -> None:
        self._call_with("done", session, tickets, self._partitions.of_ticket)

    def spend(self, session: Session, charges: Sequence[base.Charge]) -> list[str | None]:
        refusals = self._partitions.call("spend", session, {HOME: [_keyed(charges)]})[HOME]
        return [refusal or None for refusal in refusals]

    def tally(self, session: Session, amounts: Mapping[str, int]) -> dict[str, tuple[int, int]]:
        sums = self._partitions.call("tally", session, {HOME: [dict(amounts)]})[HOME]
        return {name: (int(total), since) for name, (total, since) in sums.items()}

    def book_turns(self, turns: Sequence[base.Turn]) -> list[int]:
        def partition_of(turn: base.Turn) -> int:
            return self._partitions.of_name(turn.address)

        parts = {n: [some] for n, some in grouped(turns, partition_of).items()}
        return _in_order(turns, partition_of, self._partitions.run("book_turns", "", parts))

    def put_notes(self, session: Session, notes: Mapping[str, str]) -> None:
        # As JSON, since Lua's decoder refuses half a surrogate pair.
        pairs = [(name, as_json(note)) for name, note in notes.items()]
        self._call_with("put_notes", session, pairs, lambda p: self._partitions.of_name(p[0]))

    def notes(self, crawl: str, names: Sequence[str]) -> list[str | None]:
        groups = grouped(names, self._partitions.of_name)
        roots = ((self._nodes.roots[n], some) for n, some in groups.items())
        found = self._nodes.run([(r, ("HMGET", f"{r}crawl:{crawl}:notes", *s)) for r, s in roots])
        notes = _in_order(names, self._partitions.of_name, dict(zip(groups, found, strict=True)))
        return [json.loads(note or "null") for note in notes]

    def overview(self, crawl: str, most: int) -> base.Overview:
        return self._listing.overview(crawl, most)

    def waiting(self, crawl: str, domain: str | None = None) -> Iterator[tuple[str, str]]:
        return self._listing.waiting(crawl, domain)

    def leases(self, crawl: str) -> Iterator[tuple[str, int, str, str]]:
        return self._listing.leases(crawl)

    def get(self, table: str, keys: Sequence[int]) -> list[bytes | None]:
        return self._tables.get(table, keys)

    def put(self, table: str, items: Mapping[int, bytes | None]) -> None:
        self._tables.put(table, items)

    def scan(self, table: str) -> Iterator[bytes]:
        return self._tables.scan(table)

    def edit_gate_note(self, domain: str, edit: Callable[[str], str]) -> None:
        partition = self._partitions.of_name(domain)
        root = self._nodes.roots[partition]
        while stored := self._nodes.one(root, "HGET", f"{root}gate:{domain}", "note"):
            parts = {partition: (domain, stored.decode(), edit(stored.decode()))}
            if self._partitions.run("replace_gate_note", "", parts)[partition]:
                return
