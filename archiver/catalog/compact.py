"""Keeps a table quick to open and to query. The caller holds the store's `catalog` lock."""

import math
from collections import Counter
from collections.abc import Callable

from archiver.catalog.swap import FILE_ROWS, replace_days, rows_of_day
from archiver.catalog.table import Table

# A file that no commit names may belong to an append that is under way.
_UNNAMED_HOURS = 7 * 24


def compact(table: Table, confirm: Callable[[], None]) -> int:
    """Joins the small files that commits leave. Gives the number of days that it rewrote."""
    if table.delta() is None:
        return 0
    with table.errors():
        added = table.pinned().create().get_add_actions(flatten=True)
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


def vacuum(table: Table, grace: float) -> int:
    """Deletes files that were replaced more than `grace` seconds ago. Gives their number."""
    if table.delta() is None:
        return 0
    hours, delta = math.ceil(grace / 3600), table.pinned().create()
    with table.errors():
        passes = ((hours, False), (max(hours, _UNNAMED_HOURS), True))
        deleted = sum(
            len(delta.vacuum(age, dry_run=False, enforce_retention_duration=False, full=full))
            for age, full in passes
        )
        delta.create_checkpoint()
        delta.cleanup_metadata()
    table.store.sync_table(table.name)
    return deleted
