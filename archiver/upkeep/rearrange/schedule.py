"""When `tick` rearranges. Finding that nothing is due opens no table."""

from datetime import timedelta

from archiver.archive import ledger
from archiver.archive.core import Archive
from archiver.archive.layout import RAW, STAGING
from archiver.config.settings import Settings
from archiver.errors import ArchiverError
from archiver.store.base import Store
from archiver.store.survey import stat_each
from archiver.times import from_iso, now
from archiver.upkeep.rearrange.journal import RearrangeJournal
from archiver.upkeep.rearrange.sources import staging_is_due


def _older(time: str, seconds: float) -> bool:
    return now() - from_iso(time) >= timedelta(seconds=seconds)


def _regrouping_due(store: Store, settings: Settings, journal: RearrangeJournal) -> bool:
    every = settings.rearrange_every
    if not every or (journal.last and not _older(journal.last, every)):
        return False
    if any(info.readable and info.key not in journal.retired for info in store.list(RAW)):
        return True
    staged = {info.key for info in store.list(STAGING)}
    return staging_is_due(staged.difference(journal.retired, journal.skipped), settings)


def _restored_waiting(store: Store, journal: RearrangeJournal) -> bool:
    keys = set(ledger.claimed(store, RAW)).difference(journal.retired, journal.skipped)
    return any(info.restore == "ready" for info in stat_each(store, keys).values())


def upkeep(archive: Archive, settings: Settings) -> str | None:
    """Does what is due, and says what that was. Raises BusyError, and an error on damage."""
    journal = RearrangeJournal.load(archive.store)
    regroup = _regrouping_due(archive.store, settings, journal)
    if not (
        regroup
        or journal.outputs
        or journal.deleting
        or any(_older(since, settings.grace) for since in journal.retired.values())
        or _restored_waiting(archive.store, journal)
    ):
        return None
    from archiver.upkeep.rearrange.job import rearrange  # pyarrow is slow to load

    outcome = rearrange(archive, settings, only_restored=not regroup)
    if outcome.problems:
        message = f"{outcome.summary()} {outcome.problems[0]}"
        if len(outcome.problems) > 1:
            message += f" `archiver rearrange` names all {len(outcome.problems):,} problems."
        raise ArchiverError(message)
    return outcome.summary() if outcome.records or outcome.deleted else None
