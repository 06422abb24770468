"""Reads a query's result to its end before any of it is used.

A query that fails half way cannot be resumed, and its rows come in another order when it is run
again. Held here, a result that a failure cut short is simply thrown away.
"""

import io
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from arro3.core import RecordBatch

from archiver.files import naming

_IN_MEMORY = 16 << 20


def spool(batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
    """The same batches, all read before this returns. Past 16 MiB they wait in a temporary file."""
    rest, held, size = iter(batches), [], 0
    for batch in rest:
        held.append(batch)
        size += batch.nbytes
        if size > _IN_MEMORY:
            return chain(held, _on_disk(rest))
    return iter(held)


def _on_disk(batches: Iterator[RecordBatch]) -> Iterator[RecordBatch]:
    from arro3.io import write_ipc_stream

    file, count = tempfile.TemporaryFile(), 0  # noqa: SIM115 - `_read_back` closes it
    for batch in batches:
        packed = io.BytesIO()
        write_ipc_stream(batch, packed, compression="lz4")
        with naming(tempfile.gettempdir()):
            pickle.dump(packed.getvalue(), file)
            file.flush()
        count += 1
    return _read_back(file, count)


def _read_back(file: IO[bytes], count: int) -> Iterator[RecordBatch]:
    from arro3.io import read_ipc_stream

    with file:
        file.seek(0)
        for _ in range(count):
            yield from read_ipc_stream(io.BytesIO(pickle.load(file)))
