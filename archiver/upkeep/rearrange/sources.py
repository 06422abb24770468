"""Selects what is to be regrouped: objects outside packs/ that the catalog still points at."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf

from archiver.archive import ledger
from archiver.archive.core import Archive
from archiver.archive.layout import RAW
from archiver.catalog.table import literal, one_of
from archiver.config.storage import StorageSettings
from archiver.store.base import ObjectInfo
from archiver.store.survey import survey
from archiver.times import now, parse_time


@dataclass(frozen=True, slots=True)
class Source:
    key: str
    size: int  # of the spans that are selected
    weight: int
    rows: int
    first_day: str
    last_day: str


def weight_sql(settings: StorageSettings) -> str:
    """Work is cut by weight, not by bytes: tiny records count for more, which bounds the rows."""
    return f"greatest(span_length, {min(2048, settings.pack_size >> 17)})"


def under(prefix: str) -> str:
    """As a range, so that the statistics of files rule most of the catalog out."""
    return f'("object" >= {literal(prefix)} AND "object" < {literal(prefix[:-1] + "0")})'


def rows_in(sources: Iterable[Source]) -> str:
    listed = [*sources]
    if not listed:
        return "false"
    first, last = min(s.first_day for s in listed), max(s.last_day for s in listed)
    keys = one_of("object", (source.key for source in listed))
    return f'("day" >= {literal(first)} AND "day" <= {literal(last)} AND {keys})'


def find_sources(archive: Archive, settings: StorageSettings, where: str) -> list[Source]:
    figures = f'sum(span_length), sum({weight_sql(settings)}), count(*), min("day"), max("day")'
    sql = f'SELECT "object", {figures} FROM t WHERE {where} GROUP BY "object" ORDER BY "object"'
    return [Source(*values) for values in archive.catalog.query(sql)]


def states(archive: Archive, sources: list[Source]) -> dict[str, ObjectInfo]:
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
