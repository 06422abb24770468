"""The originals that `verify --repair` found lost, which no new revisit may point at."""

import hashlib
from collections.abc import Iterable

from archiver.store.base import Store
from archiver.store.documents import read_document, update_document

_KEY = "damaged.json"


def damaged_records(store: Store) -> set[str]:
    """The ids of the records that were found lost."""
    return set(read_document(store, _KEY) or [])


def mark_damaged(store: Store, record_ids: Iterable[str]) -> None:
    """Adds these records to those that were found lost."""
    new = set(record_ids)
    update_document(store, _KEY, lambda found: sorted(new.union(found or [])))


def mark_sound(store: Store, record_ids: Iterable[str]) -> None:
    """For records whose rows point at a whole copy again."""
    if sound := damaged_records(store).intersection(record_ids):
        update_document(store, _KEY, lambda found: sorted(set(found or []) - sound))


def has_checksum(store: Store, key: str, sha256: str) -> bool:
    """Reads the whole object. Raises MissingError or ColdError."""
    digest = hashlib.sha256()
    for chunk in store.scan(key):
        digest.update(chunk)
    return digest.hexdigest() == sha256
