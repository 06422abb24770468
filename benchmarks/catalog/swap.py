"""The catalog's part of `rearrange`, with default settings, on one day of 100,000 domains.

No WARC is written. The real job plans the rounds and swaps. In place of the shuffle, each row is
given the first object of its domain. Everything but that stand-in is timed.
"""

import resource
import time
from collections import defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import chain
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from archiver.archive.core import Archive
from archiver.catalog import regrouping
from archiver.config.settings import Settings
from archiver.store.base import ObjectInfo
from archiver.upkeep.rearrange import job
from archiver.upkeep.rearrange.packing import Packed, hand_on
from archiver.upkeep.rearrange.round import Round
from archiver.upkeep.rearrange.scratch import Scratch, append_rows
from benchmarks.catalog.rows import SEGMENT_ROWS, Pages
from benchmarks.harness import scratch


def _build(location: str, rows: int) -> None:
    catalog, web = Archive.open(location, create=True).catalog, Pages(100_000)
    for at in range(0, rows, SEGMENT_ROWS):
        web.commit(catalog, 0, at // SEGMENT_ROWS, np.arange(at, at + SEGMENT_ROWS))


def _only_move_rows(plan: Round, space: Scratch) -> None:
    """Like the shuffle, it asks for each task's rows, and hands them on a bucket at a time."""
    weight, buckets = plan._buckets()
    keys, bucket_of, catalog = pa.array(plan.keys), np.array(buckets), space.archive.catalog
    blocks = defaultdict(list)
    with space.create() as (name, file):
        for chosen in chain.from_iterable(plan._tasks(weight)):
            batch = pa.Table.from_batches(regrouping.arrow_batches(catalog, chosen))
            domains = pc.dictionary_encode(batch["domain"].combine_chunks())
            routes = [plan.layout.route(domain, "", 0) for domain in domains.dictionary.to_pylist()]
            outputs = np.array(routes)[domains.indices.to_numpy()]
            place = batch.column_names.index("object")
            rows = batch.set_column(place, "object", keys.take(outputs))
            rows, at = rows.take(np.argsort(bucket_of[outputs])), 0
            for bucket, count in enumerate(np.bincount(bucket_of[outputs])):
                if count:
                    blocks[bucket].append(append_rows(name, file, iter([rows.slice(at, count)])))
                    at += count
    for bucket in sorted(blocks):
        rows = pa.concat_tables(map(space.rows, blocks[bucket])).combine_chunks()
        stored = dict.fromkeys(rows["object"].unique().to_pylist(), 0)
        plan.packed.append(Packed(stored, hand_on(space, rows)))


def _measure(location: str, batch: int) -> tuple[int, float, int]:
    """The rows that moved, the CPU seconds, and the peak memory."""
    untimed = 0.0

    def shuffle(plan: Round, pool: Executor, space: Scratch) -> None:
        nonlocal untimed
        started = time.process_time()
        _only_move_rows(plan, space)
        untimed += time.process_time() - started

    def all_there(archive, sources):
        return {s.key: ObjectInfo(s.key, s.size, datetime.now(UTC)) for s in sources}

    with ExitStack() as stack:
        stack.enter_context(patch.object(Round, "shuffle", shuffle))
        stack.enter_context(patch.object(job, "states", all_there))
        started = time.process_time()
        settings = Settings(archive=location, processes=1, rearrange_batch=batch)
        done = job.rearrange(Archive.open(location), settings)
    seconds = time.process_time() - started - untimed
    return done.records, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def run(sizes: list[int], batch: int) -> None:
    print("| Rows in the day | Moved | CPU (s) | µs a row of the day | µs a move | Memory (MB) |")
    for rows in sizes:
        with scratch() as folder:
            location = str(folder / "archive")
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                pool.submit(_build, location, rows).result()
                moved, seconds, peak = pool.submit(_measure, location, batch).result()
            ((left,),) = Archive.open(location).catalog.select("count(*)", "true")
            if left != rows:
                raise SystemExit(f"{rows:,} rows became {left:,}")
        figures = f"{seconds:.1f} | {seconds / rows * 1e6:.1f} | {seconds / moved * 1e6:.1f}"
        print(f"| {rows:,} | {moved:,} | {figures} | {peak / 1e6:.0f} |", flush=True)
