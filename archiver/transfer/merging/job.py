"""Runs a merge: erasures and blocks, then the records, then the log and the crawls' documents.

What hides comes before what it hides, and a bookmark moves only once all before it is stored. So a
merge can be killed anywhere, and the next one copies the rest.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path

from archiver.archive import ledger
from archiver.archive.core import Archive
from archiver.archive.crawls import read_crawl, unfinished_crawls
from archiver.archive.damage import damaged_records
from archiver.archive.erasures import copy_erasures, list_erasures
from archiver.archive.feed import CursorError, Increment, committed_after
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.captures import Query
from archiver.catalog.scratch.database import scratch_database
from archiver.catalog.scratch.export_list import ExportList
from archiver.config.load import Configuration
from archiver.config.settings import Settings
from archiver.errors import ColdError, DamageError, MissingError, UsageError
from archiver.files import naming
from archiver.store.base import ObjectInfo
from archiver.store.survey import survey
from archiver.times import now
from archiver.transfer.export.guard import Spent, approve
from archiver.transfer.export.job import mark_read, wait_for_restores
from archiver.transfer.export.plan import ExportPlan, price_spans
from archiver.transfer.export.restore import request_restores
from archiver.transfer.importing.history import HistoryFeeder
from archiver.transfer.importing.job import import_folder, import_lock, settle_imports
from archiver.transfer.merging.bookmarks import Bookmark, place_of, read_bookmark, save_bookmark
from archiver.transfer.merging.choice import Choice, Chooser, Erased
from archiver.transfer.merging.copying import MOST_ROWS, Copied, Copier
from archiver.transfer.merging.documents import copy_blocks, copy_crawls
from archiver.transfer.merging.log import copy_log

_REPLANS = 3  # since the source may be rearranged, or an object frozen, while it is read
_MOST_NAMED = 1000


@dataclass
class Merged(Copied):
    """What a merge did. The counts of what was not copied are of captures."""

    already_held: int = 0
    erased: int = 0
    repeating_erased: int = 0
    lost: int = 0  # rows of any type that the source cannot read
    losses: list[str] = field(default_factory=list)  # the first of the causes
    waiting: int = 0  # objects that are being restored
    hours: float = 0
    cost_usd: float = 0
    log_entries: int = 0
    crawls: int = 0
    clashes: list[str] = field(default_factory=list)
    blocks: int = 0
    erasures: int = 0

    @property
    def captures(self) -> int:
        """How many of the added rows are captures."""
        return sum(self.added[kind] for kind in CAPTURE_TYPES)


@dataclass
class _Work:
    """What is left to copy, and its price."""

    increment: Increment
    choice: Choice
    erased: Erased
    objects: dict[str, ObjectInfo]  # those that are missing are not among them
    plan: ExportPlan


def check_target(source: Archive, location: str) -> None:
    """Raises UsageError if the archive at this location, made or not, is part of the source."""
    theirs, ours = place_of(source.store.table("")[0]), place_of(location)
    if ours == theirs:
        raise UsageError(
            f"{source.store.location} cannot be merged into itself: name the archive that is to "
            "receive it with --archive"
        )
    if ours.startswith(f"{theirs}/"):
        raise UsageError(
            f"{location} lies inside {source.store.location}, and would be lost with it: "
            "name a place outside with --archive"
        )


def _new_in(source: Archive, cursor: str | None) -> Increment:
    try:
        return committed_after(source, cursor)
    except CursorError:  # as when the source was put back from a copy
        return committed_after(source, None)


@contextmanager
def _work(
    source: Archive, target: Archive | None, settings: Settings, full: bool
) -> Iterator[_Work]:
    made = now()
    cursor = read_bookmark(target, source).cursor if target and not full else None
    increment = _new_in(source, cursor)
    erased = Erased.in_either(*filter(None, (source, target)))
    with scratch_database() as db:
        chooser = Chooser(source, target, erased, mends=full)
        choice = chooser.choose(increment.all_rows(), ExportList(db))
        keys = choice.rows.objects()
        objects = survey(source.store, keys, lambda: ledger.claimed(source.store, ""))
        spans = (span for span in choice.rows.spans() if span[0] in objects)
        # The ledger knows a download that waits for its restores by this query.
        name = Query(url=f"merge into {settings.archive}")
        plan = price_spans(source, settings, name, made, objects, spans)
        yield _Work(increment, choice, erased, objects, replace(plan, captures=choice.captures))


def plan_merge(
    source: Archive, target: Archive | None, settings: Settings, *, full: bool = False
) -> ExportPlan:
    """What a merge would read and cost. It writes nothing, and needs no target yet."""
    check_target(source, target.store.location if target else settings.archive)
    with _work(source, target, settings, full) as work:
        return work.plan


@dataclass
class _Merge:
    source: Archive
    target: Archive
    configuration: Configuration
    full: bool
    partial: bool
    note: Callable[[str], None]
    progress: Callable[[int, int], None]

    def __post_init__(self) -> None:
        self.settings = self.configuration.settings
        self.result = Merged()
        self._spent = Spent()
        self._has_moved = False  # whether an object was not where, or as, the plan had it
        self._is_first = True

    def run(self, confirm: Callable[[], None]) -> ExportPlan:
        """Copies all that can be read now, and gives the plan whose restores are awaited."""
        source, target = self.source, self.target
        settle_imports(target)
        finished = [erasure for erasure in list_erasures(source.store) if erasure.finished]
        self._copy_what_hides()
        for replans in range(_REPLANS, -1, -1):
            with _work(source, target, self.settings, self.full) as work:
                self._copy_records(work, confirm, may_replan=replans > 0)
            if not self._has_moved:
                break
        self.result.log_entries += copy_log(source, target, work.erased.by_order, confirm)
        bookmark = self._copy_crawls()
        # What a pending erasure has kept back may be rewritten and kept, unseen by the feed.
        is_erasing = list_erasures(source.store) != finished
        is_whole = self.partial or not self.result.lost
        if is_whole and not self.result.waiting and not is_erasing:
            bookmark = replace(bookmark, cursor=work.increment.cursor)
        save_bookmark(target, source, bookmark)
        return work.plan

    def _copy_what_hides(self) -> None:
        source, target = self.source, self.target
        target.raise_format()  # release 0.1.0 may fail on the source's documents
        self.result.erasures += copy_erasures(source.store, target)
        bookmark = read_bookmark(target, source)
        count, taken = copy_blocks(source.store, target.store, bookmark.blocks)
        self.result.blocks += count
        save_bookmark(target, source, replace(bookmark, blocks=taken))

    def _copy_crawls(self) -> Bookmark:
        bookmark = read_bookmark(self.target, self.source)
        # Noted first: once its record is here, such a crawl looks like one of the target's own.
        theirs = [
            crawl
            for crawl in unfinished_crawls(self.source.store)
            if crawl in bookmark.unfinished or not read_crawl(self.target.store, *crawl.split("/"))
        ]
        bookmark = replace(bookmark, unfinished=sorted(theirs))
        save_bookmark(self.target, self.source, bookmark)
        since = None if self.full else bookmark.documents
        copied = copy_crawls(self.source.store, self.source.id, self.target.store, since)
        self.result.crawls += copied.records
        self.result.clashes += copied.clashes
        return replace(bookmark, documents=copied.changed_last)

    def _copy_records(self, work: _Work, confirm: Callable[[], None], may_replan: bool) -> None:
        result, choice, plan = self.result, work.choice, work.plan
        if self._is_first:  # later plans also find what this merge has copied
            result.already_held = choice.already_held
        result.erased, result.repeating_erased = choice.erased, choice.repeating_erased
        result.lost, result.losses = 0, []
        result.waiting, result.hours = len(plan.restores) + len(plan.pending), plan.hours
        self._has_moved = self._is_first = False
        approved = approve(self.source.store, self.settings, plan, self._spent)
        self._spent = approved.spent
        result.cost_usd = approved.spent.usd
        request_restores(self.source.store, approved)
        with (
            self._empty_folder() as folder,
            closing(HistoryFeeder(self.target, self.configuration, self.note)) as history,
        ):
            about = self.source, self.target, self.settings, folder, choice, work.erased
            with closing(Copier(*about, result, confirm, history.add, self._damaged)) as copier:
                self._copy_objects(work, copier, may_replan)
                copier.commit()
        if not result.waiting and not self._has_moved:
            mark_read(self.source, plan)

    @contextmanager
    def _empty_folder(self) -> Iterator[Path]:
        folder = import_folder(self.target, self.settings)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            with naming(folder):
                yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _copy_objects(self, work: _Work, copier: Copier, may_replan: bool) -> None:
        damaged = damaged_records(self.source.store)
        for done, (key, rows) in enumerate(groupby(work.choice.rows, attrgetter("object"))):
            self.progress(done, len(work.objects))
            info = work.objects.get(key)
            if info and not info.readable:
                continue
            while some := [*islice(rows, MOST_ROWS)]:
                sound = [row for row in some if row.record_id not in damaged]
                self._lose(len(some) - len(sound), f"`verify --repair` found damage in {key}")
                try:
                    if info is None:
                        raise MissingError(f"{key} is missing")
                    copier.copy(sound)
                except (MissingError, ColdError) as error:
                    if info is None and not (may_replan and self._was_moved(key)):
                        self._lose(len(sound), str(error))
                    elif may_replan:
                        self._has_moved = True
                    else:
                        raise

    def _was_moved(self, key: str) -> bool:
        return not self.source.catalog.points_at(key)

    def _damaged(self, row: Capture, error: DamageError) -> None:
        self._lose(1, str(error))

    def _lose(self, count: int, cause: str) -> None:
        self.result.lost += count
        losses = self.result.losses
        if count and len(losses) < _MOST_NAMED and cause not in losses:
            losses.append(cause)


def merge(
    source: Archive,
    target: Archive,
    configuration: Configuration,
    *,
    full: bool = False,
    partial: bool = False,
    wait: bool = False,
    note: Callable[[str], None] = lambda text: None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Merged:
    """Raises BudgetError over a limit. The result says what is lost, and what waits for a restore.

    `full` compares everything, and also replaces what the target has lost. Without `partial`, what
    the source has lost is sought again by each later merge.
    """
    check_target(source, target.store.location)
    job = _Merge(source, target, configuration, full, partial, note, progress)
    while True:
        with import_lock(target, note) as confirm:
            plan = job.run(confirm)
        if not (wait and job.result.waiting):
            return job.result
        note(f"Waiting for restores, which take up to {plan.hours:g} hours.")
        wait_for_restores(source, plan, job.settings.restore_poll)
