"""Writes the Parquet files of a table.

They go through the store like any object: checked, retried, and durable before a commit names
them. deltalake's own writer is none of these, and panics when a write fails.
"""

import io
import json
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from arro3.core import RecordBatch, Table
from deltalake.transaction import AddAction

from archiver.store.base import Store

FILE_ROWS = 65536
GROUP_ROWS = 2048  # of a new file that is sorted, and read in part until its rows join a run
# Statistics of these columns let a query skip files.
BOUNDED = ("surt", "domain", "object", "segment", "collection", "crawl")
_LONGEST_BOUND = 512
# Below this many bytes, setting up a codec for each column is most of the cost of a file, for its
# writer and for every reader, and saves nothing.
TINY = 8192


def statistics(count: int, nulls: Mapping[str, int], bounds: Mapping[str, Sequence[Any]]) -> str:
    """A file's statistics for the log. `bounds` has a column's least and greatest values."""
    least, most = {}, {}
    for name, (low, high) in bounds.items():
        if low is not None and max(len(low), len(high)) <= _LONGEST_BOUND:
            least[name], most[name] = low, high
    return json.dumps(
        {"numRecords": count, "minValues": least, "maxValues": most, "nullCount": nulls}
    )


def put_file(
    store: Store, table: str, day: str, data: bytes, stats: str, name: str | None = None
) -> AddAction:
    """Stores a Parquet file under a new name. It is in the table once the action is committed."""
    path = f"day={day}/{name or f'part-{uuid.uuid4()}'}.zstd.parquet"
    store.put_bytes(f"{table}/{path}", data)
    return AddAction(path, len(data), {"day": day}, int(time.time() * 1000), True, stats)


def put_batch(
    store: Store, table: str, day: str, batch: RecordBatch, group: int | None = None
) -> AddAction:
    """As `put_file`, for one day's rows. It needs no pyarrow."""
    from arro3.io import write_parquet

    names = [name for name in batch.column_names if name != "day"]
    nulls = {name: batch.column(name).null_count for name in names}
    bounds = {}
    for name in set(BOUNDED).intersection(names):
        values = set(batch.column(name).to_pylist()) - {None}
        bounds[name] = min(values, default=None), max(values, default=None)
    file = io.BytesIO()
    rows = Table.from_batches([batch.select(names)])
    if batch.nbytes < TINY:
        write_parquet(rows, file, dictionary_enabled=False, skip_arrow_metadata=True)
    else:
        write_parquet(
            rows, file, compression="zstd(3)", max_row_group_size=group, skip_arrow_metadata=True
        )
    return put_file(store, table, day, file.getvalue(), statistics(batch.num_rows, nulls, bounds))
