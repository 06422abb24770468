"""Lays a table's rows out so that a URL or a domain is found by reading little.

A run is rows of one day, sorted together and cut into files of small row groups. A lookup reads one
file's footer and one group from each run, which is under a hundredth of a full run. A run is sorted
in memory and needs no other, so any number of processes can write them, and no day is ever
rewritten whole.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake.transaction import AddAction

from archiver.catalog.data_files import BOUNDED, TINY, put_file, statistics
from archiver.catalog.failures import broken
from archiver.catalog.table import Table
from archiver.errors import MissingError

RUN_ROWS = 160_000
_GROUPS_A_RUN, _GROUPS_A_FILE = 256, 16
_LEAST_GROUP = 384  # in a smaller one, the footer would grow by more than the group shrinks
LEAST_FILE = _LEAST_GROUP * _GROUPS_A_FILE
_RUN = "run-"
_FINAL = "packs/"  # rows that point there move no more


@dataclass(frozen=True, slots=True)
class DataFile:
    """What the log says of a file."""

    path: str
    day: str
    rows: int
    size: int
    objects: tuple[str, str] | None  # the least and the greatest that its rows point at
    domains: tuple[str, str] | None
    first_surt: str | None

    @property
    def run(self) -> str | None:
        """None for a file that was not written as part of one."""
        name = self.path.rpartition("/")[2]
        return name.rpartition("-")[0] if name.startswith(_RUN) else None

    @property
    def is_final(self) -> bool:
        """Whether `rearrange` is done with all of its rows."""
        return self.objects is not None and all(map(is_final, self.objects))


def is_final(key: str) -> bool:
    """Whether `rearrange` is done with the rows in this object."""
    return key.startswith(_FINAL)


def _range(low: str | None, high: str | None) -> tuple[str, str] | None:
    return (low, high) if low and high else None


def data_files(held: Table, null_in: str | None = None) -> list[DataFile]:
    """The files of a table, or those that may have a null in a column. Pin it to replace any."""
    added = pa.table(held.call(lambda: held.create().get_add_actions(flatten=True)))
    columns = [
        added[name].to_pylist() if name in added.column_names else [None] * len(added)
        for name in (
            "path",
            "partition.day",
            "num_records",
            "size_bytes",
            f"null_count.{null_in}",
            "min.surt",
            "min.object",
            "max.object",
            "min.domain",
            "max.domain",
        )
    ]
    return [
        DataFile(path, day, rows or 0, size, _range(*bounds[:2]), _range(*bounds[2:]), surt)
        for path, day, rows, size, nulls, surt, *bounds in zip(*columns, strict=True)
        if nulls != 0
    ]


def read_file(table: Table, file: DataFile, columns: Sequence[str] | None = None) -> Any:
    """A file's rows as a pyarrow table, with `day` and any columns that are newer than the file."""
    key = f"{table.name}/{file.path}"
    wanted = [
        field for field in pa.schema(table.schema) if field.name in (columns or table.columns)
    ]
    try:
        data = table.store.read(key)
    except MissingError:
        raise broken(table.name, table.store.location, f"{key} is missing") from None
    try:
        source = pq.ParquetFile(pa.BufferReader(data))
        stored = [field.name for field in wanted if field.name in source.schema_arrow.names]
        rows = source.read(stored, use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise broken(table.name, table.store.location, f"{key} cannot be parsed") from error

    def column(field: Any) -> Any:
        if field.name == "day":
            return pa.repeat(file.day, len(rows))
        if field.name in stored:
            return rows[field.name].cast(field.type)
        return pa.nulls(len(rows), field.type)

    return pa.table([*map(column, wanted)], schema=pa.schema(wanted))


class Part(Protocol):
    """Some rows of one day, wherever they lie."""

    @property
    def day(self) -> str: ...
    @property
    def rows(self) -> int: ...
    @property
    def is_final(self) -> bool: ...


P = TypeVar("P", bound=Part)


def plan_runs(parts: Iterable[P]) -> Iterator[list[P]]:
    """The parts of each run. In a large day, final rows stay apart from those that will move."""
    days = defaultdict(list)
    for part in parts:
        days[part.day].append(part)
    for of_day in days.values():
        if sum(part.rows for part in of_day) <= RUN_ROWS:
            yield of_day
            continue
        for final in (True, False):
            held: list[P] = []
            count = 0
            for part in (part for part in of_day if part.is_final == final):
                if held and count + part.rows > RUN_ROWS:
                    yield held
                    held, count = [], 0
                held.append(part)
                count += part.rows
            if held:
                yield held


def conform(table: Table, batch: Any) -> Any:
    """A pyarrow batch of the table's own types: queries give views and dictionaries."""
    rows, schema = pa.record_batch(batch), pa.schema(table.schema)
    if rows.schema.equals(schema):
        return rows
    # Column by column, since a cast of the whole batch pays for those that are right already.
    columns = []
    for field in schema:
        column = rows.column(field.name)
        columns.append(column if column.type == field.type else column.cast(field.type))
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def write_run(table: Table, day: str, parts: Iterable[Any]) -> list[AddAction]:
    """Stores pyarrow tables of a day's rows as one run. They are in the table once committed."""
    batches = [conform(table, batch) for part in parts for batch in part.to_batches()]
    rows = pa.Table.from_batches(batches, pa.schema(table.schema))
    if pc.any(pc.not_equal(rows["day"], day)).as_py():
        raise ValueError(f"Rows of another day were given for {day}")
    del batches
    rows = rows.drop_columns("day")
    # Taking from a column in pieces would join them each time. One at a time, none is held twice.
    for number, name in enumerate(rows.column_names):
        rows = rows.set_column(number, name, rows[name].combine_chunks())
    order = pc.sort_indices(rows[table.sort_key])
    group = max(_LEAST_GROUP, -(-len(rows) // _GROUPS_A_RUN))
    step, run = group * _GROUPS_A_FILE, f"{_RUN}{uuid.uuid4()}"
    return [
        _write_file(table, day, f"{run}-{at // step}", rows.take(order[at : at + step]), group)
        for at in range(0, len(rows), step)
    ]


def _write_file(table: Table, day: str, name: str, rows: Any, group: int) -> AddAction:
    sink = pa.BufferOutputStream()
    pq.write_table(
        rows,
        sink,
        row_group_size=group,
        compression="none" if rows.nbytes < TINY else "zstd",
        use_dictionary=False,  # in groups this small, zstd does as well
        write_statistics=[*{table.sort_key, "domain", "object"}.intersection(rows.column_names)],
        store_schema=False,
    )
    return put_rows(table, day, rows, sink, name)


def put_rows(table: Table, day: str, rows: Any, sink: Any, name: str | None = None) -> AddAction:
    """Stores the Parquet file that these rows were written to, with their statistics."""
    bounded = [column for column in rows.column_names if column in BOUNDED]
    nulls = {column: rows[column].null_count for column in rows.column_names}
    bounds = {column: [*pc.min_max(rows[column]).as_py().values()] for column in bounded}
    stats = statistics(len(rows), nulls, bounds)
    return put_file(table.store, table.name, day, sink.getvalue().to_pybytes(), stats, name)
