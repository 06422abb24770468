"""Runs `rearrange`: ends what a killed run left, regroups in rounds, and tidies up."""

import shutil
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.layout import RAW, STAGING
from archiver.catalog.compact import compact, vacuum
from archiver.catalog.regrouping import Source, domains_of_size, under
from archiver.catalog.sidecar import PREFIX as INDEX
from archiver.config.settings import Settings
from archiver.display import human_size, plural
from archiver.executors import executor
from archiver.times import iso, now
from archiver.upkeep.rearrange import scratch
from archiver.upkeep.rearrange.journal import RearrangeJournal
from archiver.upkeep.rearrange.merging import Merge, plan_merge
from archiver.upkeep.rearrange.retire import delete_due, settle
from archiver.upkeep.rearrange.round import Round
from archiver.upkeep.rearrange.sources import (
    batches,
    find_sources,
    longest_wait,
    staging_is_due,
    states,
)


@dataclass
class Rearranged:
    sources: int = 0
    records: int = 0  # exchanges, and other records that stand alone
    bytes_read: int = 0
    bytes_written: int = 0
    packs: int = 0
    staging_files: int = 0
    cold: int = 0  # segments that wait for an export to restore them
    deleted: int = 0
    in_grace: int = 0
    compacted_days: int = 0
    vacuumed_files: int = 0
    problems: list[str] = field(default_factory=list)

    def summary(self) -> str:
        """What was done, in a sentence or two."""
        moved = (
            f"Rearranged {plural(self.records, 'record')} ({human_size(self.bytes_read)}) from "
            f"{plural(self.sources, 'object')} into {plural(self.packs, 'pack')} and "
            f"{plural(self.staging_files, 'staging file')} ({human_size(self.bytes_written)})."
        )
        deleted = f"Deleted {plural(self.deleted, 'replaced object')}."
        done = [text for text, count in ((moved, self.records), (deleted, self.deleted)) if count]
        return " ".join(done) or "Nothing to rearrange."


class _Rearrange:
    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        stack: ExitStack,
        progress: Callable[[str], None],
    ) -> None:
        self.outcome = Rearranged()
        self._archive = archive
        self._store = archive.store
        self._settings = settings
        self._stack = stack
        self._progress = progress
        self._confirm = stack.enter_context(archive.store.lock("catalog"))
        self._journal = RearrangeJournal.load(archive.store)
        self._folder = settings.work_folder.absolute() / f"rearrange-{archive.id[:8]}"
        self._skipped: list[str] = []
        self._cold: set[str] = set()
        self._swapped_in: set[str] = set()  # what the latest round committed

    @cached_property
    def _pool(self) -> Executor:
        return self._stack.enter_context(executor(self._settings.processes, self._settings.dask))

    def _clear_scratch(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._store.sweep(scratch.PREFIX)
        self._store.delete([info.key for info in self._store.list(scratch.PREFIX)])

    @contextmanager
    def _scratch(self) -> Iterator[scratch.Scratch]:
        location, _ = self._store.table("")  # absolute, for workers that start elsewhere
        if not self._settings.dask:
            self._folder.mkdir(parents=True)
        try:
            folder = None if self._settings.dask else self._folder
            yield scratch.Scratch(location, self._archive.id, folder)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)  # also when the disk is full
        self._clear_scratch()

    def recover(self) -> None:
        self._clear_scratch()
        if self._journal.outputs:
            for day in {"/".join(key.split("/")[:4]) for key in self._journal.outputs}:
                self._store.sweep(f"{day}/")
                self._store.sweep(f"{INDEX}{day}/")
            self._store.sweep(f"{self._archive.catalog.name}/")
            self._store.sync_table(self._archive.catalog.name)
            settle(self._archive, self._journal)
            # Before new packs are written, so that no two claim to replace the same source.
            self._delete()

    def _delete(self) -> None:
        deleted, kept = delete_due(
            self._archive, self._journal, self._settings.grace, self._confirm
        )
        self.outcome.deleted += deleted
        for key, why in kept.items():
            if (problem := f"Kept {key}: {why}.") not in self.outcome.problems:
                self.outcome.problems.append(problem)

    def _skip(self, key: str, why: str) -> None:
        self._skipped.append(key)
        self.outcome.problems.append(f"Left {key} where it is: {why}.")

    def _plan(
        self, new: list[Source], flush: bool = False, merge: Merge | None = None, **options: Any
    ) -> Round:
        avoid = [*self._skipped, *self._cold]
        return Round(self._archive, self._settings, new, avoid, flush, merge, **options)

    def _round(self, plan: Round) -> None:
        if not plan.sources:
            return
        size = sum(source.size for source in plan.sources)
        self._progress(f"Rearranging {human_size(size)} from {plural(len(plan.sources), 'object')}")
        pool = self._pool
        if plan.merges:  # release 0.1.0 would copy dense frames as if they were gzip members
            self._archive.raise_format()
        self._journal.sources = sorted({*self._journal.sources, *(s.key for s in plan.sources)})
        self._journal.outputs = plan.keys
        self._confirm()
        self._journal.save(self._store)
        with self._scratch() as space:
            plan.shuffle(pool, space)
            plan.swap(pool, space, self._confirm)
        self._swapped_in = set(plan.sizes)
        self._count(plan)

    def _settle(self) -> None:
        self._confirm()
        settle(self._archive, self._journal, self._swapped_in)

    def _take_early(self, early: list[list[Source]], flush: bool) -> None:
        """Domains leave staging only when all their segments are in, so that none is split."""
        settings, growing = self._settings, set[str]()
        if early and not flush and not settings.dense:  # otherwise all of them leave, or none
            waiting = under(RAW) | under(STAGING)
            growing = domains_of_size(self._archive.catalog, waiting, settings.own_pack_size)
        for batch in early:
            self._round(self._plan(batch, is_early=True, growing=growing))
            self._settle()

    def _take_last(self, last: list[Source], flush: bool, merge: Merge | None) -> None:
        """With all that is due in staging, for which further rounds take some domains each."""
        self._round(plan := self._plan(last, flush, merge))
        self._settle()
        spans = deque(plan.layout.later)
        while spans:
            self._round(plan := self._plan([], flush, merge, span=spans.popleft()))
            spans.extendleft(reversed(plan.layout.later))
        self._settle()  # once, since it looks through all of staging

    def _count(self, plan: Round) -> None:
        for key, why in plan.failed.items():
            self._skip(key, why)
        moved = [source for source in plan.sources if source.key not in plan.failed]
        sizes = plan.sizes
        staged = sum(key.startswith(STAGING) for key in sizes)
        self.outcome.sources += len(moved)
        self.outcome.records += plan.records
        self.outcome.bytes_read += sum(source.size for source in moved)
        self.outcome.bytes_written += sum(sizes.values())
        self.outcome.packs += len(sizes) - staged
        self.outcome.staging_files += staged

    def regroup(self, flush: bool, only_restored: bool) -> None:
        started = iso(now())
        sources = find_sources(self._archive, self._settings, under(RAW) | under(STAGING))
        found, new, staged = states(self._archive, sources), [], []
        for source in sources:
            info = found.get(source.key)
            if info is None:
                self._skip(source.key, f"it is missing from {self._store.location}")
            elif not info.readable:
                self._cold.add(source.key)
            elif source.key.startswith(STAGING):
                staged.append(source)
            elif info.restore or not only_restored:
                new.append(source)
        # A damaged staging file stays, and its age must not flush the others at every run.
        stuck = {source.key for source in staged}.intersection(self._journal.skipped)
        waiting = {source.key for source in staged} - stuck
        flush = flush or not self._settings.staging_age or staging_is_due(waiting, self._settings)
        *early, last = [*batches(new, self._settings.rearrange_batch)] or [[]]
        self._take_early(early, flush)
        merge = None
        if self._settings.dense and not flush:
            # Somebody's rule may have moved staging to a class that bills for an early deletion.
            avoid = [source.key for source in staged if not found[source.key].is_hot]
            merge = plan_merge(self._archive, last, staged, avoid, longest_wait(waiting))
        self._take_last(last, flush, merge)
        self.outcome.cold = len(self._cold)
        self._journal.skipped = sorted(stuck.difference(self._journal.retired).union(self._skipped))
        if not only_restored:
            self._journal.last = started
        self._confirm()
        self._journal.save(self._store)

    def tidy(self) -> None:
        self._delete()
        self.outcome.in_grace = len(self._journal.retired)
        for table in (self._archive.catalog, self._archive.log):
            self.outcome.compacted_days += compact(table, self._confirm)
            self.outcome.vacuumed_files += vacuum(table, self._settings.grace)


def lock_and_recover(archive: Archive, settings: Settings, stack: ExitStack) -> Callable[[], None]:
    """For another job that replaces objects: takes the catalog lock, and ends a killed round."""
    job = _Rearrange(archive, settings, stack, lambda line: None)
    job.recover()
    return job._confirm


def rearrange(
    archive: Archive,
    settings: Settings,
    *,
    flush: bool = False,
    only_restored: bool = False,
    progress: Callable[[str], None] = lambda line: None,
) -> Rearranged:
    """With `flush`, nothing stays in staging. Raises BusyError if another run is under way."""
    with ExitStack() as stack:
        job = _Rearrange(archive, settings, stack, progress)
        job.recover()
        job.regroup(flush, only_restored)
        job.tidy()
        return job.outcome
