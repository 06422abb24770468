"""Estimates what dense packs would save, by compressing a few runs of captures as they would."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.sampling import GzipCaptures
from archiver.config.storage import StorageSettings
from archiver.errors import ColdError, DamageError, MissingError
from archiver.store.base import Store
from archiver.store.survey import THREADS
from archiver.warc.dense import new_compressor, unzipped

_RUNS = 16
_RUN_CAPTURES = 64
_RUN_BYTES = 512 << 10  # as stored; a run ends with the second capture at the earliest
_LARGEST = 2 << 20  # a larger capture is not read, and is taken to shrink no further
_MOST_DECODED = 16 << 20  # of a run, which ends there


@dataclass(frozen=True)
class DenseSaving:
    bytes_gzip: int  # of the captures that are hot and not dense
    bytes_dense: int  # what they would take
    captures_sampled: int


def _within_bounds(run: list[Capture]) -> list[Capture]:
    size = 0
    for number, row in enumerate(run):
        if row.span_length > _LARGEST or (size >= _RUN_BYTES and number >= 2):
            return run[:number]
        size += row.span_length
    return run


def _stored(store: Store, row: Capture) -> bytes:
    return store.read(row.object, row.span_offset, row.span_length)


def _compressed_share(spans: Iterable[bytes], level: int) -> tuple[float, int]:
    """Dense bytes for each stored byte, and the number of spans that tell so."""
    compressor, stored, dense, decoded, count = new_compressor(level, _MOST_DECODED), 0, 0, 0, 0
    for span in spans:
        for piece in unzipped([span]):
            dense, decoded = dense + len(compressor.compress(piece)), decoded + len(piece)
        stored, count = stored + len(span), count + 1
        if decoded >= _MOST_DECODED:
            break
    return (dense + len(compressor.flush())) / stored if stored else 1.0, count


def estimate_dense_saving(
    archive: Archive, settings: StorageSettings, query: Query, cold: Iterable[tuple[str, str]]
) -> DenseSaving | None:
    """None if no capture can be sampled. `cold` has the ranges of keys that must not be read."""
    captures = GzipCaptures(archive.catalog, query, cold)
    if not captures.size:
        return None
    days = max(1, math.ceil(settings.staging_age / 86400))
    shares, sampled = list[float](), set[str]()
    with ThreadPoolExecutor(THREADS) as pool:
        for whole_run, marks in captures.runs(_RUNS, _RUN_CAPTURES, days):
            run = _within_bounds(whole_run)
            try:
                spans = pool.map(partial(_stored, archive.store), run)
                share, count = _compressed_share(spans, settings.dense_level)
            except (ColdError, DamageError, MissingError):  # `verify` is there to name these
                continue
            shares += [share] * marks
            sampled.update(row.record_id for row in run[:count])
    if not sampled:
        return None
    return DenseSaving(
        captures.size, round(captures.size * sum(shares) / len(shares)), len(sampled)
    )
