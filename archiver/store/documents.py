"""Small JSON documents that several machines change safely, by compare-and-swap."""

import json
from collections.abc import Callable
from typing import Any

from archiver.errors import DamageError
from archiver.store.base import Store


def _parse(key: str, data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError as error:
        raise DamageError(key, getattr(error, "pos", 0), "it is not JSON") from None


def read_document(store: Store, key: str) -> Any:
    """None if there is no such document."""
    found = store.load(key)
    return found and _parse(key, found[0])


def update_document(store: Store, key: str, change: Callable[[Any], Any]) -> Any:
    """Stores `change(document)`. It runs again after a lost race, so it must be repeatable."""
    while True:
        found = store.load(key)
        document = change(found and _parse(key, found[0]))
        data = json.dumps(document, indent=1).encode() + b"\n"
        if (found and found[0] == data) or store.swap(key, data, found[1] if found else None):
            return document
