"""Finds the catalogued records that cannot be read, so that an import stores them again."""

from collections.abc import Callable, Collection, Iterable

from archiver.archive.core import Archive
from archiver.archive.damage import damaged_records, mark_sound
from archiver.archive.records import Records
from archiver.capture import Capture
from archiver.errors import ColdError, DamageError, MissingError
from archiver.store.survey import stat_each


def _fails(archive: Archive, row: Capture) -> bool:
    try:
        Records(archive).main(row)
    except (MissingError, DamageError):
        return True
    except ColdError:
        pass
    return False


def _lost_or_moved(archive: Archive, rows: Collection[Capture]) -> set[str]:
    """For rows whose objects are gone. One query finds those that were rearranged meanwhile."""
    ids = {row.record_id for row in rows}
    now = archive.catalog.records(ids, {row.day for row in rows})
    gone = {row.object for row in rows}
    moved = [row for row in now if row.object not in gone]
    present = stat_each(archive.store, {row.object for row in moved})
    moved = [row for row in moved if present.get(row.object)]
    return (ids - {row.record_id for row in moved}) | lost_among(archive, moved)


def lost_among(archive: Archive, rows: Collection[Capture]) -> set[str]:
    """Their ids. Where reading is dear, only `verify --repair` can tell of changed bytes."""
    if not rows:
        return set()
    objects = stat_each(archive.store, {row.object for row in rows})
    damaged = damaged_records(archive.store)
    lost, gone = set(), []
    for row in rows:
        info = objects.get(row.object)
        is_cheap = not archive.store.billed and row.inner_offset is None
        if row.record_id in damaged or (info and info.size < row.offset + row.length):
            lost.add(row.record_id)
        elif info is None:
            gone.append(row)
        elif is_cheap and _fails(archive, row):
            lost.add(row.record_id)
    return lost | _lost_or_moved(archive, gone)


def drop_older(archive: Archive, rows: Iterable[Capture], confirm: Callable[[], None]) -> None:
    """Leaves these rows, all of one new segment, as the only ones with their ids."""
    from archiver.catalog.swap import drop_other_copies  # pyarrow is slow to load

    new = [*rows]
    drop_other_copies(archive.catalog, new, confirm)
    mark_sound(archive.store, (row.record_id for row in new))
