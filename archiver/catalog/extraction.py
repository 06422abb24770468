"""What `extract` asks of the tables, and how it replaces rows that it has written."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.capture import COLUMNS, Capture
from archiver.catalog.captures import IS_CAPTURE, IS_WHOLE, Catalog
from archiver.catalog.data_files import put_batch
from archiver.catalog.days import DayReader, count_rows
from archiver.catalog.opt_outs import FIELDS, OptOutRow, OptOutTable
from archiver.catalog.runs import data_files
from archiver.catalog.swap import replace_days
from archiver.catalog.table import literal, one_of
from archiver.catalog.text import STORED, TextRow, TextTable
from archiver.web.opt_outs import TDMREP_PATH

_PAYLOAD_KEY = "coalesce(digest, record_id)"
_FILE_GROUP_ROWS = 20_000
_FILE_GROUP_BYTES = 8 << 20  # compressed
_DOMAINS_IN_A_QUERY = 5000


@dataclass(frozen=True)
class Captures:
    """Some of the captures of a catalog that is held at one version."""

    catalog: Catalog
    among: str = "true"

    def days(self) -> dict[str, int]:
        """How many there are on each day."""
        where = f"{IS_CAPTURE} AND {self.among} GROUP BY 1"
        return dict(self.catalog.select('CAST("day" AS VARCHAR), count(*)', where))

    def on(self, days: Collection[str]) -> Iterator[Capture]:
        """Those of these days as they are stored, so that a dense frame is decoded once.

        Only the later copies of a payload are out of place: they follow the oldest.
        """
        columns = ", ".join(f'"{column}"' for column in COLUMNS)
        key = f"CASE WHEN {IS_WHOLE} THEN {_PAYLOAD_KEY} ELSE record_id END"
        oldest = f'OVER (PARTITION BY {key} ORDER BY "time")'
        place = f'first_value("object") {oldest} AS a, first_value("offset") {oldest} AS b'
        where = f'{IS_CAPTURE} AND {self.among} AND {one_of("day", days)} ORDER BY a, b, "time"'
        found = self.catalog.select(f"{columns}, {place}", where)
        return (Capture(*values[:-2]) for values in found)

    def site_files(self) -> Iterator[tuple[str, datetime]]:
        """Each domain that has a robots.txt or tdmrep.json among them, and its earliest time."""
        named = f"ends_with(url, '/robots.txt') OR ends_with(url, {literal(TDMREP_PATH)})"
        where = f"{IS_CAPTURE} AND {self.among} AND (kind = 'robots' OR {named}) GROUP BY 1"
        return self.catalog.select('"domain", min("time")', where)


def holders_of(catalog: Catalog, keys: Collection[str]) -> list[Capture]:
    """The captures from which the texts with these keys can be read, oldest first."""
    by_payload = f"{IS_WHOLE} AND ({one_of('digest', keys)} OR {one_of('record_id', keys)})"
    rendered = f"{one_of('rendered_digest', keys)} AND rendering_refers_to IS NULL"
    return [*catalog.rows(f'(({by_payload}) OR ({rendered})) ORDER BY "time"')]


def unfinished_days(captures: Captures, table: OptOutTable) -> set[str]:
    """The days with a capture whose opt-outs are not all recorded."""
    complete = "in_header IS NOT NULL AND in_page IS NOT NULL AND in_site IS NOT NULL GROUP BY 1"
    done = dict(table.select('CAST("day" AS VARCHAR), count(*)', complete))
    rows = count_rows(table)
    days = captures.days()
    return {day for day in days if done.get(day, 0) < max(days[day], rows[day])}


def opt_outs_since(table: OptOutTable, starts: Mapping[str, datetime]) -> Iterator[OptOutRow]:
    """The rows of each of these domains from its time on."""
    held, domains = table.pinned(), iter(starts)
    while some := [*islice(domains, _DOMAINS_IN_A_QUERY)]:
        day = literal(min(starts[domain] for domain in some).date().isoformat())
        for row in held.rows(f'"day" >= {day} AND {one_of("domain", some)}'):
            if row.time >= starts[row.domain]:
                yield row


def replace_opt_outs(
    table: OptOutTable, rows: Mapping[str, OptOutRow], confirm: Callable[[], None]
) -> None:
    """Puts these rows, by record id, in the place of the stored ones."""
    days = {row.day for row in rows.values()}
    stored = DayReader(days)

    def rewrite(old: OptOutTable, day: str) -> Iterator[Any]:
        for batch in stored(old, day):
            found = (OptOutRow(**values) for values in batch.select(FIELDS).to_pylist())
            yield old.batch([rows.get(row.record_id, row) for row in found])

    replace_days(table, days, rewrite, confirm)


def forget_sources(table: TextTable, confirm: Callable[[], None]) -> None:
    """Makes every text count as one that is still to be read again."""
    days = {day for (day,) in table.select('DISTINCT CAST("day" AS VARCHAR)', "source IS NOT NULL")}
    stored = DayReader(days)

    def rewrite(old: TextTable, day: str) -> Iterator[Any]:
        for batch in stored(old, day):
            place = batch.schema.get_field_index("source")
            yield batch.set_column(place, "source", pa.nulls(len(batch), pa.string()))

    replace_days(table, days, rewrite, confirm)


def outdated_files(table: TextTable) -> Iterator[list[str]]:
    """The files with rows that have no `source`, in groups that fit in memory."""
    table.add_columns()
    group: list[str] = []
    rows = size = 0
    for file in data_files(table, null_in="source"):
        rows, size = rows + file.rows, size + file.size
        if group and (rows > _FILE_GROUP_ROWS or size > _FILE_GROUP_BYTES):
            yield group
            group, rows, size = [], file.rows, file.size
        group.append(file.path)
    if group:
        yield group


def rows_in(table: TextTable, paths: Sequence[str]) -> Iterator[TextRow]:
    """The rows of these files."""
    for path in paths:
        file = pq.ParquetFile(pa.BufferReader(table.store.read(f"{table.name}/{path}")))
        columns = [name for name in STORED if name in file.schema_arrow.names]
        for batch in file.iter_batches(256, columns=columns):
            yield from (TextRow(**values) for values in batch.to_pylist())


def replace_files(table: TextTable, paths: Sequence[str], rows: Sequence[TextRow]) -> None:
    """Puts the rows in the place of these files, in one commit."""
    day_of = attrgetter("day")
    new = [
        put_batch(table.store, table.name, day, table.batch([*of_day]))
        for day, of_day in groupby(sorted(rows, key=day_of), day_of)
    ]
    table.pinned().replace_files(paths, new)
