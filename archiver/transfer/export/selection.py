"""The rows of an export: what the filters match and the originals of its revisits, less what is
hidden. They wait in a temporary database, so that memory does not grow with the export."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from archiver.archive import ledger
from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.archive.damage import damaged_records
from archiver.archive.payloads import contradicts, originals
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.table import one_of
from archiver.errors import ArchiverError
from archiver.store.base import ObjectInfo
from archiver.store.survey import survey
from archiver.times import now, timestamp

_TABLE = """CREATE TABLE rows (
    id TEXT PRIMARY KEY, revisit INT, object TEXT, start INT, length INT, inner INT,
    original TEXT, named TEXT, digest TEXT, matched INT, json TEXT)"""
_ORDER = "ORDER BY object, start, inner"
_ORPHANS = """CREATE TABLE orphans AS SELECT original, json FROM rows r WHERE revisit
    AND NOT EXISTS (SELECT 1 FROM rows o
        WHERE o.id = r.named AND NOT o.revisit AND NOT contradicts(r.digest, o.digest))
    GROUP BY original"""


class Selection:
    reads_singly = False  # whether each span takes a request of its own

    def __init__(self, archive: Archive, query: Query, *, needs_objects: bool = True) -> None:
        self.query = query
        self.made = now()
        self.needs_objects = needs_objects
        self.objects: dict[str, ObjectInfo] = {}  # empty if no object is needed
        self.missing: set[str] = set()  # objects that are gone
        self.lost = 0  # captures left out, since they or their originals are gone or damaged
        self.hidden = 0  # captures left out, since they or their originals are hidden
        self.unresolved = 0  # revisits that go without an original, since none is catalogued
        self._archive = archive
        self._damaged = damaged_records(archive.store) if needs_objects else set()
        self._hides = Blocks.load(archive.store).hides
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute(_TABLE)
        self._db.create_function("contradicts", 2, contradicts, deterministic=True)
        try:
            self._add(self._visible(archive.catalog.find(query, ordered=False)), matched=True)
            self._complete()
        except sqlite3.OperationalError as error:
            raise ArchiverError(
                f"The export's list of captures failed ({error}): set TMPDIR to a folder with room"
            ) from None

    def _complete(self) -> None:
        self._add_named_originals()
        if self.needs_objects:
            self._drop_missing()
        self._add_other_originals()
        if self.needs_objects:
            self.objects = {key: self.objects[key] for key in self._keys()}

    def close(self) -> None:
        self._db.close()

    def __len__(self) -> int:
        return self._count("true")

    def __iter__(self) -> Iterator[Capture]:
        """In the order in which they are stored, so that each byte is fetched once."""
        return self._rows(f"SELECT json FROM rows {_ORDER}")

    @property
    def originals(self) -> int:
        """How many are there only because a revisit needs them."""
        return self._count("NOT matched")

    def spans(self) -> Iterator[tuple[str, int, int]]:
        """The object, offset and length of all that will be read, in the same order."""
        if not self.needs_objects:
            return iter(())
        return self._db.execute(f"SELECT object, start, length FROM rows {_ORDER}")

    def _count(self, where: str, *values: str) -> int:
        sql = f"SELECT count(*) FROM rows WHERE {where}"
        return int(self._db.execute(sql, values).fetchone()[0])

    def _rows(self, sql: str) -> Iterator[Capture]:
        return (Capture.from_json(json.loads(text)) for (text,) in self._db.execute(sql))

    def _keys(self) -> list[str]:
        return [key for (key,) in self._db.execute("SELECT DISTINCT object FROM rows")]

    def _visible(self, rows: Iterable[Capture]) -> Iterator[Capture]:
        for row in rows:
            if self._hides(row.url):
                self.hidden += 1
            else:
                yield row

    def _add(self, rows: Iterable[Capture], *, matched: bool = False) -> None:
        self._db.executemany(
            "INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    row.record_id or f"{row.object} {row.offset} {row.inner_offset}",
                    row.type == "revisit",
                    *(row.object, row.span_offset, row.span_length, row.inner_offset),
                    _reference(row) if row.type == "revisit" else None,
                    *(row.refers_to, row.digest, matched),
                    json.dumps(row.to_json()),
                )
                for row in rows
            ),
        )

    def _orphans(self) -> Iterator[Capture]:
        """A revisit for each original that is not here yet."""
        self._db.execute("DROP TABLE IF EXISTS orphans")
        self._db.execute(_ORPHANS)
        return self._rows("SELECT json FROM orphans")

    def _add_named_originals(self) -> None:
        revisits = (row for row in self._orphans() if row.refers_to)
        while some := [*islice(revisits, 2000)]:
            where = one_of("record_id", (row.refers_to or "" for row in some))
            times = [row.refers_to_time for row in some]
            if all(times):
                where += " AND " + one_of("day", {t.date().isoformat() for t in times if t})
            found = self._archive.catalog.rows(f"{where} AND \"type\" IN ('response', 'resource')")
            digests = defaultdict(set)
            for revisit in some:
                digests[revisit.refers_to].add(revisit.digest)
            self._add(
                row
                for row in found
                if not self._hides(row.url)
                and not all(contradicts(digest, row.digest) for digest in digests[row.record_id])
            )

    def _survey(self, keys: list[str]) -> dict[str, ObjectInfo]:
        store = self._archive.store
        return survey(store, keys, lambda: ledger.claimed(store, ""))

    def _drop_missing(self) -> None:
        keys = self._keys()
        self.objects = self._survey(keys)
        self.missing = set(keys) - set(self.objects)
        for column, values in (("object", self.missing), ("id", self._damaged)):
            if values:
                gone, listed = (
                    f"{column} IN (SELECT value FROM json_each(?))",
                    json.dumps([*values]),
                )
                self.lost += self._count(f"matched AND {gone}", listed)
                self._db.execute(f"DELETE FROM rows WHERE {gone}", [listed])

    def _exists(self, key: str) -> bool:
        if self.needs_objects and key not in self.objects and key not in self.missing:
            if info := self._archive.store.stat(key):
                self.objects[key] = info
            else:
                self.missing.add(key)
        return key not in self.missing

    def _add_other_originals(self) -> None:
        """For revisits that name no record, or one that is gone, damaged or hidden."""
        self._db.execute("CREATE INDEX by_original ON rows (original)")
        for revisit in self._orphans():
            known = sorted(originals(self._archive, revisit), key=lambda r: not _named(revisit, r))
            visible = [row for row in known if not self._hides(row.url)]
            sound = (row for row in visible if row.record_id not in self._damaged)
            if found := next((row for row in sound if self._exists(row.object)), None):
                self._add([found])
                continue
            count = self._count("original = ?", _reference(revisit))
            if not known:
                self.unresolved += count
                continue
            self._db.execute("DELETE FROM rows WHERE original = ?", [_reference(revisit)])
            if visible:
                self.lost += count
            else:
                self.hidden += count


def _reference(revisit: Capture) -> str:
    url = revisit.refers_to_url or revisit.url
    named = revisit.refers_to or f"{url} {revisit.refers_to_time}"
    return f"{named} {revisit.digest}"


def _named(revisit: Capture, row: Capture) -> bool:
    """Replay tools look an original up by URL and time, so that one is the best to bring."""
    when = revisit.refers_to_time
    same_time = when is None or timestamp(when) == timestamp(row.time)
    return same_time and row.url == (revisit.refers_to_url or revisit.url)
