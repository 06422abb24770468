"""Durable writes and locks on the local disk."""

import fcntl
import hashlib
import os
from pathlib import Path
from typing import IO


def sync_folder(folder: Path) -> None:
    """A new or renamed file survives a power cut only once its folder is synced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folders(folder: Path) -> None:
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def uncache(descriptor: int, end: int = 0) -> None:
    """Lets a file, or its start, leave memory, so that a bulk job reuses a few pages and does not
    push out what others read."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, 0, end, os.POSIX_FADV_DONTNEED)


def try_lock(path: Path) -> IO[bytes] | None:
    """An open file that holds the lock until it is closed or its process dies; None if taken."""
    file = path.open("a+b", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
