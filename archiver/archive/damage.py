"""The originals that `verify --repair` found lost, which no new revisit may point at."""

from collections.abc import Iterable

from archiver.store.base import Store
from archiver.store.documents import read_document, update_document

_KEY = "damaged.json"


def damaged_records(store: Store) -> set[str]:
    return set(read_document(store, _KEY) or [])


def mark_damaged(store: Store, record_ids: Iterable[str]) -> None:
    new = set(record_ids)
    update_document(store, _KEY, lambda found: sorted(new.union(found or [])))
