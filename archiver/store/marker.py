"""The marker that makes a store an archive, and holds the number of its format."""

import uuid
from typing import Any

from archiver.errors import NoArchiveError, UsageError
from archiver.store.base import Store
from archiver.store.documents import read_document, update_document
from archiver.times import iso, now
from archiver.version import VERSION

FORMAT = 2  # the newest that this release reads, and the one that it writes
MARKER = "archive.json"


def new_marker() -> dict[str, Any]:
    """That of an archive that is made now."""
    return {
        "format": FORMAT,
        "id": uuid.uuid4().hex,
        "created": iso(now()),
        "software": f"scrapy-archiver/{VERSION}",
    }


def refuse_newer(marker: dict[str, Any], location: str) -> None:
    """Raises UsageError if a later release has written to the archive."""
    if marker["format"] > FORMAT:
        raise UsageError(
            f"The archive at {location} has format {marker['format']}, and this release "
            f"reads up to {FORMAT}: upgrade scrapy-archiver"
        )


def is_older(store: Store) -> bool:
    """Whether the store is an archive that an earlier release may still use."""
    marker = read_document(store, MARKER)
    return bool(marker and marker["format"] < FORMAT)


def raise_format(store: Store) -> None:
    """Shuts earlier releases out. It is durable when this returns, and any process may call it."""

    def raised(marker: dict[str, Any] | None) -> dict[str, Any]:
        if marker is None:
            raise NoArchiveError(f"{store.location}/{MARKER} has been deleted")
        refuse_newer(marker, store.location)
        return marker | {"format": FORMAT}

    update_document(store, MARKER, raised)
