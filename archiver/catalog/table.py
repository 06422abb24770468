"""A Delta table in the store, partitioned by day, written in rows and read with SQL.

It needs no pyarrow, which would cost a crawl worker 50 MB and every command 0.3 s.
"""

import copy
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Self

from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError

from archiver.errors import StoreError
from archiver.store.base import ObjectInfo, Store
from archiver.times import from_micros, iso, micros

TEXT, INTEGER, FLAG = DataType.string(), DataType.int64(), DataType.bool()
TIME = DataType.timestamp("us", tz="UTC")
WRITER = WriterProperties(compression="ZSTD", compression_level=3, max_row_group_size=65536)
_ATTEMPTS = 20


def literal(value: str | int | datetime) -> str:
    """A value as SQL. Everything that enters a query passes through here."""
    if isinstance(value, datetime):
        return f"arrow_cast('{iso(value)}', 'Timestamp(Microsecond, Some(\"UTC\"))')"
    if isinstance(value, int):
        return str(value)
    # The SQL parser reads a backslash before a quote as an escape, so none is left in quotes.
    parts = value.encode("utf-8", "replace").decode().replace("'", "''").split("\\")
    return "('" + "' || chr(92) || '".join(parts) + "')"


def one_of(column: str, values: Iterable[str]) -> str:
    """SQL that holds where the column has one of the values, and nowhere if there is none."""
    listed = ", ".join(literal(value) for value in values)
    return f'"{column}" IN ({listed})' if listed else "false"


class Table:
    """Rows are objects with an attribute for each column, `day` included."""

    def __init__(self, store: Store, name: str, columns: Mapping[str, DataType]) -> None:
        self.store = store
        self.name = name
        self.columns = {**columns, "day": TEXT}
        self.schema = Schema([Field(column, kind) for column, kind in self.columns.items()])
        self._delta: DeltaTable | None = None
        self._options: dict[str, str] = {}
        self._version: int | None = None
        self._commit: ObjectInfo | None = None  # the log entry that `_delta` was last seen at
        self._lock = threading.RLock()

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns deltalake's failures into a StoreError that names the table."""
        try:
            yield
        except Exception as error:
            # deltalake raises plain Exception and OSError for many of its own failures.
            if type(error) not in (Exception, OSError) and not isinstance(error, DeltaError):
                raise
            cause = " ".join(str(error).split()).partition(" 0: <unknown>")[0]  # Rust's backtrace
            raise StoreError(f"The {self.name} of {self.store.location} failed: {cause}") from error

    def delta(self) -> DeltaTable | None:
        """The newest version, or None before the first write. Threads share this object."""
        uri, options = self.store.table(self.name)
        with self._lock, self.errors():
            # `reindex` can start a table anew, and a writer must not go on from the old one's log.
            if self._commit and self.store.stat(self._commit.key) != self._commit:
                self._delta = self._commit = None
            if self._delta is not None and options == self._options:
                if self._version is None:
                    try:
                        self._delta.update_incremental()
                    except DeltaError:  # as when the log has lost its newest entries
                        self._delta = DeltaTable(uri, storage_options=options)
            elif next(self.store.list(f"{self.name}/_delta_log/"), None):
                try:
                    self._delta, self._options = DeltaTable(uri, self._version, options), options
                except TableNotFoundError:
                    return None
            if self._delta is not None and self._version is None:
                key = f"{self.name}/_delta_log/{self._delta.version():020}.json"
                if self._commit is None or self._commit.key != key:
                    self._commit = self.store.stat(key)
            return self._delta

    def pinned(self) -> Self:
        """This table held at its present version, whatever is committed later."""
        held = copy.copy(self)
        held._version = self.create().version()
        held._delta, held._commit, held._lock = None, None, threading.RLock()
        return held

    def create(self) -> DeltaTable:
        """The newest version, after making the table if there is none."""
        with self._lock:
            if (existing := self.delta()) is not None:
                return existing
            uri, options = self.store.table(self.name)
            try:
                with self.errors():
                    DeltaTable.create(
                        uri, self.schema, "ignore", partition_by=["day"], storage_options=options
                    )
            except StoreError:
                if self.delta() is None:  # else another process won the race
                    raise
            return self.create()

    def batch(self, rows: Sequence[Any]) -> RecordBatch:
        """The rows as one Arrow batch with the table's columns."""
        arrays = []
        for column, kind in self.columns.items():
            values = [getattr(row, column) for row in rows]
            if kind is TIME:
                arrays.append(Array([v and micros(v) for v in values], INTEGER).cast(TIME))
            else:
                arrays.append(Array(values, kind))
        return RecordBatch.from_arrays(arrays, schema=self.schema)

    def append(self, rows: Sequence[Any]) -> None:
        """Adds the rows in one durable commit, trying again if another writer came first."""
        batches = [self.batch(rows[at : at + 8192]) for at in range(0, len(rows), 8192)]
        with self._lock, self.errors():
            for attempt in range(_ATTEMPTS, 0, -1):
                data = RecordBatchReader.from_batches(self.schema, batches)
                try:
                    write_deltalake(self.create(), data, mode="append", writer_properties=WRITER)
                    break
                except CommitFailedError:
                    if attempt == 1:
                        raise
        self.store.sync_table(self.name)

    def has_segment(self, segment: str, rows: Sequence[Any]) -> bool:
        """Whether a segment's rows were added, wherever they have moved since."""
        days = one_of("day", {row.day for row in rows})
        found = any(self.select("segment", f"{days} AND segment = {literal(segment)} LIMIT 1"))
        if found:  # the process that added them may have died before its sync
            self.store.sync_table(self.name)
        return found

    def append_once(self, segment: str, rows: Sequence[Any]) -> None:
        """Adds a segment's rows, unless the table has them already."""
        if rows and not self.has_segment(segment, rows):
            self.append(rows)

    def batches(self, sql: str, **others: DeltaTable) -> Iterator[RecordBatch]:
        """Runs a query on one version of the table, which it calls `t`, and on `others`."""
        with self.errors():
            with self._lock:
                if (delta := self.delta()) is None:
                    return
                builder = QueryBuilder()
                for name, table in {"t": delta, **others}.items():
                    builder = builder.register(name, table)
                reader = builder.execute(sql)
            yield from reader

    def query(self, sql: str, **others: DeltaTable) -> Iterator[tuple[Any, ...]]:
        """As `batches`, but a tuple of Python values for each row."""
        for batch in self.batches(sql, **others):
            yield from zip(*map(_values, batch.columns), strict=True)

    def select(self, columns: str | Iterable[str], where: str) -> Iterator[tuple[Any, ...]]:
        """These columns of the rows that `where` chooses. It may end in an order or a grouping."""
        listed = columns if isinstance(columns, str) else ", ".join(f'"{c}"' for c in columns)
        return self.query(f"SELECT {listed} FROM t WHERE {where}")


def _values(column: Array) -> list[Any]:
    if DataType.is_timestamp(column.type):
        counts = column.cast(TIME).cast(INTEGER).to_pylist()
        return [None if count is None else from_micros(count) for count in counts]
    return column.to_pylist()
