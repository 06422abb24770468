"""Keeps a table quick to open and to query. The caller holds the lock of the table's job."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.transaction import RemoveAction

from archiver.catalog.captures import Catalog
from archiver.catalog.commits import save_commits
from archiver.catalog.data_files import FILE_ROWS
from archiver.catalog.days import DayReader, count_files
from archiver.catalog.swap import replace_days, write_day
from archiver.catalog.table import ConflictError, Table

# A file that no commit names may belong to an append that is under way.
_UNNAMED_HOURS = 7 * 24
_SMALL_FILE = 8 << 20


def compact(table: Table, confirm: Callable[[], None]) -> int:
    """Joins the small files that commits leave. Gives the number of days that it rewrote."""
    if table.delta() is None:
        return 0
    files, rows = count_files(table.pinned())
    days = [day for day in files if files[day] > rows[day] // FILE_ROWS + 1]
    replace_days(table, days, DayReader(days), confirm)
    return len(days)


def join_small_files(table: Table, days: Iterable[str], most: int) -> bool:
    """Joins the small files of each of these days that has more than `most`, in one commit."""
    delta = table.pinned().create()
    added = pa.table(table.call(lambda: delta.get_add_actions(flatten=True)))
    small: dict[str, list[str]] = {day: [] for day in days}
    for file in added.to_pylist():
        if file["partition.day"] in small and file["size_bytes"] < _SMALL_FILE:
            small[file["partition.day"]].append(file["path"])
    crowded = {day: paths for day, paths in small.items() if len(paths) > most}
    if not crowded:
        return False

    def batches(day: str) -> Iterator[Any]:
        for path in crowded[day]:
            data = table.store.read(f"{table.name}/{path}")
            for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(256):
                for field in pa.schema(table.schema):  # an older file lacks the newer columns
                    if field.name != "day" and field.name not in batch.column_names:
                        batch = batch.append_column(field, pa.nulls(len(batch), field.type))
                yield batch.append_column("day", pa.repeat(day, len(batch)))

    now = int(time.time() * 1000)
    actions: list[Any] = []
    for day, paths in crowded.items():
        actions += write_day(table, day, batches(day))
        actions += [RemoveAction(path, True, now) for path in paths]
    with suppress(ConflictError):  # with this very commit, if its reply was lost
        table.call(
            lambda: delta.create_write_transaction(actions, "append", delta.schema(), ["day"])
        )
    table.store.sync_table(table.name)
    return True


def vacuum(table: Table, grace: float) -> int:
    """Deletes files that were replaced more than `grace` seconds ago. Gives their number."""
    if table.delta() is None:
        return 0
    hours, delta = math.ceil(grace / 3600), table.pinned().create()
    remove = partial(delta.vacuum, dry_run=False, enforce_retention_duration=False)
    deleted = len(table.call(lambda: remove(hours)))
    deleted += len(table.call(lambda: remove(max(hours, _UNNAMED_HOURS), full=True)))
    if isinstance(table, Catalog):
        save_commits(table)
    table.call(delta.create_checkpoint)
    table.call(delta.cleanup_metadata)
    table.store.sync_table(table.name)
    return deleted
