"""Marks the segments whose commit has begun and not ended.

A stored segment with no rows in the catalog is either on its way in, or its rows were lost. The
mark is what tells `verify` and `reindex` which.
"""

from datetime import datetime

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
