"""Chooses the captures that a collection's `retention` no longer keeps."""

from collections.abc import Container, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter

from archiver.archive.core import Archive
from archiver.archive.damage import damaged_records
from archiver.archive.erasures import pending_tombstones
from archiver.archive.revisits import resolve
from archiver.capture import Capture
from archiver.catalog.erasing import captures_before
from archiver.catalog.references import reference_of
from archiver.config.retention import PERIODS, Retention
from archiver.upkeep.erase.dependants import needed_among

MOST_CAPTURES = 100_000  # in one erasure, which holds their rows in memory
_BATCH = 20_000


def _worth(row: Capture) -> tuple[object, ...]:
    """Sorts the version that is best kept first: the earliest that is complete and no error."""
    status = row.status or 200
    return status >= 400, status not in (200, 304), bool(row.truncated), row.time, row.record_id


def surplus(
    versions: list[Capture], retention: Retention, present: datetime, damaged: Container[str] = ()
) -> Iterator[Capture]:
    """Those of one URL's captures that the rules do not keep."""
    filled = set()
    for row in sorted(
        versions,
        key=lambda row: (row.record_id in damaged or row.refers_to in damaged, _worth(row)),
    ):
        reached = [keep for days, keep in retention if present - row.time > timedelta(days=days)]
        if not reached:
            continue
        keep = reached[-1]
        if keep == "none" or (period := (keep, row.time.strftime(PERIODS[keep]))) in filled:
            yield row
        else:
            filled.add(period)


def _unneeded(archive: Archive, rows: list[Capture]) -> list[Capture]:
    """A row that stays for another's sake may itself need a third."""
    while needed := needed_among(archive, rows):
        rows = [row for row in rows if row.record_id not in needed]
    return rows


def _batches(rows: Iterable[Capture]) -> Iterator[list[list[Capture]]]:
    """Rows that are sorted by SURT, as batches of each URL's versions."""
    batch: list[list[Capture]] = []
    size = 0
    for _, same_key in groupby(rows, attrgetter("surt")):
        for _, versions in groupby(sorted(same_key, key=attrgetter("url")), attrgetter("url")):
            batch.append([*versions])
            size += len(batch[-1])
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def _unresolved(archive: Archive, batch: list[list[Capture]]) -> set[str]:
    """The ids of the revisits that have no original here, as after the import of some files."""
    revisits = [row for each in batch if len(each) > 1 for row in each if reference_of(row)]
    found = resolve(archive.catalog, revisits, lambda _: True)
    return {row.record_id for row, its in zip(revisits, found, strict=True) if not its.original}


def expired(
    archive: Archive, collection: str, retention: Retention, present: datetime
) -> list[Capture]:
    """The captures to remove, of which no capture that stays needs any.

    It stops soon after `MOST_CAPTURES`.
    """
    old = captures_before(archive.catalog, collection, present - timedelta(days=retention[0][0]))
    # What cannot be read, or is about to go, must not be the one version that is kept.
    erasing, damaged = pending_tombstones(archive.store), damaged_records(archive.store)
    old = (row for row in old if not erasing.covers(row))
    chosen: list[Capture] = []
    for batch in _batches(old):
        unreadable = damaged | _unresolved(archive, batch)
        rows = [row for each in batch for row in surplus(each, retention, present, unreadable)]
        chosen += _unneeded(archive, rows)
        if len(chosen) >= MOST_CAPTURES:
            break
    return chosen
