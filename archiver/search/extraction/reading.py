"""Reads texts and heads on a pool of processes, each record once."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from archiver.archive.core import Archive
from archiver.archive.payloads import ColdCaptureError
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.text import TextRow
from archiver.errors import ColdError, DamageError, MissingError
from archiver.search.documents import read_capture, read_text
from archiver.search.extraction.outcome import Extracted
from archiver.search.opt_outs.finder import Fields, opt_out_fields

_TASK_READS = 100
_COPIES = 4  # records of one payload that are tried


class _Read(NamedTuple):
    capture: Capture
    key: str | None  # of the text to read, or None for the head alone


@dataclass
class Found:
    texts: list[TextRow] = field(default_factory=list)
    heads: dict[str, Fields] = field(default_factory=dict)  # by record id
    cold: dict[str, Capture] = field(default_factory=dict)  # the row that is, by key
    damaged: dict[str, str] = field(default_factory=dict)  # the cause, by key


@lru_cache(maxsize=1)
def _reader_at(location: str) -> ArchiveReader:
    """Tasks share it, since a dense frame may hold the pages of many."""
    # Hidden pages are read too, so that their text is there if the block is lifted.
    return ArchiveReader(Archive.open(location), include_hidden=True)


def _task(location: str, reads: list[_Read]) -> Found:
    reader = _reader_at(location)
    with reader.reading_ahead(read.capture for read in reads):
        return _read_each(reader, reads)


def _read_each(reader: ArchiveReader, reads: list[_Read]) -> Found:
    found = Found()
    for row, key in reads:
        try:
            if key is None:
                if row.record_id not in found.heads:
                    found.heads[row.record_id] = opt_out_fields(reader.own_head(row))
            elif key == row.rendered_digest:
                found.texts.append(read_capture(reader, row))
            else:
                payload = reader.open(row)
                found.texts.append(read_text(payload))
                found.heads[row.record_id] = opt_out_fields(payload.head)
        except ColdError as error:
            if key:
                found.cold[key] = error.holder if isinstance(error, ColdCaptureError) else row
        except (DamageError, MissingError) as error:
            if key:
                found.damaged[key] = str(error)
    return found


class Reading:
    """Notes in `outcome` which texts are cold or damaged."""

    def __init__(self, archive: Archive, pool: Executor, ahead: int, outcome: Extracted) -> None:
        place = archive.store.location
        self._location = place if "://" in place else str(Path(place).absolute())
        self._pool, self._ahead, self._outcome = pool, ahead, outcome

    def close(self) -> None:
        """Lets go of this process's reader."""
        _reader_at.cache_clear()

    def read(
        self,
        copies: Mapping[str, Sequence[Capture]],
        heads: Iterable[Capture] = (),
        *,
        again: bool = False,
    ) -> Iterator[Found]:
        """`copies` has, for each text's key, the captures that hold it, of which any will do.

        `again` says that the text table has these texts already.
        """
        outcome, cold = self._outcome, self._outcome.cold_objects
        may_read = cold.is_hot if again else cold.may_give_first_text
        left = {}
        for key, rows in copies.items():
            if hot := [*islice(filter(may_read, rows), _COPIES)]:
                left[key] = hot
            else:
                outcome.cold.add(key)
                cold.want(rows[0])
        reads = [_Read(row, None) for row in heads if cold.is_hot(row)]
        while reads := [_Read(rows.pop(0), key) for key, rows in left.items() if rows] + reads:
            for found in self._run(reads):
                for key, row in found.cold.items():
                    outcome.cold.add(key)
                    cold.want(row)
                outcome.damaged |= found.damaged
                for text in found.texts:  # another copy may have failed
                    left.pop(text.digest, None)
                    outcome.cold.discard(text.digest)
                    outcome.damaged.pop(text.digest, None)
                yield found
            reads = []

    def _run(self, reads: list[_Read]) -> Iterator[Found]:
        reads.sort(key=lambda read: (read.capture.object, read.capture.offset, _inner(read)))
        waiting: deque[Future[Found]] = deque()
        for start in range(0, len(reads), _TASK_READS):
            task = reads[start : start + _TASK_READS]
            waiting.append(self._pool.submit(_task, self._location, task))
            if len(waiting) > self._ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _inner(read: _Read) -> int:
    return read.capture.inner_offset or 0
