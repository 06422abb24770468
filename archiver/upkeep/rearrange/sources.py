"""Selects what is to be regrouped: objects outside packs/ that the catalog still points at."""

from collections.abc import Iterable, Iterator
from math import inf

from archiver.archive import ledger
from archiver.archive.core import Archive
from archiver.archive.layout import RAW, STAGING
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


def _waits_since(key: str) -> str:
    """A name starts with the time of writing. A merged file lies under an earlier day."""
    folder, _, name = key.removeprefix(STAGING).rpartition("/")
    day = folder.replace("/", "")
    return f"{day}000000" if len(day) == 8 and day < name[:8] else name[:14]


def longest_wait(keys: Iterable[str]) -> str | None:
    """The timestamp since which the oldest record in these staging files has waited."""
    return min((stamp for stamp in map(_waits_since, keys) if stamp.isdigit()), default=None)


def staging_is_due(keys: Iterable[str], settings: StorageSettings) -> bool:
    """Whether these staging files have waited long enough for a flush."""
    since = longest_wait(keys)
    return since is not None and (now() - parse_time(since)).total_seconds() >= settings.staging_age
