"""Writes the text of each new distinct HTML payload to the text table.

What is new is the difference between the two tables, so the job can be killed anywhere, and a
payload that was cold or damaged is tried again by the next run.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import groupby, islice
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.text import TextRow, text_key
from archiver.config.settings import Settings
from archiver.display import plural
from archiver.errors import ColdError, DamageError, MissingError
from archiver.executors import executor
from archiver.search.documents import read_capture
from archiver.store.documents import read_document, update_document

_MARK = "extract.json"
_TASK_ROWS = 100
_QUERY_ROWS = 200_000  # which one query sorts in memory
_COPIES = 4  # records of one payload that are tried
_COMMIT_CHARACTERS = 64 << 20


@dataclass
class Extracted:
    extracted: int = 0
    cold: set[str] = field(default_factory=set)  # digests
    damaged: dict[str, str] = field(default_factory=dict)  # the cause, by digest

    def summary(self) -> str:
        """What was extracted and what was left, in a line."""
        line = f"Extracted the text of {plural(self.extracted, 'new page')}."
        if self.cold:
            line += f" Left {plural(len(self.cold), 'page')} in cold storage unread."
        if self.damaged:
            line += f" Could not read {plural(len(self.damaged), 'page')}: run `archiver verify`."
        return line


@lru_cache(maxsize=1)
def _reader_at(location: str) -> ArchiveReader:
    """Tasks share it, since a dense frame may hold the pages of many."""
    # Hidden pages are read too, so that their text is there if the block is lifted.
    return ArchiveReader(Archive.open(location), include_hidden=True)


def _task(location: str, copies: list[list[Capture]]) -> tuple[list[TextRow], Extracted]:
    """Each entry holds the records of one payload, of which any will do."""
    reader = _reader_at(location)
    texts, outcome = [], Extracted()
    for rows in copies:
        key, cold, cause = text_key(rows[0]), False, ""
        for row in rows:
            try:
                texts.append(read_capture(reader, row))
                break
            except ColdError:
                cold = True
            except (DamageError, MissingError) as error:
                cause = str(error)
        else:
            if cold:
                outcome.cold.add(key)
            else:
                outcome.damaged[key] = cause
    return texts, outcome


class _Extraction:
    def __init__(
        self, archive: Archive, pool: Executor, ahead: int, held: Callable[[], None]
    ) -> None:
        self._archive, self._pool, self._ahead, self._held = archive, pool, ahead, held
        self._table = archive.text
        place = archive.store.location
        self._location = place if "://" in place else str(Path(place).absolute())
        self._stat = cache(archive.store.stat)
        self._texts: list[TextRow] = []
        self._characters = 0
        self.outcome = Extracted()

    def run(self) -> None:
        """The oldest days first, which dates each text by its first capture."""
        from archiver.catalog.days import group_days  # it loads pyarrow

        pages = self._table.unextracted_days(self._archive.catalog)
        for days in group_days(pages, _QUERY_ROWS):
            waiting: deque[Future[tuple[list[TextRow], Extracted]]] = deque()
            payloads = self._new_on(days)
            while copies := [*islice(payloads, _TASK_ROWS)]:
                waiting.append(self._pool.submit(_task, self._location, copies))
                if len(waiting) > self._ahead:
                    self._take(*waiting.popleft().result())
            for future in waiting:
                self._take(*future.result())
            self._commit()
            self._table.compact_days(days)

    def _new_on(self, days: list[str]) -> Iterator[list[Capture]]:
        found = self._table.unextracted_on(self._archive.catalog, days)
        for key, rows in groupby(found, text_key):
            if copies := [*islice(filter(self._is_hot, rows), _COPIES)]:
                yield copies
            else:
                self.outcome.cold.add(key)

    def _is_hot(self, row: Capture) -> bool:
        """Asks once for an object, not once for each page in it."""
        info = self._stat(row.object)
        return info is None or info.readable

    def _take(self, texts: list[TextRow], failures: Extracted) -> None:
        self.outcome.cold |= failures.cold
        self.outcome.damaged |= failures.damaged
        for text in texts:  # an earlier day's copy may have failed
            self.outcome.cold.discard(text.digest)
            self.outcome.damaged.pop(text.digest, None)
        self._texts += texts
        self._characters += sum(len(text.text) + 500 for text in texts)
        if self._characters >= _COMMIT_CHARACTERS:
            self._commit()

    def _commit(self) -> None:
        if self._texts:
            self._held()  # whoever took the lock over would write the same rows
            self._archive.raise_format()  # release 0.1.0 cannot add to a table with more columns
            self._table.append(self._texts)
            if linking := [text for text in self._texts if text.links]:
                self._archive.links.append(linking)
            self.outcome.extracted += len(self._texts)
            self._texts, self._characters = [], 0


def _versions(archive: Archive) -> list[int | None]:
    tables = (archive.catalog.delta(), archive.text.delta())
    return [None if table is None else table.version() for table in tables]


def extract(archive: Archive, settings: Settings) -> Extracted:
    """Raises BusyError while another process extracts."""
    with archive.store.lock("extract") as held, executor(settings.processes, settings.dask) as pool:
        catalog = _versions(archive)[0]
        job = _Extraction(
            archive, pool, 64 if settings.dask else 2 * (settings.processes - 1), held
        )
        try:
            job.run()
        finally:
            _reader_at.cache_clear()
        mark = {"catalog": catalog, "text": _versions(archive)[1]}
        update_document(archive.store, _MARK, lambda _: mark)
    return job.outcome


def upkeep(archive: Archive, settings: Settings) -> str | None:
    """Extracts for `tick` if anything is new. Gives a line to print, if there is news."""
    if not settings.extract_text:
        return None
    catalog, text = _versions(archive)
    if catalog is None or read_document(archive.store, _MARK) == {"catalog": catalog, "text": text}:
        return None
    outcome = extract(archive, settings)
    return outcome.summary() if outcome.extracted or outcome.damaged else None
