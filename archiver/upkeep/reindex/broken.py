"""Keeps what is unreadable aside, under `broken/`, and gets what rows it can out of it."""

import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from archiver.capture import COLUMNS, Capture
from archiver.catalog.captures import Catalog
from archiver.errors import MissingError
from archiver.store.base import Store
from archiver.warc.segment import new_object_id

PREFIX = "broken/"


def set_aside(store: Store, keys: list[str]) -> str:
    """Moves files, all copied before any is deleted. Gives their new folder."""
    folder = f"{PREFIX}{new_object_id()}/"
    for key in keys:
        try:
            store.put_bytes(folder + key, store.read(key))
        except MissingError:
            continue
    # A table's log goes last and from its end, so what a kill leaves is an older or a broken table.
    store.delete(sorted(keys, reverse=True))
    return folder


def set_catalog_aside(store: Store) -> str:
    """Raises StoreError if deltalake cannot reach the store: the table is then not at fault."""
    uri, options = store.table("catalog")
    with Catalog(store).errors():
        DeltaTable.is_deltatable(uri, options)
    return set_aside(store, [info.key for info in store.list("catalog/")])


def salvaged_rows(store: Store) -> Iterator[Capture]:
    """From every catalog that was ever set aside. Many are out of date, and some are repeated."""
    for info in store.list(PREFIX):
        if "/catalog/day=" in info.key and info.key.endswith(".parquet"):
            try:
                file = pq.ParquetFile(io.BytesIO(store.read(info.key)))
                for batch in file.iter_batches(4096, columns=[*COLUMNS]):
                    yield from (Capture(**values) for values in batch.to_pylist())
            except (pa.ArrowException, OSError, TypeError, ValueError):
                continue  # this may be the file that broke it
