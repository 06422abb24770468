"""Crawl state in Redis or Valkey, for workers on any number of machines.

Each call is one Lua script, which makes it atomic. The scripts are in lua/.
"""

import json
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from archiver.errors import UsageError
from archiver.state import base
from archiver.state.base import Batch, Link, Session
from archiver.state.redis_server import ServerCheck

_ROOT = "archiver:"
_PAGE = 1000
_NOT_PRIMARY = re.compile(r"READONLY|MASTERDOWN|NOREPLICAS|Link with MASTER is down")
_ACL = "Its user needs +@read +@write +@scripting +@connection +info +time, on the keys archiver:*"
_key = struct.Struct("<q").pack
_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

Roots = Sequence[tuple[int, str]]


def _source(*names: str) -> str:
    folder = files("archiver.state") / "lua"
    return "\n".join((folder / f"{name}.lua").read_text() for name in names)


def _links(links: Sequence[Link]) -> list[tuple[Any, ...]]:
    return [("" if link.key is None else str(link.key), *link[1:]) for link in links]


def _keyed(pairs: Sequence[tuple[int, Any]]) -> list[tuple[str, Any]]:
    return [(str(key), value) for key, value in pairs]


def _batches(found: Any) -> list[Batch]:
    return [
        Batch(d, [base.Lease(*x) for x in leases], left, note) for d, leases, left, note in found
    ]


def connect(parameters: Mapping[str, Any]) -> redis.Redis:
    """`parameters` are redis-py's, with `url` and `redis_cls` as scrapy-redis has them."""
    options = {"socket_timeout": 5, "socket_connect_timeout": 5, **parameters}
    # A call that is sent twice would be refused, so the worker decides what to repeat.
    options |= {"retry": Retry(NoBackoff(), 0), "decode_responses": False}
    options.pop("retry_on_timeout", None)
    kind, url = options.pop("redis_cls", redis.Redis), options.pop("url", None)
    try:
        client: redis.Redis = kind.from_url(url, **options) if url else kind(**options)
        client.connection_pool.make_connection()  # it checks the options, and dials nothing
    except (ValueError, TypeError, redis.RedisError) as error:
        # The text of a ValueError may quote part of a password.
        cause = error if isinstance(error, TypeError) else "it must look like redis://host:6379/0"
        raise UsageError(f"Bad Redis address: {cause}") from None
    return client


class RedisState(base.State):
    def __init__(self, client: redis.Redis) -> None:
        self._client: Any = client
        where = client.connection_pool.connection_kwargs
        place = where.get("path") or f"{where.get('host', 'localhost')}:{where.get('port', 6379)}"
        self.name = f"Redis at {place}"
        self._frontier = client.register_script(_source("buckets", "queues", "calls"))
        self._tables = client.register_script(_source("buckets", "tables"))
        self._server = ServerCheck(client, self.name, _ROOT + "table:evictions")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError:
            raise UsageError(f"{self.name} needs a password, or refused this one") from None
        except (redis.ConnectionError, redis.TimeoutError) as error:
            raise base.UnreachableError(f"{self.name} is unreachable: {error}") from None
        except redis.exceptions.NoPermissionError as error:
            raise UsageError(f"{self.name} refused a command: {error}. {_ACL}") from None
        except redis.RedisError as error:
            if isinstance(error, redis.ReadOnlyError) or _NOT_PRIMARY.search(str(error)):
                # After a failover the name leads to another node, but only for a new connection.
                self._client.connection_pool.disconnect(inuse_connections=False)
                raise base.UnreachableError(f"{self.name} takes no writes: {error}") from None
            if "maxmemory" in str(error):
                raise base.StateError(f"{self.name} is full: raise its maxmemory") from None
            if str(error).startswith("BUSY"):
                raise base.UnreachableError(f"{self.name} is busy") from None
            raise base.StateError(f"{self.name} refused a call: {error}") from None

    def check(self) -> None:
        with self._errors():
            self._server.check_keys()

    def _run(self, name: str, crawl: str, worker: str, calls: int | str, *arguments: Any) -> Any:
        with self._errors():
            answer = self._frontier(args=[name, crawl, worker, calls, _as_json(arguments)])
        if not answer:
            raise base.SessionLostError("This worker's lease has ended")
        return json.loads(answer)

    def _call(self, name: str, session: Session, *arguments: Any) -> Any:
        answer = self._run(name, session.crawl, session.worker, session.calls, *arguments)
        session.calls += 1
        return answer

    def _identity(self, proposed: str | None) -> str | None:
        key = _ROOT + "identity"
        with self._errors():
            if proposed is not None:
                self._server.check_kind()
                if not self._client.exists(key):
                    self._client.set(key, proposed, nx=True)
            stored = self._client.get(key)
        return str(stored.decode()) if stored else None

    def close(self) -> None:
        self._client.close()

    def crawls(self) -> dict[str, base.CrawlInfo]:
        found = {}
        for collection, facts in self._run("crawls", "", "", "").items():
            info = base.CrawlInfo(*facts)
            found[collection] = info._replace(counts=json.loads(facts[4]))
        return found

    def begin(self, collection: str, crawl: str, plan: str) -> None:
        self._free()
        if all(info.over for info in self.crawls().values()):
            with self._errors():
                self._server.start_counting()
        self._run("begin", crawl, "", "", collection, plan)

    def revise(self, crawl: str, version: int, revision: str) -> bool:
        return bool(self._run("revise", crawl, "", "", version, revision, base.FORMAT))

    def seed(self, crawl: str, links: Sequence[Link], roots: Roots, last: bool) -> None:
        self._run("seed", crawl, "", "", _links(links), _keyed(roots), last)

    def see(self, crawl: str, keys: Sequence[int]) -> None:
        self._run("see", crawl, "", "", [*map(str, keys)])

    def finish(self, crawl: str, *, alone: bool = False, force: bool = False) -> bool:
        if not force:
            self.check()
        finished = bool(self._run("finish", crawl, "", "", alone, force, base.FORMAT_AT_REST))
        if finished:
            self._free()
        return finished

    def _free(self) -> None:
        """In small steps, so that Redis stays responsive. The next crawl ends what a kill left."""
        with self._errors():
            for crawl in self._client.smembers(_ROOT + "to-free"):
                cursor, pattern = None, f"{_ROOT}crawl:{crawl.decode()}:*"
                while cursor != 0:
                    cursor, keys = self._client.scan(cursor or 0, pattern, _PAGE)
                    if keys:
                        self._client.unlink(*keys)
                self._client.srem(_ROOT + "to-free", crawl)

    def join(self, crawl: str, worker: str, ttl: int) -> Session | None:
        joined = self._run("join", crawl, worker, "", ttl, base.FORMAT)
        return Session(crawl, worker) if joined else None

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
        with self._errors():
            self._server.check_now_and_then()
        found = self._call("beat", session, ttl, busy, about or False, counts or {}, roots)
        heartbeat = base.Heartbeat(*found)
        # Lua has one empty table, which arrives as a dict.
        return heartbeat._replace(
            workers=sorted(heartbeat.workers),
            counts=json.loads(found[6]),
            roots=[*heartbeat.roots],
            wanted=[*heartbeat.wanted],
        )

    def leave(self, worker: str, settled: Sequence[base.Settled] = ()) -> None:
        self._run("leave", "", worker, "", settled)

    def add(self, session: Session, links: Sequence[Link], roots: Roots = ()) -> None:
        self._call("add", session, _links(links), _keyed(roots))

    def peek(self, feed: str, kind: str, most: int) -> list[bytes]:
        """The next entries of a list, set or sorted set of seeds. They stay there."""
        with self._errors():
            if kind == "list":
                return [*reversed(self._client.lrange(feed, -most, -1))]
            if kind == "set":
                return [*self._client.srandmember(feed, most)]
            return [*self._client.zrevrange(feed, 0, most - 1)]

    def consume(
        self,
        session: Session,
        feed: str,
        kind: str,
        entries: Sequence[tuple[bytes, Sequence[Link], Roots]],
    ) -> list[bool]:
        """Moves entries from the feed to the frontier. False where another worker was first."""
        listed = [(text.hex(), _links(links), _keyed(roots)) for text, links, roots in entries]
        return [*self._call("consume", session, feed, kind, listed)]

    def defer(self, session: Session, links: Sequence[Link], wait: int) -> None:
        self._call("defer", session, _links(links), wait)

    def recall(self, session: Session, most: int) -> None:
        self._call("recall", session, most)

    def adopt(self, session: Session, links: Sequence[Link]) -> list[int]:
        return [*self._call("adopt", session, _links(links))]

    def claim(self, session: Session, domains: int, each: int, gap: int) -> list[Batch]:
        waits = base.LOOK_AGAIN, base.RIGHT_OF_WAY
        return _batches(self._call("claim", session, domains, each, gap, *waits))

    def refill(self, session: Session, refills: Sequence[base.Refill]) -> list[Batch]:
        return _batches(self._call("refill", session, refills))

    def release(self, session: Session, releases: Sequence[base.Release]) -> None:
        self._call("release", session, releases)

    def done(self, session: Session, tickets: Sequence[int]) -> None:
        self._call("done", session, tickets)

    def spend(self, session: Session, charges: Sequence[base.Charge]) -> list[str | None]:
        return [refusal or None for refusal in self._call("spend", session, _keyed(charges))]

    def tally(self, session: Session, amounts: Mapping[str, int]) -> dict[str, tuple[int, int]]:
        sums = self._call("tally", session, dict(amounts))
        return {name: (int(total), since) for name, (total, since) in sums.items()}

    def book_turns(self, turns: Sequence[base.Turn]) -> list[int]:
        return [*self._run("book_turns", "", "", "", turns)]

    def put_notes(self, session: Session, notes: Mapping[str, str]) -> None:
        # As JSON, since Lua's decoder refuses half a surrogate pair.
        self._call("put_notes", session, {name: _as_json(note) for name, note in notes.items()})

    def notes(self, crawl: str, names: Sequence[str]) -> list[str | None]:
        with self._errors():
            found = self._client.hmget(f"{_ROOT}crawl:{crawl}:notes", names) if names else []
        return [json.loads(note or "null") for note in found]

    def overview(self, crawl: str, most: int) -> base.Overview:
        found = self._run("overview", crawl, "", "", most)
        now, workers, queued, leased, domains, *tops, deferred = found
        largest, latest = ([base.Waiting(*row) for row in top] for top in tops)
        latest.sort(key=lambda waiting: -(waiting.due or 0))
        return base.Overview(
            now, workers, queued, leased, domains, largest, latest[:most], deferred
        )

    def _entries(self, key: str) -> Iterator[str]:
        """A list's entries from the tail, since workers take from the head meanwhile."""
        end = -1
        while page := self._client.lrange(key, end - _PAGE + 1, end):
            yield from (entry.decode() for entry in page)
            end -= _PAGE

    def _domains(self, crawl: str) -> Iterator[str]:
        start = 0
        while page := self._client.zrange(f"{_ROOT}crawl:{crawl}:sizes", start, start + _PAGE - 1):
            yield from (domain.decode() for domain in page)
            start += _PAGE

    def waiting(self, crawl: str, domain: str | None = None) -> Iterator[tuple[str, str]]:
        at = f"{_ROOT}crawl:{crawl}:"
        with self._errors():
            for name in self._domains(crawl) if domain is None else [domain]:
                for priority in self._run("priorities", crawl, "", "", name):
                    yield from ((name, data) for data in self._entries(f"{at}q:{name}:{priority}"))
            for entry in self._entries(at + "deferred"):
                _, name, data = entry.split(" ", 2)
                if domain in (None, name):
                    yield name, data

    def leases(self, crawl: str) -> Iterator[tuple[str, int, str, str]]:
        with self._errors():
            for member in self._client.smembers(f"{_ROOT}crawl:{crawl}:workers"):
                worker = member.decode()
                for ticket, lease in self._client.hscan_iter(
                    f"{_ROOT}leases:{worker}", count=_PAGE
                ):
                    _, domain, data = lease.decode().split(" ", 2)
                    yield worker, int(ticket), domain, data

    def get(self, table: str, keys: Sequence[int]) -> list[bytes | None]:
        with self._errors():
            found = self._tables(args=["get", f"{_ROOT}table:{table}", *map(_key, keys)])
        return [member[8:] if member else None for member in found]

    def put(self, table: str, items: Mapping[int, bytes | None]) -> None:
        members = [b"-" + _key(k) if v is None else b"+" + _key(k) + v for k, v in items.items()]
        with self._errors():
            self._tables(args=["put", f"{_ROOT}table:{table}", *members])

    def edit_gate_note(self, domain: str, edit: Callable[[str], str]) -> None:
        key = f"{_ROOT}gate:{domain}"

        def replace_note(pipeline: Any) -> None:
            if note := pipeline.hget(key, "note"):
                pipeline.multi()
                pipeline.hset(key, "note", edit(note.decode()))

        with self._errors():
            self._client.transaction(replace_note, key)

    def scan(self, table: str) -> Iterator[bytes]:
        # A split moves members only to a later bucket, so a scan in order misses none.
        name, start = f"{_ROOT}table:{table}", 0
        with self._errors():
            while start < (buckets := int(self._client.hget(name, "buckets") or 0)):
                pipeline = self._client.pipeline(transaction=False)
                for index in range(start, start := min(start + 64, buckets)):
                    pipeline.lrange(f"{name}:{index}", 0, -1)
                yield from (member[8:] for bucket in pipeline.execute() for member in bucket)
