"""Selects what is to be regrouped: objects outside packs/ that the catalog still points at."""

from collections.abc import Iterable, Iterator
from math import inf

from archiver.archive import ledger
from archiver.archive.core import Archive
from archiver.archive.layout import RAW
from archiver.catalog.regrouping import Rows, Source, sources_of
from archiver.config.storage import StorageSettings
from archiver.store.base import ObjectInfo
from archiver.store.survey import survey
from archiver.times import now, parse_time


def least_weight(settings: StorageSettings) -> int:
    """What the smallest record counts for when work is cut up, which bounds a task's rows."""
    return min(2048, settings.pack_size >> 17)


def find_sources(archive: Archive, settings: StorageSettings, rows: Rows) -> list[Source]:
    """The objects that hold these rows, by key."""
    return sources_of(archive.catalog, rows, least_weight(settings))


def states(archive: Archive, sources: list[Source]) -> dict[str, ObjectInfo]:
    """The storage class and restore of each source that still exists."""
    keys = [source.key for source in sources]
    return survey(archive.store, keys, lambda: ledger.claimed(archive.store, RAW))


def batches(sources: Iterable[Source], weight: int, rows: float = inf) -> Iterator[list[Source]]:
    """Each ends when it has reached `weight` or `rows`."""
    held, total, count = [], 0, 0
    for source in sources:
        held.append(source)
        total, count = total + source.weight, count + source.rows
        if total >= weight or count >= rows:
            yield held
            held, total, count = [], 0, 0
    if held:
        yield held


def staging_is_due(keys: Iterable[str], settings: StorageSettings) -> bool:
    """An object's name starts with the time when it was made."""
    stamps = (key.rpartition("/")[2][:14] for key in keys)
    oldest = min((stamp for stamp in stamps if stamp.isdigit()), default=None)
    return (
        oldest is not None and (now() - parse_time(oldest)).total_seconds() >= settings.staging_age
    )
