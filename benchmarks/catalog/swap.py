"""The catalog's part of `rearrange`, with default settings, on one day of 100,000 domains.

No WARC is written. The real job plans the rounds and swaps. In place of the shuffle, each row is
given the first object of its domain. Everything but that stand-in is timed.
"""

import resource
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from archiver.archive.core import Archive
from archiver.catalog import regrouping
from archiver.catalog.runs import RUN_ROWS, is_final
from archiver.config.settings import Settings
from archiver.store.base import ObjectInfo
from archiver.upkeep.rearrange import job
from archiver.upkeep.rearrange.packing import Packed
from archiver.upkeep.rearrange.round import Round
from archiver.upkeep.rearrange.scratch import Scratch, append_rows
from archiver.upkeep.rearrange.swap import NewRows
from benchmarks.catalog.rows import SEGMENT_ROWS, Pages
from benchmarks.harness import scratch


def _build(location: str, rows: int) -> None:
    catalog, web = Archive.open(location, create=True).catalog, Pages(100_000)
    for at in range(0, rows, SEGMENT_ROWS):
        web.commit(catalog, 0, at // SEGMENT_ROWS, np.arange(at, at + SEGMENT_ROWS))


def _only_move_rows(plan: Round, space: Scratch) -> None:
    """Like the shuffle, it hands the rows on in the order of their objects."""
    keys, parts, stored = pa.array(plan.keys), [], set()
    moving = regrouping.arrow_batches(space.archive.catalog, plan._moving_from(plan.sources))
    with space.create() as (name, file):
        for batch in _joined(moving):
            domains = pc.dictionary_encode(batch["domain"].combine_chunks())
            routes = [plan.layout.route(domain, "", 0) for domain in domains.dictionary.to_pylist()]
            stored.update(plan.keys[route] for route in routes)
            outputs = pa.array(routes).take(domains.indices)
            rows = batch.set_column(
                batch.column_names.index("object"), "object", keys.take(outputs)
            )
            final = pa.array([*map(is_final, plan.keys)]).take(outputs)
            for kind, some in ((True, rows.filter(final)), (False, rows.filter(pc.invert(final)))):
                for at in range(0, len(some), RUN_ROWS // 10):
                    part = some.slice(at, RUN_ROWS // 10)
                    block = append_rows(name, file, iter([part]))
                    parts.append(NewRows(part["day"][0].as_py(), len(part), kind, block))
    plan.packed = [Packed(dict.fromkeys(stored, 0), parts)]


def _joined(batches):
    held = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= 50_000:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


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
    print("| Rows in the day | Rows moved | CPU (s) | For a row of the day (µs) | Memory (MB) |")
    for rows in sizes:
        with scratch() as folder:
            location = str(folder / "archive")
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                pool.submit(_build, location, rows).result()
                moved, seconds, peak = pool.submit(_measure, location, batch).result()
            ((left,),) = Archive.open(location).catalog.select("count(*)", "true")
            if left != rows:
                raise SystemExit(f"{rows:,} rows became {left:,}")
        figures = f"{seconds:.1f} | {seconds / rows * 1e6:.1f} | {peak / 1e6:.0f}"
        print(f"| {rows:,} | {moved:,} | {figures} |", flush=True)
