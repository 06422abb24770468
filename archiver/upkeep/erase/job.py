"""Orders erasures, and carries them out as far as they can go."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from archiver.archive import ledger
from archiver.archive.blocks import lift_erasure
from archiver.archive.core import Archive
from archiver.archive.crawls import unfinished_crawls
from archiver.archive.erasures import (
    NO_PROGRESS,
    Erasure,
    list_erasures,
    open_erasure,
    pending_erasures,
    update_erasure,
)
from archiver.archive.tombstones import add_tombstones, read_tombstones
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog import erasing
from archiver.config.settings import Settings
from archiver.display import plural
from archiver.errors import ArchiverError, ColdError, sentence
from archiver.files import make_folders
from archiver.frontier.intervals import history_for
from archiver.recording.erased import forget_erased
from archiver.recording.recovery import recover
from archiver.state.base import State
from archiver.state.locate import open_state
from archiver.store.base import BusyError
from archiver.times import from_micros, iso, now
from archiver.transfer.export.guard import approve, reading_claim
from archiver.transfer.export.restore import request_restores
from archiver.transfer.importing.job import settle_imports
from archiver.transfer.merging.bookmarks import merged_unfinished_crawls
from archiver.upkeep.erase import traces
from archiver.upkeep.erase.admin_traces import remove_admin_traces
from archiver.upkeep.erase.plan import ErasurePlan, plan_erasure
from archiver.upkeep.erase.rewriting import Rewriter, successor_key
from archiver.upkeep.erase.selection import selected, tombstones_for
from archiver.upkeep.rearrange.job import lock_and_recover
from archiver.upkeep.rearrange.journal import RearrangeJournal
from archiver.upkeep.rearrange.retire import delete_due, settle

Progress = Callable[[str], None]

OUT_OF_REACH = (
    "earlier versions of objects in a bucket with versioning or Object Lock",
    "the crawl state and the lookup and search indexes of other machines, and Redis's own files",
    "exports, backups and logs that you keep elsewhere, and a disk's freed blocks",
    "other captures that quote or link to these, and the seeds and blocks that you typed",
)


class CrawlsUnderWayError(ArchiverError):
    """Crawls that began before the erasure may yet store revisits of what it removes."""

    exit_code = ColdError.exit_code


_PASSING = (ColdError, CrawlsUnderWayError, BusyError)


@dataclass(frozen=True)
class Outcome:
    erasure: Erasure  # as it is stored now
    error: ArchiverError | None = None  # why it is still pending

    @property
    def is_waiting(self) -> bool:
        """Whether it is pending for a cause that passes by itself."""
        return isinstance(self.error, _PASSING)

    def summary(self) -> str:
        """What became of it, in a sentence or two."""
        erasure = self.erasure
        if self.error:
            return (
                f"Erasure {erasure.id} is pending, and its captures are hidden. {erasure.waiting}"
            )
        return f"Erasure {erasure.id} is done: {plural(erasure.captures, 'capture')} erased."


def _silent(line: str) -> None:
    pass


class _Erase:
    """One try at one erasure. While it lives, no other job rewrites the tables or imports."""

    def __init__(
        self, archive: Archive, settings: Settings, stack: ExitStack, progress: Progress
    ) -> None:
        self._archive, self._store, self._settings = archive, archive.store, settings
        self._progress = progress
        self._began = now()
        self._locks = [stack.enter_context(self._store.lock(n)) for n in ("import", "extract")]
        self._locks.append(lock_and_recover(archive, settings, stack))
        self._state: State = stack.enter_context(open_state(settings, archive.id))
        self._folder = settings.work_folder.absolute() / f"erase-{archive.id[:8]}"
        shutil.rmtree(self._folder, ignore_errors=True)
        stack.callback(shutil.rmtree, self._folder, ignore_errors=True)

    def _confirm(self) -> None:
        for confirm in self._locks:
            confirm()

    def _crawls_under_way(self) -> set[str]:
        in_state = (info.key for info in self._state.crawls().values() if not info.over)
        recorded = {*unfinished_crawls(self._store)} - merged_unfinished_crawls(self._archive)
        return {*in_state, *recorded}

    def run(self, erasure: Erasure) -> None:
        """Raises an ArchiverError that says why, if the erasure has to stay pending."""
        archive, settings, state = self._archive, self._settings, self._state
        earlier = self._crawls_under_way()  # first, since they commit until they end
        recover(settings.work_folder, archive, state, history_for(state, settings))
        settle_imports(archive)
        erasure = order(archive, erasure)
        self._await_crawls(erasure, earlier)

        plan = plan_erasure(archive, settings, erasure)
        if plan.problems:
            raise ArchiverError(". ".join(plan.problems[:3]))
        self._restore(plan)
        add_tombstones(self._store, erasure.id, plan.tombstones)
        update_erasure(self._store, erasure.id, captures=max(erasure.captures, len(plan.captures)))
        new_rows, new_keys = self._rewrite(plan)

        self._progress("Removing texts, links and log entries")
        traces.remove_texts(archive, plan, self._confirm)
        if not erasure.retention:
            writing_since = erasure.order_time if self._crawls_under_way() else self._began
            traces.remove_log_entries(archive, plan, self._confirm, writing_since)
            remove_admin_traces(settings, plan)
        traces.remove_history(archive, plan, state)
        old_keys = [*plan.rewritten, *plan.deleted]
        erasing.replace_rows(
            archive.catalog, "object", [*old_keys, *new_keys], new_rows, self._confirm
        )
        self._delete(old_keys)
        traces.remove_old_catalogs(archive, plan, self._confirm)
        traces.remove_leftovers(archive, settings, state, self._began)
        if plan.price.reading.total:
            ledger.mark_spent(self._store, [reading_claim(plan.price)])
        self._confirm()
        lift_erasure(self._store, erasure.id)
        update_erasure(self._store, erasure.id, finished=iso(now()), pattern=None, **NO_PROGRESS)

    def _await_crawls(self, erasure: Erasure, earlier: set[str]) -> None:
        """A crawl that begins once the tombstones are there refers to none of their records."""
        forget_erased(self._store, self._state)
        count = len(read_tombstones(self._store, [erasure.id]).erased)
        awaited = earlier.intersection(erasure.crawls)
        if count != erasure.tombstones:
            awaited = earlier | self._crawls_under_way()
            update_erasure(self._store, erasure.id, crawls=sorted(awaited), tombstones=count)
        if awaited:
            raise CrawlsUnderWayError(
                f"It waits for the end of {', '.join(sorted(awaited))}, whose pages may refer to "
                "those captures. `archiver stop --collection NAME` ends a crawl now, and "
                "`archiver erase --resume --skip-lost-crawls` passes over one whose state is gone"
            )

    def _restore(self, plan: ErasurePlan) -> None:
        price = plan.price
        request_restores(self._store, approve(self._store, self._settings, price))
        if keys := [*price.pending, *(restore.key for restore in price.restores)]:
            update_erasure(self._store, plan.erasure.id, restoring=keys)
            raise ColdError(
                f"It waits for the restore of {plural(len(keys), 'object')}, which takes up to "
                f"{price.hours:g} hours"
            )

    def _rewrite(self, plan: ErasurePlan) -> tuple[dict[str, list[Any]], list[str]]:
        """Stores the new objects, of which the catalog knows nothing yet. Gives their rows."""
        catalog, new_keys = self._archive.catalog, [*map(successor_key, plan.rewritten)]
        # With this, whichever job comes next after a kill deletes the old objects or the new.
        journal = RearrangeJournal.load(self._store)
        journal.sources, journal.outputs = plan.rewritten if new_keys else [], new_keys
        self._confirm()
        journal.save(self._store)
        make_folders(self._folder)
        rewriter = Rewriter(self._archive, self._settings, plan.changes, self._folder)
        ids, batches = {row.record_id for row in plan.rows}, defaultdict(list)
        for number, (key, new_key) in enumerate(zip(plan.rewritten, new_keys, strict=True), 1):
            self._progress(f"Rewriting object {number:,} of {len(new_keys):,}")
            rows = [
                r for r in erasing.rows_with(catalog, "object", [key]) if r.record_id not in ids
            ]
            days = defaultdict(list)
            for row in rewriter.rewrite(key, new_key, rows):
                days[row.day].append(row)
            for day, of_day in days.items():
                batches[day].append(catalog.batch(of_day))
        return batches, new_keys

    def _delete(self, keys: list[str]) -> None:
        """With no grace period, but only if each other record in them is whole elsewhere."""
        journal = RearrangeJournal.load(self._store)
        self._confirm()
        settle(self._archive, journal)
        journal.retired |= dict.fromkeys(keys, iso(from_micros(0)))
        _, kept = delete_due(self._archive, journal, self._settings.grace, self._confirm)
        for key in keys:
            if key in kept or self._store.stat(key):
                why = kept.get(key, "it is still in use")
                raise ArchiverError(f"{key} must stay for now: {why}. Run `archiver reindex`")


def order(archive: Archive, erasure: Erasure, also: Sequence[Capture] = ()) -> Erasure:
    """Stores an erasure, and hides its captures. `also` are rows that no pattern names.

    From here on there is no way back. Doing it again adds what crawls have committed since.
    """
    if twin := _pending_twin(archive, erasure):
        erasure = update_erasure(
            archive.store, twin.id, ordered=erasure.ordered, reason=erasure.reason or twin.reason
        )
    rows = [*also, *selected(archive, erasure)]
    known = read_tombstones(archive.store, [erasure.id])
    open_erasure(archive, erasure, tombstones_for(rows))
    stored = _stored(archive, erasure)
    if more := sum(row.type in CAPTURE_TYPES and not known.covers(row) for row in rows):
        return update_erasure(archive.store, erasure.id, captures=stored.captures + more)
    return stored


def _pending_twin(archive: Archive, erasure: Erasure) -> Erasure | None:
    """The same order as it was given before, so that running a command again carries on."""
    terms = attrgetter("pattern", "start", "end", "collections", "copies")
    pending = pending_erasures(archive.store) if erasure.pattern else []
    if any(other.id == erasure.id for other in pending):
        return None
    return next((other for other in pending if terms(other) == terms(erasure)), None)


def _stored(archive: Archive, erasure: Erasure) -> Erasure:
    return next(entry for entry in list_erasures(archive.store) if entry.id == erasure.id)


def erase(
    archive: Archive, settings: Settings, erasure: Erasure, progress: Progress = _silent
) -> Outcome:
    """Orders an erasure, or takes up a pending one, and goes on as far as it can.

    It spends money only within the settings' limits.
    """
    erasure = order(archive, erasure)
    try:
        with ExitStack() as stack:
            _Erase(archive, settings, stack, progress).run(erasure)
    except (ArchiverError, OSError) as error:
        waiting = sentence(error).rstrip(".") + "."
        cause = error if isinstance(error, ArchiverError) else ArchiverError(waiting)
        failed = None if isinstance(cause, _PASSING) else iso(now())
        stored = update_erasure(archive.store, erasure.id, waiting=waiting, failed=failed)
        return Outcome(stored, cause)
    return Outcome(_stored(archive, erasure))


def give_up_on_lost_crawls(archive: Archive, settings: Settings) -> None:
    """Has pending erasures wait no longer for crawls that this crawl state does not know.

    Such a crawl has lost its state, or runs with another. Only a person can tell which.
    """
    with open_state(settings, archive.id) as state:
        known = {info.key for info in state.crawls().values() if not info.over}
    for erasure in pending_erasures(archive.store):
        update_erasure(archive.store, erasure.id, crawls=sorted(known.intersection(erasure.crawls)))


def finish_erasures(
    archive: Archive, settings: Settings, progress: Progress = _silent
) -> list[Outcome]:
    """Carries on with each pending erasure, the oldest first."""
    pending = pending_erasures(archive.store)
    return [erase(archive, settings, erasure, progress) for erasure in pending]
