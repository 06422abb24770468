"""The rows of an export, and which original each of its revisits has."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

from archiver.capture import Capture
from archiver.catalog.references import reference_of
from archiver.catalog.text import text_key

_SCHEMA = """
    CREATE TABLE rows (
        id TEXT PRIMARY KEY, object TEXT, start INT, length INT, inner INT,
        reference TEXT, matched INT, json TEXT, rendering_refers_to TEXT);
    CREATE INDEX by_reference ON rows (reference) WHERE reference IS NOT NULL;
    CREATE TABLE links (reference TEXT PRIMARY KEY, original TEXT);
    CREATE TABLE reads (object TEXT, start INT, length INT, page TEXT, holder TEXT);
"""
_STORED_ORDER = "ORDER BY object, start, inner"
_LISTED = "IN (SELECT value FROM json_each(?))"
_UNLINKED = """
    DROP TABLE IF EXISTS unlinked;
    CREATE TABLE unlinked AS SELECT json FROM rows revisit
    WHERE reference IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM links LEFT JOIN rows original ON original.id = links.original
        WHERE links.reference = revisit.reference
            AND (links.original IS NULL OR original.id IS NOT NULL))
    GROUP BY reference;
"""
_LACKING_RENDERINGS = """
    DROP TABLE IF EXISTS lacking;
    CREATE TABLE lacking AS SELECT json FROM rows
    WHERE rendering_refers_to IS NOT NULL AND rendering_refers_to NOT IN (SELECT id FROM rows);
"""

Span = tuple[str, int, int]  # an object's key, an offset and a length


def _id(row: Capture) -> str:
    return row.record_id or f"{row.object} {row.offset} {row.inner_offset}"


def _parsed(text: str) -> Capture:
    return Capture.from_json(json.loads(text))


def _values(row: Capture, matched: bool) -> tuple[object, ...]:
    place = row.object, row.span_offset, row.span_length, row.inner_offset
    whole = json.dumps(row.to_json())
    return _id(row), *place, reference_of(row), matched, whole, row.rendering_refers_to


class ExportList:
    """A row is `matched` if the filters chose it, and otherwise is there for a revisit's sake."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_SCHEMA)

    def __len__(self) -> int:
        return self._count("true")

    def __iter__(self) -> Iterator[Capture]:
        return self._rows(f"SELECT json FROM rows {_STORED_ORDER}")

    def _count(self, where: str, *values: str | None) -> int:
        sql = f"SELECT count(*) FROM rows WHERE {where}"
        return int(self._db.execute(sql, values).fetchone()[0])

    def _rows(self, sql: str, *values: str | None) -> Iterator[Capture]:
        return (_parsed(text) for (text,) in self._db.execute(sql, values))

    def _remove(self, where: str, value: str | None) -> int:
        matched = self._count(f"matched AND {where}", value)
        self._db.execute(f"DELETE FROM rows WHERE {where}", [value])
        return matched

    def add(self, rows: Iterable[Capture], *, matched: bool) -> None:
        """Adds the rows that are not there yet."""
        sql = "INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.executemany(sql, (_values(row, matched) for row in rows))

    def with_ids(self, ids: Iterable[str]) -> list[Capture]:
        """The rows that have these record ids."""
        return [*self._rows(f"SELECT json FROM rows WHERE id {_LISTED}", json.dumps([*ids]))]

    def count_unmatched(self) -> int:
        """How many rows are there only because a revisit needs them."""
        return self._count("NOT matched")

    def unmatched(self) -> Iterator[Capture]:
        """Those rows. Any may be removed while they are walked."""
        self._db.execute("CREATE TABLE unmatched AS SELECT json FROM rows WHERE NOT matched")
        return self._rows("SELECT json FROM unmatched")

    def remove(self, rows: Iterable[Capture]) -> None:
        """Removes these rows."""
        self.remove_records(map(_id, rows))

    def objects(self) -> list[str]:
        """The keys of the objects that hold the rows."""
        return [key for (key,) in self._db.execute("SELECT DISTINCT object FROM rows")]

    def spans(self) -> Iterator[Span]:
        """Each row's span, in the order in which they are stored."""
        return self._db.execute(f"SELECT object, start, length FROM rows {_STORED_ORDER}")

    def remove_objects(self, keys: Iterable[str]) -> int:
        """Removes the rows in these objects, and gives how many of them were matched."""
        return self._remove(f"object {_LISTED}", json.dumps([*keys]))

    def remove_records(self, ids: Iterable[str]) -> int:
        """Removes the rows with these ids, and gives how many of them were matched."""
        return self._remove(f"id {_LISTED}", json.dumps([*ids]))

    def remove_unmatched(self) -> None:
        """Leaves only what the filters chose."""
        self._db.execute("DELETE FROM rows WHERE NOT matched")

    def lacking_renderings(self) -> Iterator[Capture]:
        """The rows whose renderings refer to a capture that is not in the list."""
        self._db.executescript(_LACKING_RENDERINGS)
        return self._rows("SELECT json FROM lacking")

    # Revisits with one reference share their original, so each method below covers all of them.

    def unlinked_revisits(self) -> Iterator[Capture]:
        """A revisit for each reference that was never linked, or whose original was removed."""
        self._db.executescript(_UNLINKED)
        return self._rows("SELECT json FROM unlinked")

    def link(self, revisit: Capture, original: Capture | None) -> None:
        """Notes a revisit's original, or that it has none, and adds that row if it is new."""
        original_id = _id(original) if original else None
        sql = "INSERT OR REPLACE INTO links VALUES (?, ?)"
        self._db.execute(sql, (reference_of(revisit), original_id))
        if original and not self._count("id = ?", original_id):
            self.add([original], matched=False)

    def holder_of(self, page: Capture) -> Capture:
        """The row whose records hold a page's rendering, or else its payload, as far as known."""
        if page.rendered:
            return next(iter(self.with_ids([page.rendering_refers_to or ""])), page)
        sql = "SELECT json FROM links JOIN rows ON id = original WHERE links.reference = ?"
        return next(self._rows(sql, reference_of(page)), page)

    def remove_revisits(self, revisit: Capture) -> int:
        """Removes the revisits with this one's reference, and gives their number."""
        return self._remove("reference = ?", reference_of(revisit))

    def count_without_original(self) -> int:
        """How many revisits were linked to nothing."""
        return self._count("reference IN (SELECT reference FROM links WHERE original IS NULL)")

    # A text export reads single records, and only for the pages that have no text yet.

    def without_text(self, extracted: Iterable[str]) -> Iterator[Capture]:
        """The first matched page of each payload whose text key is not among `extracted`."""
        self._db.execute("CREATE TABLE unread (key TEXT PRIMARY KEY, id)")
        matched = self._rows(f"SELECT json FROM rows WHERE matched {_STORED_ORDER}")
        pages = ((text_key(row), _id(row)) for row in matched)
        self._db.executemany("INSERT OR IGNORE INTO unread VALUES (?, ?)", pages)
        self._db.executemany("DELETE FROM unread WHERE key = ?", zip(extracted))
        return self._rows("SELECT json FROM unread JOIN rows USING (id)")

    def add_read(self, page: Capture, holder: Capture) -> None:
        """Notes that the page's text will be read from the records of `holder`."""
        place = holder.object, holder.offset, holder.length
        if page.rendered:
            place = holder.object, holder.span_offset, holder.span_length
        rows = json.dumps(page.to_json()), json.dumps(holder.to_json())
        self._db.execute("INSERT INTO reads VALUES (?, ?, ?, ?, ?)", (*place, *rows))

    def reads(self) -> Iterator[Span]:
        """Each place that `add_read` noted, once, in the order in which they are stored."""
        return self._db.execute("SELECT DISTINCT object, start, length FROM reads ORDER BY 1, 2")

    def pages_to_read(self) -> Iterator[tuple[Capture, Capture]]:
        """The pairs that `add_read` was given, in the same order as `reads`."""
        found = self._db.execute("SELECT page, holder FROM reads ORDER BY object, start")
        return ((_parsed(page), _parsed(holder)) for page, holder in found)
