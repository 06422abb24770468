"""What a search index reads from the archive's tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from archiver.capture import Capture
from archiver.catalog.captures import Catalog
from archiver.catalog.table import Table, one_of
from archiver.errors import DamageError

_TEXT_COLUMNS = ["digest", "url", "title", "language", "text", "other_text"]
_TEXTS_AT_ONCE = 256


def text_files(table: Table) -> list[str]:
    """The keys of the text table's files. A file never changes, but may be replaced by others."""
    delta = table.delta()
    uris = table.call(delta.file_uris) if delta else []
    return sorted("/".join([table.name, *uri.split("/")[-2:]]) for uri in uris)


def texts_in(table: Table, key: str) -> tuple[int, Iterator[list[tuple[Any, ...]]]]:
    """How many rows a file has, and batches of their key, URL, title, language and texts.

    A file of release 0.1.0 lacks the last of those.
    """
    import pyarrow
    import pyarrow.parquet

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            raise DamageError(key, 0, f"it is not a whole Parquet file ({error})") from None

    data = table.store.read(key)
    with reading():
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    columns = [name for name in _TEXT_COLUMNS if name in file.schema_arrow.names]

    def batches() -> Iterator[list[tuple[Any, ...]]]:
        with reading():
            for batch in file.iter_batches(_TEXTS_AT_ONCE, columns=columns, use_threads=False):
                yield [*zip(*(batch.column(name).to_pylist() for name in columns), strict=True)]

    return file.metadata.num_rows, batches()


def revisits_of(catalog: Catalog, originals: Sequence[Capture]) -> Iterator[Capture]:
    """The revisits and 304s that any of these rows may give a payload to, and some others."""
    digests = one_of("digest", {row.digest for row in originals if row.digest})
    ids = one_of("refers_to", {row.record_id for row in originals})
    urls = {row.url for row in originals}
    by_url = f"refers_to IS NULL AND ({one_of('refers_to_url', urls)} OR {one_of('url', urls)})"
    return catalog.rows(
        f"(type = 'revisit' OR status = 304) AND ({digests} OR {ids} OR ({by_url}))"
    )
