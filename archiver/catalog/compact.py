"""Keeps a table quick to open and to query. The caller holds the lock of the table's job."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from archiver.catalog.captures import Catalog
from archiver.catalog.commits import save_commits
from archiver.catalog.log_writer import ConflictError
from archiver.catalog.runs import (
    LEAST_FILE,
    RUN_ROWS,
    DataFile,
    data_files,
    plan_runs,
    read_file,
    write_run,
)
from archiver.catalog.swap import write_day
from archiver.catalog.table import Table
from archiver.errors import StoreError

# A file that no commit names may belong to an append that is under way.
_UNNAMED_HOURS = 7 * 24
_SMALL_FILE = 8 << 20
_ATTEMPTS = 10


@dataclass(frozen=True)
class _Run:
    """A run's files, or one file that is in none."""

    files: list[DataFile]

    @property
    def day(self) -> str:
        return self.files[0].day

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def is_final(self) -> bool:
        return all(file.is_final for file in self.files)

    @property
    def is_sorted(self) -> bool:
        """Or too small to gain by it."""
        return self.files[0].run is not None or self.rows <= LEAST_FILE


def _short_runs(files: Iterable[DataFile]) -> list[_Run]:
    """A run that is over half full is left alone, so no row is rewritten for ever."""
    grouped = defaultdict(list)
    for file in sorted(files, key=lambda file: file.path):
        grouped[file.run or file.path].append(file)
    runs = map(_Run, grouped.values())
    return [run for run in runs if run.rows <= RUN_ROWS // 2 or not run.is_sorted]


def compact(table: Table, confirm: Callable[[], None]) -> int:
    """Joins the small files that commits leave into runs. Gives the number of days it changed."""
    if table.delta() is None:
        return 0
    for _ in range(_ATTEMPTS):
        old = table.pinned()
        plans = [
            [file for run in runs for file in run.files]
            for runs in plan_runs(_short_runs(data_files(old)))
            if len(runs) > 1 or not runs[0].is_sorted
        ]
        if not plans:
            return 0
        table.add_columns()
        added = []
        for files in plans:
            added += write_run(table, files[0].day, (read_file(table, file) for file in files))
        confirm()
        with suppress(ConflictError):
            old.replace_files([file.path for files in plans for file in files], added)
            return len({files[0].day for files in plans})
    raise StoreError(f"The {table.name} of {table.store.location} keeps changing: try again")


def join_small_files(table: Table, days: Iterable[str], most: int) -> bool:
    """Joins the small files of each of these days that has more than `most`, in one commit."""
    old = table.pinned()
    small: dict[str, list[DataFile]] = {day: [] for day in days}
    for file in data_files(old):
        if file.day in small and file.size < _SMALL_FILE:
            small[file.day].append(file)
    crowded = {day: files for day, files in small.items() if len(files) > most}
    if not crowded:
        return False

    def batches(day: str) -> Iterator[Any]:
        for file in crowded[day]:
            yield from read_file(table, file).to_batches(256)

    new = [added for day in crowded for added in write_day(table, day, batches(day))]
    with suppress(ConflictError):  # another has joined them
        old.replace_files([file.path for files in crowded.values() for file in files], new)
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
