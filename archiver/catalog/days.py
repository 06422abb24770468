"""Reads many days of a table in few queries.

Each query costs time for every file that the table has, so one query a day is quadratic.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from archiver.catalog.data_files import FILE_ROWS
from archiver.catalog.runs import conform, data_files
from archiver.catalog.table import Table, literal, one_of

_BATCH_ROWS = 256


def rows_of_day(table: Table, day: str, where: str = "true") -> Iterator[Any]:
    """One day's rows as Arrow batches, as `replace_days` takes them."""
    columns = ", ".join(f'"{column}"' for column in table.columns)
    return table.batches(f'SELECT {columns} FROM t WHERE "day" = {literal(day)} AND ({where})')


def joined(table: Table, batches: Iterable[Any]) -> Iterator[Any]:
    """As `conform` for each, with small ones joined: a batch takes room even for a single row."""
    held, count = [], 0
    for batch in batches:
        held.append(conform(table, batch))
        count += batch.num_rows
        if count >= _BATCH_ROWS:
            yield held[0] if len(held) == 1 else pa.concat_batches(held)
            held, count = [], 0
    if count:
        yield pa.concat_batches(held)


def count_rows(table: Table) -> Counter[str]:
    """The number of rows of each day, from the table's log."""
    rows = Counter[str]()
    for file in data_files(table):
        rows[file.day] += file.rows
    return rows


def group_days(rows: Mapping[str, int], most: int) -> Iterator[list[str]]:
    """The days in order, in groups of at most `most` rows. A larger day stands alone."""
    group: list[str] = []
    held = 0
    for day in sorted(rows):
        if group and held + rows[day] > most:
            yield group
            group, held = [], 0
        group.append(day)
        held += rows[day]
    if group:
        yield group


class DayReader:
    """Gives a pinned table's rows a day at a time, as `replace_days` asks for them.

    Small days are read together. Ask for the days in order, and only for those that were named.
    """

    def __init__(self, days: Iterable[str], where: str = "true") -> None:
        self._days = set(days)
        self._where = where
        self._table: Table | None = None
        self._groups: dict[str, list[str]] = {}
        self._held: dict[str, list[Any]] = {}

    def __call__(self, table: Table, day: str) -> Iterable[Any]:
        """The day's rows for which `where` holds, as pyarrow batches."""
        if table is not self._table:
            rows = count_rows(table)
            groups = group_days({name: rows[name] for name in self._days}, FILE_ROWS)
            self._groups = {name: group for group in groups for name in group}
            self._table, self._held = table, {}
        if len(self._groups[day]) == 1:
            return joined(table, rows_of_day(table, day, self._where))
        if day not in self._held:
            self._read(table, self._groups[day])
        return self._held.pop(day)

    def _read(self, table: Table, days: list[str]) -> None:
        self._held = {day: [] for day in days}
        sql = f"SELECT * FROM t WHERE {one_of('day', days)} AND ({self._where})"
        batches = [*joined(table, table.batches(sql))]
        if batches:
            rows = pa.Table.from_batches(batches).sort_by("day")
            start = 0
            for run in pc.value_counts(rows["day"]).to_pylist():
                self._held[run["values"]] = rows.slice(start, run["counts"]).to_batches()
                start += run["counts"]
