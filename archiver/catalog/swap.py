"""Replaces whole day partitions of a table in one commit.

The new files are made from one version of the table, and the commit removes only the files that
this version had. Rows appended since then lie in other files, so they stay. If another commit
removed one of those files first, Delta refuses ours, and the days are rewritten from the newer
version. Jobs that swap hold the store's `catalog` lock, which makes that rare.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import CommitProperties
from deltalake.transaction import AddAction

from archiver.capture import Capture
from archiver.catalog.data_files import FILE_ROWS, TINY
from archiver.catalog.days import DayReader
from archiver.catalog.log_writer import ConflictError
from archiver.catalog.runs import conform, put_rows
from archiver.catalog.table import REWRITES, Table, literal, one_of
from archiver.errors import StoreError

T = TypeVar("T", bound=Table)

_FILE_BYTES = 64 << 20  # before compression; only rows of text come to so much
_GROUP_ROWS = 8192
_ATTEMPTS = 10
_SELDOM_REPEATED = ("url", "surt", "time", "record_id", "digest", "offset", "span_offset", "etag")


def replace_days(
    table: T,
    days: Iterable[str],
    rewrite: Callable[[T, str], Iterable[Any]],
    confirm: Callable[[], None] = lambda: None,
    *,
    may_add: bool = False,
) -> None:
    """Makes `rewrite(old, day)` the content of each day, beside what is appended meanwhile.

    `old` is the table held at one version. A row that `old` has and `rewrite` leaves out is
    dropped, so whatever is to be kept must be read from `old`, and from no earlier query.
    `rewrite` gives Arrow batches with the table's columns, such as `old.batch(rows)`; a
    `DayReader` gives the old ones. It runs again after a conflict. `confirm`, which is what the
    lock gave, runs just before the commit. With `may_add`, the commit feed looks for new segments.
    """
    days = sorted(set(days))
    if not days:
        return
    table.add_columns()
    for _ in range(_ATTEMPTS):
        old = table.pinned()
        files = [file for day in days for file in write_day(old, day, rewrite(old, day))]
        try:
            table.call(partial(_overwrite, old, days, files, confirm, may_add))
        except ConflictError:  # also with this very commit, if its reply was lost
            continue
        table.store.sync_table(table.name)
        return
    raise StoreError(f"The {table.name} of {table.store.location} keeps changing: try again")


def _overwrite(
    old: Table, days: list[str], files: list[AddAction], confirm: Callable[[], None], may_add: bool
) -> None:
    confirm()
    delta = old.create()
    delta.create_write_transaction(
        [*files],
        "overwrite",
        delta.schema(),
        ["day"],
        [("day", "in", days)],
        commit_properties=None if may_add else CommitProperties({REWRITES: "true"}),
    )


def drop_other_copies(table: Table, rows: Sequence[Capture], confirm: Callable[[], None]) -> None:
    """Leaves these rows, all of one object, as the only ones with their ids on their days."""
    ids = one_of("record_id", (row.record_id for row in rows))
    kept = f'NOT ({ids}) OR "object" = {literal(rows[0].object)}'
    days = {row.day for row in rows}
    replace_days(table, days, DayReader(days, kept), confirm)


def write_day(table: Table, day: str, batches: Iterable[Any]) -> Iterator[AddAction]:
    """Stores a day's rows in files, and holds no more than one file's rows in memory."""
    held, count, size = [], 0, 0
    for batch in batches:
        held.append(rows := conform(table, batch))
        if pc.any(pc.not_equal(rows["day"], day)).as_py():
            raise ValueError(f"Rows of another day were given for {day}")
        count, size = count + len(rows), size + rows.nbytes
        if count >= FILE_ROWS or size >= _FILE_BYTES:
            yield _write_file(table, day, pa.Table.from_batches(held))
            held, count, size = [], 0, 0
    if count:
        yield _write_file(table, day, pa.Table.from_batches(held))


def _write_file(table: Table, day: str, rows: Any) -> AddAction:
    rows = rows.drop_columns("day")
    key = next((name for name in ("surt", "url") if name in table.columns), None)
    order = pc.sort_indices(rows[key]) if key else pa.array(range(len(rows)))
    repeating = [name for name in rows.column_names if name not in _SELDOM_REPEATED]
    codec = "zstd"
    if rows.nbytes < TINY:
        codec, repeating = "none", []
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink, rows.schema, compression=codec, store_schema=False, use_dictionary=repeating
    ) as writer:
        for at in range(0, len(rows), _GROUP_ROWS):
            writer.write_table(rows.take(order[at : at + _GROUP_ROWS]))
    return put_rows(table, day, rows, sink)
