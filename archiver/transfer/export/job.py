"""Runs an export: plan, budget, restore, write. Run again, it carries on where it stopped."""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from archiver.archive import ledger
from archiver.archive.core import Archive
from archiver.archive.feed import keep_cursors
from archiver.archive.layout import RAW
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.config.storage import StorageSettings
from archiver.display import plural
from archiver.errors import ColdError, MissingError, UsageError
from archiver.files import naming, sync_folder
from archiver.store.survey import stat_each
from archiver.transfer.dataset.filters import NO_FILTERS, Filters
from archiver.transfer.export.drafts import clear_drafts, draft_folder
from archiver.transfer.export.formats import FORMATS, ExportFormat, format_of
from archiver.transfer.export.guard import Spent, approve, reading_claim
from archiver.transfer.export.manifest import earlier_shards, write_manifest
from archiver.transfer.export.output import Output
from archiver.transfer.export.plan import ExportPlan, price
from archiver.transfer.export.restore import request_restores
from archiver.transfer.export.selection import Selection

# Between the plan and the reading, `rearrange` may delete an object, a lifecycle freeze one, or a
# block hide a capture.
_REPLANS = 3


def check_output(path: Path, shard_size: int | None) -> ExportFormat:
    """A path that cannot be written must be found out before a restore is paid for."""
    found = format_of(path, shard_size)
    if shard_size is not None:
        earlier_shards(path, found.suffix)
    if path.is_dir():
        raise UsageError(f"The output {path} is a folder")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}") from None
    return found


def _write(
    reader: ArchiveReader, selection: Selection, plan: ExportPlan, target: Output
) -> tuple[Path, ...]:
    """Gives the files. None takes its place until all are whole."""
    path, is_sharded = target.path, target.shard_size is not None
    with naming(path), draft_folder(path.parent) as folder:
        output = Output(folder / path.name, target.suffix, target.shard_size)
        FORMATS[target.suffix].load()(reader, selection, output)
        drafts = [shard.path for shard in output.shards]
        if is_sharded:
            drafts.append(write_manifest(reader.archive.id, plan, output))
        for draft in drafts:
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        files = tuple(path.with_name(draft.name) for draft in drafts)
        if is_sharded:  # a reader of `pages-*` would take an earlier export's surplus for ours
            for surplus in {*earlier_shards(path, target.suffix)} - {*files}:
                surplus.unlink(missing_ok=True)
        for draft, final in zip(drafts, files, strict=True):
            draft.replace(final)
    sync_folder(path.parent)
    return files


def mark_read(archive: Archive, plan: ExportPlan) -> None:
    """Tells the ledger that the plan's download has been used."""
    if plan.reading.total:
        ledger.mark_spent(archive.store, [reading_claim(plan)])


def wait_for_restores(archive: Archive, plan: ExportPlan, seconds: float) -> None:
    """Looks every so many seconds, until none of the plan's restores is under way."""
    keys = [*plan.pending, *(restore.key for restore in plan.restores)]
    while keys:
        time.sleep(seconds)
        keys = [key for key, i in stat_each(archive.store, keys).items() if i.restore == "pending"]


def _lifetime(plan: ExportPlan, settings: StorageSettings) -> str:
    keys = [*plan.pending, *(restore.key for restore in plan.restores)]
    if settings.cold_days < plan.days and any(key.startswith(RAW) for key in keys):
        return (
            "`tick` regroups restored segments into packs, which freeze after "
            f"{plural(settings.cold_days, 'day')}: export before then."
        )
    return f"Restored copies last {plural(plan.days, 'day')}."


def _check_selection(selection: Selection, partial: bool) -> None:
    if selection.lost and not partial:
        needed = "records that `verify --repair` found damaged"
        if selection.missing:
            needed = f"{min(selection.missing)}, which is missing"
        raise MissingError(
            f"The export needs {needed}: `archiver verify` "
            f"counts the loss, and --partial goes without {plural(selection.lost, 'capture')}"
        )
    dataset = selection.dataset
    if not len(selection) and not dataset.not_pages and not dataset.filters.since:
        hidden = " that is not hidden by a block" if selection.hidden else ""
        raise MissingError(f"No capture{hidden} matches, so nothing was written")


def export(
    archive: Archive,
    settings: StorageSettings,
    query: Query,
    path: Path,
    *,
    filters: Filters = NO_FILTERS,
    shard_size: int | None = None,
    wait: bool = False,
    partial: bool = False,
    planned: Callable[[ExportPlan], None] = lambda plan: None,
) -> ExportPlan:
    """Raises BudgetError over a limit, and ColdError while restores are under way."""
    form, spent, replans = check_output(path, shard_size), Spent(), _REPLANS
    form.load()
    clear_drafts(path.parent)

    def may_read(pages: Selection) -> bool:
        """What is read for a filter's sake passes the guard too, before the export's own plan."""
        nonlocal spent
        plan = price(archive, settings, pages)
        spent = approve(archive.store, settings, plan, spent).spent
        mark_read(archive, plan)
        return True

    while True:
        reader = ArchiveReader(archive)
        with form.select(reader, query, filters, may_read) as selection:
            if selection.lost and replans:
                replans = 0  # look once more: they may only have moved
                continue
            _check_selection(selection, partial)
            plan = price(archive, settings, selection)
            planned(plan)
            approved = approve(archive.store, settings, plan, spent)
            spent = approved.spent
            request_restores(archive.store, approved)
            cold = len(plan.restores) + len(plan.pending)
            if not cold:
                mark_read(archive, plan)
                try:
                    files = _write(reader, selection, plan, Output(path, form.suffix, shard_size))
                except (MissingError, ColdError):
                    if not replans:
                        raise
                    replans -= 1
                    continue
                if filters.since:
                    keep_cursors(archive)
                return replace(plan, files=files, cold=selection.cold)
        if not wait:
            raise ColdError(
                f"Waiting for the restore of {plural(cold, 'object')}, which takes up to "
                f"{plan.hours:g} hours: run the same command again, or add --wait. "
                + _lifetime(plan, settings)
            )
        wait_for_restores(archive, plan, settings.restore_poll)
