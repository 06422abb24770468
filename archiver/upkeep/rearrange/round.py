"""One round: from a batch of segments to a catalog that points at their packs."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Executor
from functools import partial

from archiver.archive.core import Archive
from archiver.archive.layout import STAGING
from archiver.catalog import regrouping
from archiver.catalog.regrouping import Rows, Source, in_objects, in_sources, of_domains, under
from archiver.config.storage import StorageSettings
from archiver.upkeep.rearrange.layout import DomainSize, Span, lay_out
from archiver.upkeep.rearrange.merging import Merge
from archiver.upkeep.rearrange.packing import Bucket, Packed, pack_bucket
from archiver.upkeep.rearrange.scatter import scatter
from archiver.upkeep.rearrange.scratch import Scratch, ScratchRange
from archiver.upkeep.rearrange.sources import batches, find_sources, least_weight
from archiver.upkeep.rearrange.swap import Moved, NewRows, swap_rows
from archiver.warc.ids import new_object_id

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
        merge: Merge | None = None,
        *,
        is_early: bool = False,
        growing: Container[str] = (),
        span: Span | None = None,
    ) -> None:
        """While more segments are to come, it `is_early`, and takes nothing out of staging.

        A round with a `span` has no new segments, and looks only at those domains.
        """
        self._catalog = archive.catalog
        self._settings = settings
        self._least_weight = least_weight(settings)
        staging = under(STAGING) & ~in_objects(avoid)
        self._span, self.merges = span, merge is not None
        if span:
            staging &= regrouping.of_domains_between(*span)
        if merge:
            staging &= merge.rows
        elif is_early or (settings.dense and not flush):
            staging = in_objects([])  # nothing is due, so it need not be weighed
        waiting = self._waiting(in_sources(new) | staging)
        self.layout = lay_out(waiting, settings, flush=flush, merge=self.merges, growing=growing)
        # Of a staging file, only the rows of some domains may move.
        leaving = of_domains(self.layout.promoted)
        if self.layout.flushed_to is not None:
            first = span[0] if span else ""
            leaving |= regrouping.of_domains_between(first, self.layout.flushed_to)
        self._cut(in_sources(new) | (staging & leaving))
        if self.layout.stops_at:
            leaving &= ~regrouping.after_surt(*self.layout.stops_at)
        self._moving = ~under(STAGING) | leaving if new else leaving
        self.sources = new + find_sources(archive, settings, staging & leaving)
        run, since = new_object_id(), merge.since if merge else None
        self.keys = [output.key(run, n, since) for n, output in enumerate(self.layout.outputs)]
        self.failed: dict[str, str] = {}
        self.packed: list[Packed] = []

    def _waiting(self, rows: Rows) -> Iterator[DomainSize]:
        sizes = regrouping.domain_sizes(self._catalog, rows, under(STAGING), self._least_weight)
        return (DomainSize(*values) for values in sizes)

    def _moving_from(self, sources: list[Source]) -> Rows:
        return in_sources(sources) & self._moving

    def _cut(self, rows: Rows) -> None:
        if large := [domain for domain, parts in self.layout.parts.items() if parts > 1]:
            rows &= of_domains(large)
            self.layout.cut(regrouping.sort_keys(self._catalog, rows, self._least_weight))

    def _tasks(self, weight: int) -> Iterator[list[Rows]]:
        """The rows of each task's passes. Only a source of very many rows needs more than one."""
        for some in batches((s for s in self.sources if s.rows <= _ROWS), weight, _ROWS):
            yield [self._moving_from(some)]
        for source in self.sources:
            if (passes := math.ceil(source.rows / _ROWS)) > 1:
                rows = self._moving_from([source])
                yield [rows & regrouping.share(number, passes) for number in range(passes)]

    def _buckets(self) -> tuple[int, list[int]]:
        """The weight of a task, and for each output the number of the task that packs it."""
        weight = min(_TASK, sum(source.weight for source in self.sources) // _LEAST_TASKS)
        bucket_of, bucket, held, passing = [], 0, 0, False
        for output in self.layout.outputs:
            if held and (held + output.weight > weight or output.is_passing != passing):
                bucket, held = bucket + 1, 0
            passing = output.is_passing
            bucket_of.append(bucket)
            held += output.weight
        return weight, bucket_of

    def shuffle(self, pool: Executor, scratch: Scratch) -> None:
        """Writes the new objects and their sidecars. The catalog does not know them yet."""
        weight, bucket_of = self._buckets()
        blocks: dict[int, list[tuple[ScratchRange, ScratchRange]]] = defaultdict(list)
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
    def records(self) -> int:
        """How many rows moved."""
        return sum(part.rows for packed in self.packed for part in packed.rows)

    @property
    def sizes(self) -> dict[str, int]:
        """Those of the objects that were stored."""
        return {key: size for packed in self.packed for key, size in packed.sizes.items()}

    def swap(self, pool: Executor, scratch: Scratch, confirm: Callable[[], None]) -> None:
        """Points the catalog at the new objects, in one commit."""
        read = [source for source in self.sources if source.key not in self.failed]
        passing = {
            k for k, out in zip(self.keys, self.layout.outputs, strict=True) if out.is_passing
        }
        new: dict[bool, list[NewRows]] = {False: [], True: []}
        for packed in self.packed:
            new[packed.sizes.keys() <= passing] += packed.rows
        moved = Moved(self._moving_from(read), sorted(source.key for source in read), self._span)
        swap_rows(self._catalog, moved, new[False], new[True], pool, scratch, confirm)
