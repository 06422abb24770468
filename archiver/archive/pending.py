"""Marks the segments whose commit has begun and not ended.

A stored segment with no rows in the catalog is either on its way in, or its rows were lost. The
mark is what tells `verify` and `reindex` which.
"""

from datetime import datetime

from archiver.archive.layout import DATA_PREFIXES
from archiver.store.base import Store
from archiver.store.documents import update_document
from archiver.times import iso, now

_PREFIX = "pending/"


def _mark(key: str) -> str:
    # One flat folder, so that no empty ones pile up.
    return _PREFIX + key.replace("/", "+") + ".json"


def mark_pending(store: Store, key: str) -> None:
    """Notes that the commit of this object is being tried now."""
    update_document(store, _mark(key), lambda _: {"since": iso(now())})


def clear_pending(store: Store, key: str) -> None:
    """Removes the object's mark, if it has one."""
    store.delete([_mark(key)])


def pending_objects(store: Store) -> dict[str, datetime]:
    """Each key, and when its commit was last tried."""
    return {
        info.key.removeprefix(_PREFIX).removesuffix(".json").replace("+", "/"): info.modified
        for info in store.list(_PREFIX)
    }


def has_committed_objects(store: Store) -> bool:
    """Whether the store has a WARC object that is not just on its way in."""
    marked: dict[str, datetime] = {}
    for prefix in DATA_PREFIXES:
        for info in store.list(prefix):
            if info.key.endswith((".warc.gz", ".warc.zst")) and info.key not in marked:
                marked = pending_objects(store)  # after the listing, as a mark precedes its object
                if info.key not in marked:
                    return True
    return False
