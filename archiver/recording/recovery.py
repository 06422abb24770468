"""Repairs and commits what dead workers left in the work folder."""

import logging
import math
from collections import defaultdict
from pathlib import Path

from archiver.archive.core import Archive
from archiver.display import plural
from archiver.files import sha256_of
from archiver.recording.committer import commit, read_back
from archiver.recording.folder import WorkFolder
from archiver.recording.journal import SUFFIX, Settlement, read_journal
from archiver.recording.writer import Sealed
from archiver.state.base import Settled, State
from archiver.state.history import History
from archiver.warc import segment

logger = logging.getLogger(__name__)


def recover(work: Path, archive: Archive, state: State, history: History) -> None:
    """Commits each abandoned folder and frees its leases. It may be killed and run again."""
    folders = WorkFolder.abandoned(work, archive.id)
    try:
        for folder in folders:
            _recover(folder, archive, state, history)
    finally:
        for folder in folders:
            folder.unlock()


def _recover(folder: WorkFolder, archive: Archive, state: State, history: History) -> None:
    settled: list[Settlement] = []
    captures = 0
    suffixes = (SUFFIX, segment.SUFFIX)
    names = {p.name.partition(".")[0] for p in folder.path.iterdir() if p.name.endswith(suffixes)}
    for name in sorted(names):
        path = folder.path / f"{name}{segment.SUFFIX}"
        if not path.exists():  # committed, and only its leases are left
            settled += read_journal(folder.path / f"{name}{SUFFIX}", math.inf).settled
            continue
        rows, journalled = read_back(path)
        commit(archive, Sealed(name, path, path.stat().st_size, sha256_of(path), rows), journalled)
        history.remember(rows)
        settled += journalled.settled
        captures += len(rows)
    by_worker: dict[str, list[Settled]] = defaultdict(list)
    for worker, calls, tickets in settled:
        by_worker[worker].append((calls, tickets))
    # The lock proves that these are dead, so nobody need wait for their leases to run out.
    for worker in folder.workers():
        state.leave(worker, by_worker[worker])
    folder.remove()
    if captures:
        logger.warning("Recovered %s from an interrupted run.", plural(captures, "capture"))
