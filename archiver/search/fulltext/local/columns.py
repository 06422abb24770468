"""The numbers that a local index keeps for each entry, text and URL, as arrays in memory.

tantivy cannot join, nor change a document without indexing it again. So it only says which texts
have the words, and these arrays say where and when each text was captured.
"""

from typing import Any

import numpy
from numpy.typing import NDArray

from archiver.catalog.search_store import SearchStore

Array = NDArray[Any]
_BLOCK = 1 << 15  # rows that are stored together

# Text such as a URL or a crawl's name is given by its number among the store's names of that kind.
ENTRIES = {"id": "<i8", "time": "<i8", "status": "<i2", "year": "<i2", "hidden": "?"}
ENTRIES |= dict.fromkeys(("text", "url", "host", "site", "type", "collection", "crawl"), "<i4")
# `url` and `site` say where the text was first seen. `stamp` is 0 until the text is put.
TEXTS = {"stamp": "<i8", "url": "<i4", "site": "<i4", "language": "<i4"}
URLS = {"indexed": "?"}  # whether tantivy has a document for the URL itself


def host_name(host: str) -> str:
    """`org.example.www.`, so that the hosts of a site are the names with one prefix."""
    return ".".join(reversed(host.rstrip(".").split("."))) + "."


def among(values: Array, wanted: Array | list[int]) -> Array:
    """Whether each of the values, which are numbers of names, is one of those wanted."""
    if not len(values) or not len(wanted):
        return numpy.zeros(len(values), bool)
    # One place past the greatest stands for all the values above it.
    table = numpy.zeros(int(numpy.max(wanted)) + 2, bool)
    table[wanted] = True
    return table.take(values, mode="clip")


def distinct(values: Array) -> Array:
    """As `numpy.unique`, which takes ten times as long since it began to hash."""
    ordered = numpy.sort(values)
    return ordered.compress(numpy.diff(ordered, prepend=-1) != 0)


class Columns:
    """Arrays of one length. It saves only the blocks that were changed."""

    def __init__(self, store: SearchStore, name: str, types: dict[str, str]) -> None:
        self._name = name
        self._arrays = {
            column: numpy.frombuffer(bytearray().join(store.blocks(f"{name}.{column}")), kind)
            for column, kind in types.items()
        }
        self._length = len(next(iter(self._arrays.values())))
        self._changed: set[tuple[str, int]] = set()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, column: str) -> Array:
        return self._arrays[column][: self._length]

    def grow(self, length: int) -> None:
        """Adds rows of zeros until there are at least so many."""
        if length <= self._length:
            return
        for column, array in self._arrays.items():
            if length > len(array):
                room = numpy.zeros(length + length // 4 - len(array), array.dtype)
                self._arrays[column] = numpy.concatenate([array, room])
            blocks = range(self._length // _BLOCK, (length - 1) // _BLOCK + 1)
            self._changed.update((column, block) for block in blocks)
        self._length = length

    def put(self, rows: Array | list[int], **values: Any) -> None:
        """Sets these rows of the named columns."""
        blocks = numpy.unique(numpy.asarray(rows, int) // _BLOCK).tolist()
        for column, given in values.items():
            self[column][rows] = given
            self._changed.update((column, block) for block in blocks)

    def save(self, store: SearchStore) -> None:
        for column, block in self._changed:
            data = self[column][block * _BLOCK : (block + 1) * _BLOCK].tobytes()
            store.put_block(f"{self._name}.{column}", block, data)
        self._changed.clear()
