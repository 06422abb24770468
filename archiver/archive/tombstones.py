"""Tombstones: which records an erasure took out, so that nothing brings them back.

A record is known by a hash of its id, URL and time, which gives none of them away. An entry of the
crawl log is known likewise, since its erasure has to reach a backup without the pattern.
"""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from archiver.capture import Capture
from archiver.catalog.crawl_log import LogEntry
from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.times import micros

PREFIX = "tombstones/"
_SUFFIX = ".json.gz"


def mark(record_id: str, url: str, time: datetime) -> str:
    """What a tombstone holds of a record. Other tools may give one id to several."""
    name = f"{record_id} {url} {micros(time)}"
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]


def mark_of(row: Capture) -> str:
    """The `mark` of a row's record."""
    return mark(row.record_id, row.url, row.time)


def log_mark(entry: LogEntry, part: str) -> str:
    """The mark of a `part` of a log entry: its `referrer`, its `detail` or the whole `entry`."""
    return mark(f"{entry.segment} {entry.reason} {part}", entry.url, entry.time)


@dataclass(frozen=True)
class Tombstones:
    """Those of one erasure, or of several joined with `|`."""

    erased: frozenset[str] = frozenset()  # marks
    rewritten: frozenset[str] = frozenset()  # of records that stay, but named an erased one
    days: frozenset[str] = frozenset()  # on which the erased records were captured
    originals: frozenset[tuple[int, str]] = frozenset()  # see `History.entries_of`
    uncaused: frozenset[str] = frozenset()  # those of `rewritten` that an erased page asked for
    log: frozenset[str] = frozenset()  # see `log_mark`
    log_days: frozenset[str] = frozenset()  # of those entries

    def __or__(self, other: "Tombstones") -> "Tombstones":
        return Tombstones(*(value | getattr(other, name) for name, value in vars(self).items()))

    def is_within(self, other: "Tombstones") -> bool:
        """Whether the other has all that these ask to be removed."""
        return all(getattr(self, n) <= getattr(other, n) for n in ("erased", "uncaused", "log"))

    def covers(self, row: Capture) -> bool:
        """Whether the row's record is erased."""
        return bool(self.erased) and mark_of(row) in self.erased

    def left_of(self, entry: LogEntry) -> LogEntry | None:
        """The log entry without what is erased of it. None if that is all of it."""
        if entry.day not in self.log_days:
            return entry
        if log_mark(entry, "entry") in self.log:
            return None
        if log_mark(entry, "referrer") in self.log:
            entry = replace(entry, referrer=None)
        return replace(entry, detail=None) if log_mark(entry, "detail") in self.log else entry


def _key(erasure: str) -> str:
    return f"{PREFIX}{erasure}{_SUFFIX}"


def _parse(key: str, data: bytes) -> Tombstones:
    try:
        lists = json.loads(gzip.decompress(data))
        lists["originals"] = map(tuple, lists["originals"])
        return Tombstones(**{name: frozenset(values) for name, values in lists.items()})
    except (ValueError, TypeError, KeyError, EOFError, OSError, zlib.error):
        raise DamageError(key, 0, "it is no list of tombstones") from None


def read_tombstones(store: Store, erasures: Iterable[str]) -> Tombstones:
    """Those of the erasures with these ids. Raises DamageError."""
    joined = Tombstones()
    for key in map(_key, erasures):
        if found := store.load(key):
            joined |= _parse(key, found[0])
    return joined


def add_tombstones(store: Store, erasure: str, more: Tombstones) -> Tombstones:
    """Gives all that the erasure has now. None is ever taken away."""
    key = _key(erasure)
    while True:
        found = store.load(key)
        old = _parse(key, found[0]) if found else Tombstones()
        new = old | more
        if new == old:
            return old
        text = json.dumps({name: sorted(values) for name, values in vars(new).items()})
        if store.swap(key, gzip.compress(text.encode(), 1, mtime=0), found[1] if found else None):
            return new


def erasure_ids(store: Store) -> list[str]:
    """The erasures that have tombstones, oldest first."""
    return [info.key.removeprefix(PREFIX).removesuffix(_SUFFIX) for info in store.list(PREFIX)]


def tombstones_among(store: Store, marks: Iterable[str]) -> Tombstones:
    """Which of these marks are erased or rewritten. It holds one erasure's at a time."""
    found, erasures = Tombstones(), erasure_ids(store)
    sought = frozenset(marks if erasures else ())
    for erasure in erasures:
        its = read_tombstones(store, [erasure])
        found |= Tombstones(its.erased & sought, its.rewritten & sought)
    return found
