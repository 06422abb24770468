"""One round: from a batch of segments to a catalog that points at their packs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.layout import STAGING
from archiver.catalog.captures import Catalog
from archiver.catalog.swap import replace_days, rows_of_day
from archiver.catalog.table import literal, one_of
from archiver.config.storage import StorageSettings
from archiver.errors import ArchiverError
from archiver.upkeep.rearrange.layout import Layout, Waiting, lay_out
from archiver.upkeep.rearrange.packing import Bucket, Packed, pack_bucket
from archiver.upkeep.rearrange.scatter import scatter
from archiver.upkeep.rearrange.scratch import Block, Scratch
from archiver.upkeep.rearrange.sources import (
    Source,
    batches,
    find_sources,
    rows_in,
    under,
    weight_sql,
)
from archiver.warc.segment import new_object_id

_TASK = 256 << 20  # the weight of a task, which bounds its memory
_ROWS = 50_000
_LEAST_TASKS = 8  # so that a small round can use several processes too


class Round:
    """Making one only reads. Then come `shuffle` and `swap`."""

    def __init__(
        self,
        archive: Archive,
        settings: StorageSettings,
        new: list[Source],
        avoid: list[str],
        flush: bool,
    ) -> None:
        self._catalog = archive.catalog
        self._settings = settings
        staging = f"({under(STAGING)} AND NOT {one_of('object', avoid)})"
        self.layout = lay_out(self._waiting(rows_in(new), staging), settings, flush=flush)
        # Of a staging file, only the rows of some domains may move.
        leaving = one_of("domain", self.layout.promoted)
        if self.layout.flushed_to is not None:
            leaving += f' OR "domain" <= {literal(self.layout.flushed_to)}'
        self._moving = f"(NOT {under(STAGING)} OR {leaving})"
        self.sources = new + find_sources(archive, settings, f"{staging} AND ({leaving})")
        self._cut(self.layout)
        run, outputs = new_object_id(), enumerate(self.layout.outputs)
        self.keys = [output.key(run, number, settings.dense) for number, output in outputs]
        self.failed: dict[str, str] = {}
        self.packed: list[Packed] = []

    def _waiting(self, new: str, staging: str) -> Iterator[Waiting]:
        sums = (
            f"sum(CASE WHEN {sign}{under(STAGING)} THEN {figure} ELSE 0 END)"
            for sign in ("NOT ", "")
            for figure in ("span_length", weight_sql(self._settings))
        )
        columns = ", ".join(f"{total} AS total{number}" for number, total in enumerate(sums))
        sql = f'SELECT "domain", {columns} FROM t WHERE {new} OR {staging} GROUP BY 1 ORDER BY 1'
        return (Waiting(*values) for values in self._catalog.query(sql))

    def _where(self, sources: list[Source]) -> str:
        return f"({rows_in(sources)} AND {self._moving})"

    def _cut(self, layout: Layout) -> None:
        if large := [domain for domain, numbers in layout.own.items() if len(numbers) > 1]:
            columns = f'"domain", surt, arrow_cast("time", \'Int64\'), {weight_sql(self._settings)}'
            where = f"{self._where(self.sources)} AND {one_of('domain', large)}"
            layout.cut(self._catalog.select(columns, where))

    def _tasks(self, weight: int) -> Iterator[list[str]]:
        """The SQL of each task's passes. Only a source of very many rows needs more than one."""
        for some in batches((s for s in self.sources if s.rows <= _ROWS), weight, _ROWS):
            yield [self._where(some)]
        for source in self.sources:
            if (passes := math.ceil(source.rows / _ROWS)) > 1:
                where = f"{self._where([source])} AND span_offset % {passes}"
                yield [f"{where} = {number}" for number in range(passes)]

    def shuffle(self, pool: Executor, scratch: Scratch) -> None:
        weight = min(_TASK, sum(source.weight for source in self.sources) // _LEAST_TASKS)
        bucket_of, bucket, held = [], 0, 0
        for output in self.layout.outputs:
            if held and held + output.weight > weight:
                bucket, held = bucket + 1, 0
            bucket_of.append(bucket)
            held += output.weight
        blocks: dict[int, list[tuple[Block, Block]]] = defaultdict(list)
        for done in pool.map(
            partial(scatter, scratch, self.layout, bucket_of), [*self._tasks(weight)]
        ):
            self.failed |= done.failed
            for bucket, pair in done.blocks:
                blocks[bucket].append(pair)
        keys: dict[int, dict[int, str]] = defaultdict(dict)
        for number, key in enumerate(self.keys):
            keys[bucket_of[number]][number] = key
        dense = self._settings.dense_frame, self._settings.dense_level
        buckets = [Bucket(keys[number], blocks[number], *dense) for number in sorted(blocks)]
        self.packed = [*pool.map(partial(pack_bucket, scratch), buckets)]

    @property
    def counts(self) -> Counter[str]:
        """The rows that moved, by day."""
        counts: Counter[str] = Counter()
        for packed in self.packed:
            counts.update({day: count for day, (_, count) in packed.days.items()})
        return counts

    def swap(self, scratch: Scratch, confirm: Callable[[], None]) -> None:
        counts = self.counts
        moved = self._where([source for source in self.sources if source.key not in self.failed])
        # With the new rows counted as replaced too, a commit whose reply was lost can be redone.
        replaced = f"({moved} OR {one_of('object', self.keys)})"
        checked = None

        def rewrite(old: Catalog, day: str) -> Iterator[Any]:
            nonlocal checked
            if old is not checked:
                sql = f'SELECT "day", count(*) FROM t WHERE {replaced} GROUP BY "day"'
                if sorted(old.query(sql)) != sorted(counts.items()):
                    raise ArchiverError(
                        "The catalog changed under rearrange, which left it as it is: run it again"
                    )
                checked = old
            yield from rows_of_day(old, day, f"NOT {replaced}")
            for packed in self.packed:
                if day in packed.days:
                    yield from scratch.rows(packed.days[day][0]).to_batches()

        replace_days(self._catalog, counts, rewrite, confirm)
