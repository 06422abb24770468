"""Chooses the store that a location names."""

from pathlib import Path

from archiver.errors import UsageError
from archiver.store.base import Store
from archiver.store.folder import FolderStore


def open_store(location: str) -> Store:
    """The store for a folder or `s3://bucket/prefix`. Raises UsageError for anything else."""
    if location.startswith("s3://"):
        from archiver.store.s3 import S3Store  # boto3 is slow to load

        return S3Store(location)
    if "://" in location or location.lower().startswith("s3:"):
        raise UsageError(f"The archive {location!r} is neither a folder nor s3://bucket/prefix")
    path = Path(location).expanduser()
    if path.exists() and not path.is_dir():
        raise UsageError(f"The archive {location} is a file, not a folder")
    return FolderStore(path)
