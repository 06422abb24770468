"""Keeps a table quick to open and to query. The caller holds the lock of the table's job."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.transaction import RemoveAction

from archiver.catalog.data_files import FILE_ROWS
from archiver.catalog.swap import replace_days, rows_of_day, write_day
from archiver.catalog.table import ConflictError, Table

# A file that no commit names may belong to an append that is under way.
_UNNAMED_HOURS = 7 * 24
_SMALL_FILE = 8 << 20


def compact(table: Table, confirm: Callable[[], None]) -> int:
    """Joins the small files that commits leave. Gives the number of days that it rewrote."""
    if table.delta() is None:
        return 0
    added = table.call(lambda: table.pinned().create().get_add_actions(flatten=True))
    if not added.num_rows:
        return 0
    files, rows = Counter[str](), Counter[str]()
    columns = (added[name].to_pylist() for name in ("partition.day", "num_records"))
    for day, count in zip(*columns, strict=True):
        files[day] += 1
        rows[day] += count or 0
    days = [day for day in files if files[day] > rows[day] // FILE_ROWS + 1]
    replace_days(table, days, rows_of_day, confirm)
    return len(days)


def join_small_files(table: Table, day: str, most: int) -> bool:
    """Joins a day's small files if there are more than `most`, and leaves its large ones."""
    delta = table.pinned().create()
    added = pa.table(table.call(lambda: delta.get_add_actions(flatten=True))).to_pylist()
    small = [f for f in added if f["partition.day"] == day and f["size_bytes"] < _SMALL_FILE]
    if len(small) <= most:
        return False

    def batches() -> Iterator[Any]:
        for file in small:
            data = table.store.read(f"{table.name}/{file['path']}")
            for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(256):
                yield batch.append_column("day", pa.repeat(day, len(batch)))

    now = int(time.time() * 1000)
    removed = [RemoveAction(file["path"], True, now) for file in small]
    actions: list[Any] = [*write_day(table, day, batches()), *removed]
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
    table.call(delta.create_checkpoint)
    table.call(delta.cleanup_metadata)
    table.store.sync_table(table.name)
    return deleted
