"""Writes the entries of a table's Delta log that add and remove files.

For each commit, deltalake lists the whole log and goes through every file of the table, so a day's
commits would cost their number squared. An entry is a few lines of JSON, which the store puts under
the next free number if nobody else has. That costs the same in any table.
"""

import json
import random
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from deltalake.transaction import AddAction

from archiver.errors import OutageError
from archiver.store.base import ObjectInfo, Store

MOST_CONFLICTS = 200
_CHECKPOINT_STEP = 100
_FILES_A_COMMIT = 20  # what a commit pays, on average, towards rewriting the list of all files


class ConflictError(OutageError):
    """Another commit came first."""

    waited_for = True  # waiting does not help: the commit must be made from the newer version


class _Seen(NamedTuple):
    version: int
    entry: ObjectInfo


def entry_of(
    about: Mapping[str, str], added: Iterable[AddAction], removed: Collection[str] = ()
) -> bytes:
    """A commit. `about` is what it says of itself, and `removed` has paths within the table."""
    now = int(time.time() * 1000)
    how = {"mode": "Append", "partitionBy": '["day"]'}
    info = {"timestamp": now, "operation": "WRITE", "operationParameters": how, **about}
    actions: list[dict[str, Any]] = [{"commitInfo": info}]
    for path in removed:
        actions.append({"remove": {"path": path, "deletionTimestamp": now, "dataChange": True}})
    for file in added:
        facts = {
            "path": file.path,
            "partitionValues": file.partition_values,
            "size": file.size,
            "modificationTime": file.modification_time,
            "dataChange": True,
            "stats": file.stats,
        }
        actions.append({"add": facts})
    return "\n".join(json.dumps(action, separators=(",", ":")) for action in actions).encode()


class LogWriter:
    """It remembers how far the log went at its last commit. One thread may use it at a time."""

    def __init__(self, store: Store, table: str) -> None:
        self._store, self._table = store, table
        self._seen: _Seen | None = None

    def key(self, version: int) -> str:
        """The key of one commit."""
        return f"{self._table}/_delta_log/{version:020}.json"

    def last_written(self) -> int | None:
        """Its own last commit. None if that is gone, as when `reindex` has started a table anew."""
        seen = self._seen
        return seen.version if seen and self._store.stat(seen.entry.key) == seen.entry else None

    def _exists(self, version: int) -> bool:
        return self._store.stat(self.key(version)) is not None

    def _newest(self, known: int) -> int:
        """Strides ahead, and then halves: a fleet may have committed much since `known`."""
        stride = 1
        while self._exists(known + stride):
            known, stride = known + stride, stride * 2
        while stride := stride // 2:
            if self._exists(known + stride):
                known += stride
        return known

    def append(self, entry: bytes, after: int) -> int:
        """Commits an entry that removes nothing, somewhere after a version. Gives its own."""
        newest = after
        for conflicts in range(MOST_CONFLICTS):
            newest = self._newest(newest)
            if self._put(entry, newest + 1, after):
                if written := self._store.stat(self.key(newest + 1)):
                    self._seen = _Seen(newest + 1, written)
                return newest + 1
            time.sleep(random.uniform(0, 0.01 * conflicts))
        raise OutageError(f"The {self._table} of {self._store.location} keeps changing: try again")

    def replace(self, entry: bytes, removed: Collection[str], after: int) -> None:
        """Commits an entry made from a version. Raises ConflictError if its files went since."""
        version, ours = after + 1, set(removed)
        while True:
            while other := self._store.load(self.key(version)):
                if _clashes(other[0], ours):
                    raise ConflictError(f"The {self._table} of {self._store.location} has changed")
                version += 1
            if self._put(entry, version, after):
                return

    def _put(self, entry: bytes, version: int, after: int) -> bool:
        # An entry must not outlive those before it in a power cut, and deltalake syncs none.
        self._store.sync_table(self._table, map(self.key, range(after, version)))
        if not self._store.swap(self.key(version), entry, None):
            return False
        # A number is also free when the log was cut past it. Readers would never see the entry.
        if self._is_cut_off(version, after):
            self._seen = None
            raise OutageError(
                f"The {self._table} of {self._store.location} was cleaned meanwhile: try again"
            )
        return True

    def _is_cut_off(self, version: int, after: int) -> bool:
        # The entry just before it is no proof alone: another late writer may have put it there.
        if all(map(self._exists, {after, version - 1})):
            return False
        # `_last_checkpoint` would not do: a table that `reindex` has rebuilt has none.
        keys = (info.key for info in self._store.list(f"{self._table}/_delta_log/"))
        first = self.key(version).removesuffix("json")
        return any(key > first and ".checkpoint." in key for key in keys)

    def _checkpoint(self) -> tuple[int, int]:
        """The last one's version, and its number of files."""
        found = self._store.load(f"{self._table}/_delta_log/_last_checkpoint")
        try:
            facts = json.loads(found[0]) if found else {}
            return int(facts["version"]), int(facts["size"])
        except (ValueError, KeyError, TypeError):  # it is only a hint, for readers too
            return -1, 0

    def is_checkpoint_due(self, version: int) -> bool:
        """A checkpoint lists every file, so the larger the table, the rarer they are."""
        if (version + 1) % _CHECKPOINT_STEP:
            return False
        last, files = self._checkpoint()
        return (version - last) * _FILES_A_COMMIT >= files


def _clashes(entry: bytes, removed: set[str]) -> bool:
    try:
        actions = [*map(json.loads, entry.splitlines())]
        return any(action["remove"]["path"] in removed for action in actions if "remove" in action)
    except (ValueError, KeyError, TypeError):
        return True  # opening the table again will name the damage
