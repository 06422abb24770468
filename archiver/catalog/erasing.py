"""What an erasure asks of the tables, and how it takes rows out of them and out of their past."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from archiver.capture import Capture
from archiver.catalog.captures import IS_CAPTURE, Catalog
from archiver.catalog.commits import save_commits
from archiver.catalog.crawl_log import CrawlLog, LogEntry
from archiver.catalog.days import DayReader, joined
from archiver.catalog.query import any_of
from archiver.catalog.rebuild import is_data_file, version_of
from archiver.catalog.runs import data_files
from archiver.catalog.swap import replace_days
from archiver.catalog.table import Table, literal, one_of
from archiver.errors import MissingError, StoreError

Confirm = Callable[[], None]

_VALUES_IN_A_QUERY = 20_000
_MOST_HOSTS = 20
_MAY_REFER = "(type = 'revisit' OR (status = 304 AND size = 0))"


def _conditions(column: str, values: Iterable[str | None]) -> Iterator[str]:
    rest = iter({value for value in values if value})
    while some := [*islice(rest, _VALUES_IN_A_QUERY)]:
        yield one_of(column, some)


def rows_with(catalog: Catalog, column: str, values: Iterable[str | None]) -> Iterator[Capture]:
    """The rows of any type that have one of these values in a column."""
    for where in _conditions(column, values):
        yield from catalog.rows(where)


def objects_with_others(catalog: Catalog, keys: Iterable[str], ids: Collection[str]) -> set[str]:
    """Those of these objects that hold a row whose record id is none of `ids`."""
    wheres = _conditions("object", keys)
    held = (row for where in wheres for row in catalog.select(("object", "record_id"), where))
    return {key for key, record_id in held if record_id not in ids}


def rows_naming(catalog: Catalog, text: str) -> Iterator[Capture]:
    """The rows of any type whose URL holds this lower-case text."""
    return catalog.rows(f"strpos(lower(url), {literal(text)}) > 0")


def captures_before(catalog: Catalog, collection: str, time: datetime) -> Iterator[Capture]:
    """A collection's captures from before a time, by SURT and time."""
    days = f'"day" <= {literal(time.date().isoformat())} AND "time" < {literal(time)}'
    where = f"{IS_CAPTURE} AND collection = {literal(collection)} AND {days}"
    return catalog.rows(f'{where} ORDER BY surt, "time", record_id')


def possible_dependants(catalog: Catalog, rows: Collection[Capture]) -> list[Capture]:
    """All revisits that get their payload through one of these rows, and perhaps some others."""
    conditions = [
        *_conditions("refers_to", (row.record_id for row in rows)),
        *_conditions("digest", (row.digest for row in rows)),
        *_conditions("surt", (row.surt for row in rows)),
        "refers_to IS NULL AND refers_to_url <> url",  # it may name any form of a URL
    ]
    found = (row for where in conditions for row in catalog.rows(f"{_MAY_REFER} AND {where}"))
    return [*{row.record_id: row for row in found}.values()] if rows else []


def labels(table: Table, keys: Iterable[str]) -> set[tuple[str, str, datetime]]:
    """The `digest`, `url` and `time` of the text or links table's rows with these digests."""
    columns = 'DISTINCT digest, url, "time"'
    return {row for where in _conditions("digest", keys) for row in table.select(columns, where)}


def stored_rows(table: Table, keys: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The whole rows of the text or links table that have these digests."""
    for where in _conditions("digest", keys):
        for batch in joined(table, table.batches(f"SELECT * FROM t WHERE {where}")):
            yield from batch.to_pylist()


def batches_by_day(table: Table, rows: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """Rows as `replace_rows` takes them."""
    batches, rest = defaultdict(list), iter(rows)
    while some := [*islice(rest, 4096)]:
        days = defaultdict(list)
        for row in some:
            days[row["day"]].append(row)
        for day, of_day in days.items():
            batches[day].append(pa.RecordBatch.from_pylist(of_day, pa.schema(table.schema)))
    return batches


def replace_rows(
    table: Table,
    column: str,
    values: Collection[str],
    new: Mapping[str, Sequence[Any]],
    confirm: Confirm,
) -> None:
    """Puts `new`, batches by day, in the place of the rows with these values, in one commit.

    The new rows must have such values too, so that a commit whose reply was lost can be redone.
    """
    days = set(new)
    for where in _conditions(column, values):
        days.update(day for (day,) in table.select('DISTINCT CAST("day" AS VARCHAR)', where))
    stored, leaving = DayReader(days), pa.array([*values], pa.string())

    def rewrite(old: Table, day: str) -> Iterator[Any]:
        for batch in stored(old, day):
            yield batch.filter(pc.invert(pc.is_in(batch[column], leaving)))
        yield from new.get(day, ())

    replace_days(table, days, rewrite, confirm)


def log_entries(log: CrawlLog, hosts: Collection[str], days: Collection[str]) -> Iterator[LogEntry]:
    """At least the entries that name one of these hosts, and those of these days."""
    if len(hosts) > _MOST_HOSTS:
        return log.rows()
    text = "lower(concat(url, ' ', referrer, ' ', detail))"
    conditions = [f"strpos({text}, {literal(host)}) > 0" for host in hosts]
    conditions += _conditions("day", days)
    return log.rows(any_of(conditions)) if conditions else iter(())


def edit_log(
    log: CrawlLog, days: set[str], edit: Callable[[LogEntry], LogEntry | None], confirm: Confirm
) -> None:
    """Replaces each entry of these days by what `edit` gives."""
    stored = DayReader(days)

    def rewrite(old: CrawlLog, day: str) -> Iterator[Any]:
        for batch in stored(old, day):
            edited = filter(None, map(edit, entries_in(batch.drop_columns("day"))))
            rows = [asdict(entry) | {"day": day} for entry in edited]
            yield pa.RecordBatch.from_pylist(rows, batch.schema)

    replace_days(log, days, rewrite, confirm)


def entries_in(rows: Any) -> Iterator[LogEntry]:
    """The entries in a batch or a data file of the crawl log."""
    return (LogEntry(**values) for values in rows.to_pylist())


def _file_holds(table: Table, key: str, holds: Callable[[Any], bool]) -> bool:
    try:
        file = pq.ParquetFile(pa.BufferReader(table.store.read(key)))
        return any(map(holds, file.iter_batches(8192)))
    except MissingError:
        return False
    except (pa.ArrowException, OSError):  # a damaged one may hold anything, and no writer awaits it
        return True


def forget_past(
    table: Table,
    confirm: Confirm,
    holds: Callable[[Any], bool] | None = None,
    writing_since: datetime | None = None,
) -> None:
    """Deletes the data files that the table no longer has, and its log up to the newest version.

    A file that no commit names may belong to an append that is under way. So unless the caller has
    locked all writers out, `holds` says of a batch whether its file must go, and if even such a
    file may be on its way in, `writing_since` says from when.
    """
    store = table.store
    listed = {info.key: info for info in store.list(f"{table.name}/") if is_data_file(info.key)}
    live, replaced, delta = set[str](), set[str](), None
    if table.delta() is not None:
        held = table.pinned()
        delta = held.create()
        live = {f"{table.name}/{file.path}" for file in data_files(held)}
        if lacking := [key for key in live.difference(listed) if store.stat(key) is None]:
            raise StoreError(f"{lacking[0]} is missing: see `archiver verify`")
        if writing_since:
            paths = table.call(lambda: delta.vacuum(0, True, enforce_retention_duration=False))
            replaced = {f"{table.name}/{path}" for path in paths}
    going = [
        key
        for key, info in listed.items()
        if key not in live
        and (writing_since is None or info.modified < writing_since or key in replaced)
        and (holds is None or _file_holds(table, key, holds))
    ]
    confirm()
    store.delete(going)
    if delta is not None:
        _cut_log(table, delta)


def _cut_log(table: Table, delta: Any) -> None:
    """The log has the least and the greatest SURT and domain of every file there ever was."""
    if isinstance(table, Catalog):
        save_commits(table)
    table.call(delta.create_checkpoint)
    table.store.sync_table(table.name)
    log, newest = (
        [info.key for info in table.store.list(f"{table.name}/_delta_log/")],
        delta.version(),
    )
    if not any(version_of(key) == newest and ".checkpoint." in key for key in log):
        raise StoreError(f"No checkpoint of the {table.name} was written: try again")
    table.store.delete([key for key in log if 0 <= version_of(key) < newest])
    table.store.sync_table(table.name)
