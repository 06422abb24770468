"""Keeps what is unreadable aside, under `broken/`, and gets what rows it can out of it."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.capture import COLUMNS, Capture
from archiver.catalog.rebuild import is_data_file
from archiver.errors import MissingError
from archiver.store.base import Store
from archiver.warc.ids import new_object_id

PREFIX = "broken/"


def copy_aside(store: Store, keys: Iterable[str]) -> str:
    """Copies those of the files that exist, and gives their new folder."""
    folder = f"{PREFIX}{new_object_id()}/"
    for key in keys:
        with suppress(MissingError):
            store.put_bytes(folder + key, store.read(key))
    return folder


def readable_rows(store: Store, key: str) -> Iterator[Capture]:
    """The rows of one of a catalog's data files, as far as it can be parsed."""
    try:
        data = store.read(key)
    except MissingError:
        return
    with suppress(pa.ArrowException, OSError, TypeError, ValueError):
        for batch in pq.ParquetFile(io.BytesIO(data)).iter_batches(4096, columns=[*COLUMNS]):
            yield from (Capture(**values) for values in batch.to_pylist())


def salvaged_rows(store: Store, broken_keys: Iterable[str]) -> Iterator[Capture]:
    """From these files of a broken catalog, and from every catalog that was ever set aside.

    Many are out of date, and some are repeated.
    """
    aside = (info.key for info in store.list(PREFIX))
    for key in filter(is_data_file, [*broken_keys, *aside]):
        yield from readable_rows(store, key)
