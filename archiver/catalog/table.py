"""A Delta table in the store, partitioned by day, written in rows and read with SQL.

It needs no pyarrow, which would cost a crawl worker 50 MB and every command 0.3 s.
Each call of deltalake is retried through an outage, and fails with the errors of `failures`.
"""

import copy
import random
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from operator import attrgetter
from typing import Any, Self, TypeVar

from arro3.core import Array, DataType, Field, RecordBatch, Schema
from deltalake import DeltaTable, QueryBuilder
from deltalake import Schema as DeltaSchema
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction

from archiver.catalog.data_files import FILE_ROWS, GROUP_ROWS, put_batch
from archiver.catalog.failures import explain, is_from_deltalake
from archiver.catalog.log_writer import MOST_CONFLICTS, ConflictError, LogWriter, entry_of
from archiver.catalog.panics import panics
from archiver.catalog.spool import spool
from archiver.errors import OutageError, StoreError
from archiver.store.base import ObjectInfo, Store
from archiver.store.marker import is_older, raise_format
from archiver.store.retry import retry
from archiver.store.survey import THREADS
from archiver.times import from_micros, iso, micros

T = TypeVar("T")

TEXT, INTEGER, FLAG = DataType.string(), DataType.int64(), DataType.bool()
TIME = DataType.timestamp("us", tz="UTC")
# By default the last 512 KiB of each file are read, in the hope of saving a request for its footer.
_FOOTER_ONLY = "parquet.metadata_size_hint = 8"
_FEW_ROWS = ("batch_size = 128", "target_partitions = 1")  # otherwise 8,192 rows, for each core
# What a commit says of itself in the log: that it only adds rows, or that it adds none.
APPENDS, REWRITES = "archiverCommit", "archiverRewrite"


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

    is_looked_up = False  # whether queries ask for a few keys, so that its files should be sorted

    def __init__(
        self, store: Store, name: str, columns: Mapping[str, DataType], added: Sequence[str] = ()
    ) -> None:
        """`added` are the columns that a table of an earlier release may lack. Queries find them
        null there, and the first write adds them."""
        self._added = added
        self.store = store
        self.name = name
        self.columns = {**columns, "day": TEXT}
        self.schema = Schema([Field(column, kind) for column, kind in self.columns.items()])
        self.sort_key = "surt" if "surt" in columns else "url"
        self._log = LogWriter(store, name)
        self._delta: DeltaTable | None = None
        self._options: dict[str, str] = {}
        self._version: int | None = None
        self._commit: ObjectInfo | None = None  # the log entry that `_delta` was last seen at
        self._lock = threading.RLock()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with panics.hidden():
                yield
        except BaseException as error:
            if not is_from_deltalake(error):
                raise
            failure = explain(error, self.name, self.store.location)
            if isinstance(error, CommitFailedError) and "Error performing" not in str(error):
                failure = ConflictError(str(failure))
            raise failure from error

    def call(self, work: Callable[[], T]) -> T:
        """Runs `work`, which uses deltalake on this table, and runs it again after an outage."""

        def attempt() -> T:
            with self._errors():
                return work()

        return retry(attempt)

    def log_key(self, version: int) -> str:
        """The key of one commit."""
        return self._log.key(version)

    def delta(self) -> DeltaTable | None:
        """The newest version, or None before the first write. Threads share this object."""
        return self.call(self._open)

    def _open(self) -> DeltaTable | None:
        uri, options = self.store.table(self.name)
        with self._lock:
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
                key = self.log_key(self._delta.version())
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
        """The newest version, of an empty table if there was none."""
        return self.call(self._create)

    def _create(self) -> DeltaTable:
        with self._lock:
            if (existing := self._open()) is not None:
                return existing
            self.before_new_columns()
            uri, options = self.store.table(self.name)
            try:
                with self._errors():
                    DeltaTable.create(
                        uri,
                        self.schema,
                        "ignore",
                        partition_by=["day"],
                        description=self._first_description(),
                        storage_options=options,
                    )
            except StoreError:
                if self._open() is None:  # else another process won the race
                    raise
            return self._create()

    def _first_description(self) -> str | None:
        return None

    def before_new_columns(self) -> None:
        """Raises the format, so that release 0.1.0 refuses the archive at once.

        That release cannot add to a table with more columns, and would find out only after a crawl.
        """
        if self._added and is_older(self.store):
            raise_format(self.store)

    def _lacking(self, delta: DeltaTable) -> list[str]:
        present = {field.name for field in delta.schema().fields} if self._added else ()
        return [column for column in self._added if column not in present]

    def _add_columns(self, delta: DeltaTable) -> None:
        if lacking := self._lacking(delta):
            self.before_new_columns()
            fields = DeltaSchema.from_arrow(self.schema).fields
            delta.alter.add_columns([field for field in fields if field.name in lacking])

    def add_columns(self) -> None:
        """Gives a table of an earlier release the columns that it lacks."""

        def attempt() -> None:
            with self._lock:
                self._add_columns(self._create())

        self._commit_anew(attempt)

    def register(self, builder: QueryBuilder, name: str, delta: DeltaTable) -> None:
        """Lets a query call this version of the table `name`. It has all of today's columns."""
        if not (lacking := self._lacking(delta)):
            builder.register(name, delta)
            return
        nulls = (f'CAST(NULL AS {_sql_type(self.columns[c])}) AS "{c}"' for c in lacking)
        builder.register(f"stored_{name}", delta)
        builder.execute(f'CREATE VIEW "{name}" AS SELECT *, {", ".join(nulls)} FROM stored_{name}')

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
        """Adds all the rows or none, and never adds them twice, whichever replies are lost."""
        days = defaultdict(list)
        for row in rows:
            days[row.day].append(row)
        parts = []
        for of_day in days.values():
            if self.is_looked_up:
                of_day.sort(key=attrgetter(self.sort_key))
            parts += [of_day[at : at + FILE_ROWS] for at in range(0, len(of_day), FILE_ROWS)]

        def put(part: list[Any]) -> AddAction:
            group = GROUP_ROWS if self.is_looked_up else None
            return put_batch(self.store, self.name, part[0].day, self.batch(part), group)

        if self.store.remote or len(days) > THREADS:  # a folder's syncs can share one wait too
            with ThreadPoolExecutor(THREADS) as pool:
                self.add_files([*pool.map(put, parts)])
        else:
            self.add_files([*map(put, parts)])

    def prepare(self) -> int:
        """Makes sure that the table exists and has all its columns. Gives a recent version."""
        with self._lock:
            if (version := self._log.last_written()) is None:
                self.add_columns()
                version = self.create().version()
                self.store.sync_table(self.name)
            return version

    def add_files(self, files: list[AddAction]) -> None:
        """Commits stored files of new rows."""
        entry = entry_of({APPENDS: uuid.uuid4().hex}, files)
        with self._lock:
            version = self._log.append(entry, self.prepare())
        with suppress(StoreError):  # the rows are in, and a checkpoint only saves readers time
            if self._log.is_checkpoint_due(version):
                uri, options = self.store.table(self.name)
                with self._errors():
                    DeltaTable(uri, storage_options=options).create_checkpoint()
                self.store.sync_table(self.name)

    def replace_files(self, removed: Collection[str], added: Iterable[AddAction]) -> None:
        """Of a pinned table: commits files that hold the same captures as those that go.

        What was appended since stays. Raises ConflictError if one of the files has gone already.
        """
        entry = entry_of({REWRITES: "true"}, added, removed)
        self._log.replace(entry, removed, self.create().version())

    def _commit_anew(self, attempt: Callable[[], None]) -> None:
        """Runs `attempt` until no other commit has come first."""
        for conflicts in range(MOST_CONFLICTS):
            try:
                return self.call(attempt)
            except ConflictError:
                time.sleep(random.uniform(0, 0.01 * conflicts))
        raise OutageError(f"The {self.name} of {self.store.location} keeps changing: try again")

    def has_segment(self, segment: str, rows: Sequence[Any]) -> bool:
        """Whether a segment's rows were added, wherever they have moved since."""
        days = one_of("day", {row.day for row in rows})
        sql = f"SELECT segment FROM t WHERE {days} AND segment = {literal(segment)} LIMIT 1"
        found = any(batch.num_rows for batch in self._run(self._open, sql, {}))
        if found:  # the process that added them may have died before its sync
            self.store.sync_table(self.name)
        return found

    def append_once(self, segment: str, rows: Sequence[Any]) -> None:
        """Adds a segment's rows, unless the table has them already."""
        if rows and not self.has_segment(segment, rows):
            self.append(rows)

    def batches(self, sql: str, **others: DeltaTable) -> Iterator[RecordBatch]:
        """Runs a query on one version of the table, which it calls `t`, and on `others`."""
        return self._run(self.delta, sql, others)

    def _run(
        self,
        table: Callable[[], DeltaTable | None],
        sql: str,
        others: dict[str, DeltaTable],
        options: Sequence[str] = (),
    ) -> Iterator[RecordBatch]:
        def start() -> Iterable[RecordBatch]:
            with self._lock:
                if (delta := table()) is None:
                    return []
                builder = QueryBuilder()
                for option in (_FOOTER_ONLY, *options):
                    builder.execute(f"SET datafusion.execution.{option}").read_all()
                self.register(builder, "t", delta)
                for name, registered in others.items():
                    builder = builder.register(name, registered)
                reader = builder.execute(sql)
            return spool(reader) if self.store.remote else reader

        result = iter(self.call(start))
        while True:
            with self._errors():
                batch = next(result, None)
            if batch is None:
                return
            yield batch

    def query(self, sql: str, **others: DeltaTable) -> Iterator[tuple[Any, ...]]:
        """As `batches`, but a tuple of Python values for each row."""
        for batch in self.batches(sql, **others):
            yield from zip(*map(_values, batch.columns), strict=True)

    def select(self, columns: str | Iterable[str], where: str) -> Iterator[tuple[Any, ...]]:
        """These columns of the rows that `where` chooses. It may end in an order or a grouping."""
        listed = columns if isinstance(columns, str) else ", ".join(f'"{c}"' for c in columns)
        return self.query(f"SELECT {listed} FROM t WHERE {where}")

    def select_large(self, columns: Iterable[str], where: str) -> Iterator[tuple[Any, ...]]:
        """As `select`, for rows such as whole texts, of which few should be in memory at once."""
        listed = ", ".join(f'"{column}"' for column in columns)
        for batch in self._run(self.delta, f"SELECT {listed} FROM t WHERE {where}", {}, _FEW_ROWS):
            yield from zip(*map(_values, batch.columns), strict=True)


def _sql_type(kind: DataType) -> str:
    names = {"BOOLEAN": FLAG, "BIGINT": INTEGER, "DOUBLE": DataType.float64(), "VARCHAR": TEXT}
    return next((name for name, named in names.items() if named == kind), "BYTEA")


def _values(column: Array) -> list[Any]:
    if DataType.is_timestamp(column.type):
        counts = column.cast(TIME).cast(INTEGER).to_pylist()
        return [None if count is None else from_micros(count) for count in counts]
    return column.to_pylist()
