"""Writes the text, links and opt-outs of what was committed since the last run.

`extract.json` holds a cursor of the commit feed, which is stored once the work is done. It only
saves looking: without it, or with a table that is not the one it speaks of, all is gone over.
"""

from collections.abc import Callable, Collection
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.feed import CursorError, committed_after
from archiver.catalog import extraction
from archiver.catalog.extraction import Captures
from archiver.config.settings import Settings
from archiver.executors import executor
from archiver.search.extraction.job import Extraction
from archiver.search.extraction.outcome import ColdObjects, Extracted
from archiver.search.extraction.reading import Reading
from archiver.store.documents import read_document, update_document
from archiver.times import from_iso, iso, now

_MARK = "extract.json"
_RETRY = timedelta(days=1)  # how often `tick` tries the texts that were cold or damaged


def _table_ids(archive: Archive) -> list[str | None]:
    """A table that is deleted and written again has another id."""
    tables = (archive.catalog, archive.text, archive.links, archive.opt_outs)
    return [None if (d := table.delta()) is None else str(d.metadata().id) for table in tables]


def _read_mark(archive: Archive) -> dict[str, Any]:
    """Empty unless it speaks of the tables that are there."""
    mark = read_document(archive.store, _MARK)
    return mark if isinstance(mark, dict) and mark.get("tables") == _table_ids(archive) else {}


def _is_retry_due(mark: dict[str, Any]) -> bool:
    return bool(mark.get("days_left")) and now() - from_iso(mark["tried"]) >= _RETRY


def _create_tables(archive: Archive, held: Callable[[], None]) -> None:
    archive.raise_format()  # release 0.1.0 cannot add to a text table that has more columns
    archive.text.add_columns()
    if archive.links.delta() is None:  # if it was deleted, every text must be read again
        extraction.forget_sources(archive.text, held)
    archive.links.create()
    archive.opt_outs.create()


def _run(
    archive: Archive, reading: Reading, outcome: Extracted, held: Callable[[], None], retry: bool
) -> None:
    mark = _read_mark(archive)
    _create_tables(archive, held)
    is_running = mark | {"tables": _table_ids(archive), "running": True}
    update_document(archive.store, _MARK, lambda _: is_running)
    job = Extraction(archive, reading, outcome, held, after_kill=mark.get("running", True))

    increment = committed_after(archive, None)
    with suppress(CursorError):
        increment = committed_after(archive, mark.get("cursor"))
    new = Captures(*increment.selection())
    whole = Captures(new.catalog)
    if retry or "cursor" not in mark:
        job.update_older_texts()
    job.revise_opt_outs(new)

    left, again = set(mark.get("days_left", ())), set[str]()
    if retry:  # this also finds captures that `reindex` has added to old segments
        again = left | extraction.unfinished_days(whole, archive.opt_outs)
    elif _is_retry_due(mark):
        again = left
    parts = {day: (new, count) for day, count in new.days().items()}
    if again and new != whole:
        parts |= {day: (whole, count) for day, count in whole.days().items() if day in again}
    job.go_over(parts)

    done = {
        "tables": is_running["tables"],
        "running": False,
        "cursor": increment.cursor,
        "version": new.catalog.create().version(),
        "days_left": sorted((left - again) | job.days_left()),
        "tried": mark["tried"] if left - again else iso(now()),
    }
    held()
    update_document(archive.store, _MARK, lambda _: done)


def extract(
    archive: Archive, settings: Settings, *, retry: bool = True, paid: Collection[str] = ()
) -> Extracted:
    """Raises BusyError while another process extracts.

    With `retry`, it also tries all that earlier runs left because it was cold or damaged.
    `paid` names the objects with a fee for reading that have passed the budget.
    """
    outcome = Extracted(ColdObjects(archive.store, paid))
    ahead = 64 if settings.dask else 2 * (settings.processes - 1)
    with (
        archive.store.lock("extract") as held,
        executor(settings.processes, settings.dask) as pool,
        closing(Reading(archive, pool, ahead, outcome)) as reading,
    ):
        if archive.catalog.delta() is not None:
            _run(archive, reading, outcome, held, retry)
    return outcome


def upkeep(archive: Archive, settings: Settings) -> str | None:
    """Extracts for `tick` if anything is new. Gives a line to print, if there is news."""
    catalog = archive.catalog.delta() if settings.extract_text else None
    if catalog is None:
        return None
    mark = _read_mark(archive)
    if mark.get("version") == catalog.version() and not (mark["running"] or _is_retry_due(mark)):
        return None
    outcome = extract(archive, settings, retry=False)
    return outcome.summary() if outcome.extracted or outcome.updated or outcome.damaged else None
