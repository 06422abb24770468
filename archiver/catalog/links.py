"""The links table: a row for each distinct link of each text in the text table."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from arro3.core import Array, RecordBatch

from archiver.catalog.table import INTEGER, TEXT, TIME, Table, one_of
from archiver.catalog.text import TextRow
from archiver.store.base import Store
from archiver.times import micros

# `digest`, `url`, `domain` and `time` are those of the text's row.
_COLUMNS = {"digest": TEXT, "url": TEXT, "domain": TEXT, "time": TIME}
_OF_LINK = ("target", "anchor", "rel")


class LinkTable(Table):
    """`append` takes rows of the text table, and writes their links."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "links", _COLUMNS | dict.fromkeys(_OF_LINK, TEXT))

    def batch(self, rows: Sequence[TextRow]) -> RecordBatch:
        """A page has hundreds of links, so the columns are filled with no object for a row."""

        def repeated(values: Sequence[object]) -> list[object]:
            counts = (len(row.links) for row in rows)
            return [*chain.from_iterable(map(repeat, values, counts))]

        arrays = {
            name: Array(repeated([getattr(row, name) for row in rows]), TEXT)
            for name in ("digest", "url", "domain", "day")
        }
        arrays["time"] = Array(repeated([micros(row.time) for row in rows]), INTEGER).cast(TIME)
        for number, name in enumerate(_OF_LINK):
            arrays[name] = Array([link[number] for row in rows for link in row.links], TEXT)
        return RecordBatch.from_arrays([arrays[name] for name in self.columns], schema=self.schema)

    def sources(self, targets: Collection[str]) -> Iterator[tuple[Any, ...]]:
        """Each of these targets with the URL of a page that has linked to it, in any crawl."""
        return (
            self.select("DISTINCT target, url", one_of("target", targets)) if targets else iter(())
        )

    def among(self, keys: Collection[str]) -> set[str]:
        """Those of these texts that have links here."""
        return {key for (key,) in self.select("DISTINCT digest", one_of("digest", keys))}
