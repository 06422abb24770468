"""Writes rows as Parquet: one file, or shards of a given size."""

from typing import Any, Self

import pyarrow
import pyarrow.parquet

from archiver.transfer.export.output import Output

_GROUP_BYTES = 32 << 20
_ROW_BYTES = 1000  # that a row takes in memory, beside its text
_FOOTER, _GROUP_FOOTER = 3000, 3000  # more than the footer takes for the schema, and for a group
# The least and the greatest text of each group would only swell the footer.
_WITH_STATISTICS = ["domain", "time", "status", "content_status", "language", "crawl"]


def _size(row: dict[str, Any]) -> int:
    """More than a row takes in a file, even if it does not compress."""
    return sum(len(value.encode()) + 8 if isinstance(value, str) else 12 for value in row.values())


class ParquetWriter:
    """As `RowWriter`. How well rows compress shows only when their group is written."""

    def __init__(self, output: Output, schema: Any) -> None:
        self._output, self._schema = output, schema
        self._group: list[dict[str, Any]] = []
        self._waiting = 0  # the `_size` of the group
        self._open()

    def _open(self) -> None:
        self._shard, self._groups = self._output.next_shard(), 0
        self._file = self._shard.path.open("wb")
        self._writer = pyarrow.parquet.ParquetWriter(
            self._file, self._schema, compression="zstd", write_statistics=_WITH_STATISTICS
        )

    def _write_group(self) -> None:
        if self._group:
            self._writer.write_table(pyarrow.Table.from_pylist(self._group, self._schema))
            self._group, self._waiting = [], 0
            self._groups += 1

    def _close(self) -> None:
        with self._file, self._writer:
            self._write_group()

    def _room(self, limit: int) -> int:
        footer = _FOOTER + (self._groups + 1) * _GROUP_FOOTER
        return limit - self._file.tell() - footer - self._waiting

    def write(self, row: dict[str, Any]) -> None:
        """Adds one row."""
        size, limit = _size(row), self._output.shard_size
        if limit is not None and self._shard.rows and size > self._room(limit):
            self._write_group()
            # Filling the last tenth would take many small groups, which are slow to read.
            if max(size, limit // 10) > self._room(limit):
                self._close()
                self._open()
        self._group.append(row)
        self._waiting += size
        self._shard.rows += 1
        if self._waiting + len(self._group) * _ROW_BYTES >= _GROUP_BYTES:
            self._write_group()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._close()
