"""What `tick` does: it carries on with pending erasures, and applies retention when that is due."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from archiver.archive.core import Archive
from archiver.archive.erasures import Erasure, pending_erasures
from archiver.config.load import Configuration
from archiver.config.retention import Retention, describe_retention
from archiver.store.documents import read_document, update_document
from archiver.times import from_iso, iso, now

if TYPE_CHECKING:
    from archiver.upkeep.erase.job import Outcome

_MARK = "retention.json"
_RETRY = timedelta(hours=6)


def retention_erasure(collection: str, retention: Retention) -> Erasure:
    """The entry under which a collection's retention removes captures."""
    reason = f"Retention: {describe_retention(retention)}"
    return Erasure.new(reason=reason, collections=[collection], retention=True)


def _is_due(archive: Archive, collection: str, rules: str, every: float) -> bool:
    last = (read_document(archive.store, _MARK) or {}).get(collection)
    if last and last["rules"] == rules and (now() - from_iso(last["time"])).total_seconds() < every:
        return False
    pending = pending_erasures(archive.store)
    return not any(e.retention and e.collections == [collection] for e in pending)


def _apply(
    archive: Archive, configuration: Configuration, name: str, retention: Retention
) -> Iterator["Outcome"]:
    rules, settings = describe_retention(retention), configuration.settings_of(name)
    if not _is_due(archive, name, rules, settings.retention_every):
        return
    from archiver.upkeep.erase.job import erase, order  # pyarrow is slow to load
    from archiver.upkeep.erase.retention import MOST_CAPTURES, expired

    if rows := expired(archive, name, retention, now()):
        erasure = order(archive, retention_erasure(name, retention), rows)
        yield erase(archive, configuration.settings, erasure)
    if len(rows) < MOST_CAPTURES:  # or else the next tick goes on
        mark = {name: {"rules": rules, "time": iso(now())}}
        update_document(archive.store, _MARK, lambda found: (found or {}) | mark)


def _is_worth_trying(archive: Archive, erasure: Erasure) -> bool:
    """A try reads every sidecar, which is too much for each tick of two days."""
    if erasure.failed and now() - from_iso(erasure.failed) < _RETRY:
        return False
    states = map(archive.store.stat, erasure.restoring)
    return not any(info and info.restore == "pending" for info in states)


def due_erasures(archive: Archive, configuration: Configuration) -> Iterator["Outcome"]:
    """Does what is due. It leaves out an erasure that waits for the same thing as before."""
    for erasure in pending_erasures(archive.store):
        if _is_worth_trying(archive, erasure):
            from archiver.upkeep.erase.job import erase

            outcome = erase(archive, configuration.settings, erasure)
            if not outcome.is_waiting or outcome.erasure.waiting != erasure.waiting:
                yield outcome
    for name, collection in configuration.collections.items():
        if collection.retention:
            yield from _apply(archive, configuration, name, collection.retention)
