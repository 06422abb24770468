"""The hidden folder in which an export is written, beside its output.

It is locked while its export lives, so the next export can tell one that a kill left behind.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archiver.files import try_lock
from archiver.transfer.export.formats import FORMATS

_PREFIX = ".export-"
_LOCK = ".archiver-lock"
_SURELY_DEAD = 24 * 3600


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A new folder in `parent`, which is deleted at the end."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as name:
        # The lock gets its name once it is held, so that nobody finds it free.
        unnamed, lock = Path(name, _LOCK + "-new"), None
        with suppress(OSError):  # some network file systems have no locks
            lock = try_lock(unnamed)
            unnamed.rename(Path(name, _LOCK))
        try:
            yield Path(name)
        finally:
            if lock:
                lock.close()


def clear_drafts(parent: Path) -> None:
    """Deletes the folders of killed exports, as far as it may."""
    for folder in parent.glob(_PREFIX + "?" * 8):
        with suppress(OSError):
            if not folder.is_symlink() and _is_abandoned(folder):
                shutil.rmtree(folder)


def _is_abandoned(folder: Path) -> bool:
    if (folder / _LOCK).exists():
        lock = try_lock(folder / _LOCK)
        if lock:
            lock.close()
        return lock is not None
    # Release 0.1.0 took no lock. Its folder holds one draft, and must have been idle for long.
    files = [path for path in folder.iterdir() if path.name != _LOCK + "-new"]
    if len(files) > 1 or not all(path.name.lower().endswith((*FORMATS,)) for path in files):
        return False
    return all(time.time() - path.stat().st_mtime > _SURELY_DEAD for path in (folder, *files))
