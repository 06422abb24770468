"""What `tick` does: it carries on with pending erasures, and applies retention when that is due."""

from collections.abc import Iterator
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


def due_erasures(archive: Archive, configuration: Configuration) -> Iterator["Outcome"]:
    """Does what is due. It leaves out an erasure that waits for the same thing as before."""
    if before := {erasure.id: erasure.waiting for erasure in pending_erasures(archive.store)}:
        from archiver.upkeep.erase.job import finish_erasures

        for outcome in finish_erasures(archive, configuration.settings):
            if not outcome.is_waiting or outcome.erasure.waiting != before.get(outcome.erasure.id):
                yield outcome
    for name, collection in configuration.collections.items():
        if collection.retention:
            yield from _apply(archive, configuration, name, collection.retention)
