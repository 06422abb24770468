"""Chooses the store that a location names."""

from pathlib import Path

from archiver.errors import UsageError
from archiver.store.base import Store
from archiver.store.folder import FolderStore


def open_store(location: str) -> Store:
    if "://" in location:
        raise UsageError(f"The archive {location!r} is neither a folder nor s3://bucket/prefix")
    path = Path(location).expanduser()
    if path.exists() and not path.is_dir():
        raise UsageError(f"The archive {location} is a file, not a folder")
    return FolderStore(path)
