"""Removes what was derived from erased captures: texts, links, log entries, history and indexes."""

import re
import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

from archiver.archive.blocks import host_of_pattern
from archiver.archive.core import Archive
from archiver.archive.damage import damaged_records, mark_sound
from archiver.archive.layout import PACKS
from archiver.archive.lookup import delete_indexes
from archiver.archive.tombstones import Tombstones, add_tombstones, log_mark, mark
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog import erasing
from archiver.catalog.crawl_log import LogEntry
from archiver.catalog.erasing import Confirm
from archiver.catalog.sidecar import PREFIX as INDEX
from archiver.catalog.text import canonical_url, payload_key
from archiver.config.settings import Settings
from archiver.frontier.lane import note_of_only
from archiver.search.fulltext.searcher import Searcher
from archiver.state.base import State
from archiver.state.history import History
from archiver.store.folder import FolderStore
from archiver.transfer.importing.job import import_folder
from archiver.upkeep.erase.plan import ErasurePlan
from archiver.upkeep.erase.selection import names_url
from archiver.upkeep.reindex.broken import PREFIX as BROKEN
from archiver.web.urls import host_of, normalize

_URL = re.compile(r"[a-z]+://\S+")


def _text_keys(row: Capture) -> set[str]:
    return {payload_key(row), row.rendered_digest or payload_key(row)}


def _text_owners(archive: Archive, plan: ErasurePlan, keys: set[str]) -> dict[str, Capture]:
    """For each of these texts that a capture which stays has too, the oldest such capture."""
    ids, owners = {row.record_id for row in plan.rows}, dict[str, Capture]()
    found = chain(
        erasing.rows_with(archive.catalog, "digest", keys),
        erasing.rows_with(archive.catalog, "rendered_digest", keys),
        (
            replace(c.row, digest=c.payload_from.digest)
            for c in plan.changes.values()
            if c.payload_from
        ),
    )
    for row in found:
        if row.type in CAPTURE_TYPES and row.record_id not in ids:
            for key in _text_keys(row) & keys:
                if key not in owners or row.time < owners[key].time:
                    owners[key] = row
    return owners


def _relabelled(values: dict[str, Any], owner: Capture) -> dict[str, Any]:
    """A row of the text or links table, as if it had been read from this other capture."""
    new = values | {name: getattr(owner, name) for name in ("url", "domain", "time", "day")}
    if "canonical" in values:
        new["canonical"] = canonical_url(values["canonical_href"], owner.url)
    if values.get("target") == values["url"]:  # a link within the page
        new["target"] = owner.url
    return new


def remove_texts(archive: Archive, plan: ErasurePlan, confirm: Confirm) -> None:
    """The caller holds the lock of `extract`. A text that other captures have too is theirs now."""
    keys = {key for row in plan.rows for key in _text_keys(row)}
    owners, erased = _text_owners(archive, plan, keys), {(row.url, row.time) for row in plan.rows}
    for table in (archive.text, archive.links):
        found = erasing.labels(table, keys)
        going = {key for key, url, time in found if key not in owners or (url, time) in erased}
        kept = erasing.stored_rows(table, going.intersection(owners))
        new = erasing.batches_by_day(table, (_relabelled(v, owners[v["digest"]]) for v in kept))
        erasing.replace_rows(table, "digest", going, new, confirm)
    ids = {row.record_id for row in plan.rows}
    erasing.replace_rows(archive.opt_outs, "record_id", ids, {}, confirm)
    for each in (archive.text, archive.links, archive.opt_outs):
        erasing.forget_past(each, confirm)


def _erased_parts(entry: LogEntry, left: LogEntry | None) -> list[str]:
    if left is None:
        return ["entry"]
    return [part for part in ("referrer", "detail") if getattr(entry, part) != getattr(left, part)]


def remove_log_entries(
    archive: Archive, plan: ErasurePlan, confirm: Confirm, writing_since: datetime | None
) -> None:
    """Those of erased URLs go, and those of links that only an erased page tells of."""
    erasure, pattern = plan.erasure, plan.erasure.pattern

    def is_erased(url: str | None) -> bool:
        return url is not None and (url in plan.urls or names_url(erasure, url))

    def edit(stored: LogEntry) -> LogEntry | None:
        entry = plan.tombstones.left_of(stored)
        if entry is None or not erasure.has_moment(entry.time, entry.collection):
            return entry
        if is_erased(entry.url) or (entry.outcome == "skipped" and is_erased(entry.referrer)):
            return None
        if is_erased(entry.referrer):  # a failure is a gap, which must stay known
            entry = replace(entry, referrer=None)
        named = _URL.findall(entry.detail or "")
        if any(is_erased(url) or is_erased(url.rstrip(".,:;)'\"")) for url in named):
            entry = replace(entry, detail=None)
        return entry

    def holds(batch: Any) -> bool:
        return any(edit(entry) != entry for entry in erasing.entries_in(batch))

    hosts = {host_of(normalize(url) or "") if url.isascii() else "" for url in plan.urls}
    if pattern:
        hosts.add(host_of_pattern(pattern))
    marks, days = set(), set()
    for entry in erasing.log_entries(archive.log, hosts, plan.tombstones.log_days):
        for part in _erased_parts(entry, edit(entry)):
            marks.add(log_mark(entry, part))
            days.add(entry.day)
    more = Tombstones(log=frozenset(marks), log_days=frozenset(days))
    add_tombstones(archive.store, plan.erasure.id, more)
    erasing.edit_log(archive.log, days, edit, confirm)
    erasing.forget_past(archive.log, confirm, holds, writing_since)


def remove_history(archive: Archive, plan: ErasurePlan, state: State) -> None:
    """A URL whose last capture goes is known by those that stay, if any do."""
    history, ids = History(state), {row.record_id for row in plan.rows}
    history.drop_entries(plan.tombstones.originals)
    if dropped := history.drop_pasts(plan.rows):
        rows = erasing.rows_with(archive.catalog, "url", (url for _, url in dropped))
        rows = (row for row in rows if row.type in CAPTURE_TYPES)
        kept = [r for r in rows if (r.collection, r.url) in dropped and r.record_id not in ids]
        history.remember(sorted(kept, key=lambda row: row.time), damaged_records(archive.store))
    running = {info.key for info in state.crawls().values() if not info.over}
    for domain in {row.domain for row in plan.rows}:  # a note names the last page that worked
        state.edit_gate_note(domain, partial(note_of_only, running))
    mark_sound(archive.store, ids)


def remove_old_catalogs(archive: Archive, plan: ErasurePlan, confirm: Confirm) -> None:
    """For when the catalog has no erased row left."""
    marks = plan.tombstones.erased | plan.tombstones.rewritten

    def holds(batch: Any) -> bool:
        columns = (batch[name].to_pylist() for name in ("record_id", "url", "time"))
        return any(mark(*values) in marks for values in zip(*columns, strict=True))

    erasing.forget_past(archive.catalog, confirm, holds)
    # The `reindex` that set these aside has taken from them all that could be read.
    archive.store.delete([info.key for info in archive.store.list(BROKEN)])


def remove_leftovers(archive: Archive, settings: Settings, state: State, began: datetime) -> None:
    """The indexes of this machine, and whatever killed processes left half written."""
    store = archive.store
    Searcher(archive, settings).discard()
    delete_indexes(archive, settings)
    shutil.rmtree(import_folder(archive, settings), ignore_errors=True)
    store.sweep("", began)
    if isinstance(store, FolderStore):  # a pack's folder is named for its domain
        for prefix in (PACKS, INDEX + PACKS):
            for folder in (store.root / prefix).glob("*/*/*/*"):
                with suppress(OSError):  # it is not empty
                    folder.rmdir()
    state.scrub()
