"""Merges the blocks, and the documents under `crawls/`. Doing it again changes nothing."""

import hashlib
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from archiver.archive.blocks import Block, Blocks, join_blocks
from archiver.store.base import Store
from archiver.store.documents import read_document, update_document
from archiver.times import from_iso, iso

_PREFIX = "crawls/"
# No listing shows these. `.sent` is left out: it tells of a job that writes to the source.
_LATEST, _NOTES = ".latest", (".about", ".one-off")
_SLACK = timedelta(hours=1)  # a document may be listed later than one that is newer


def _hash(block: Block) -> str:
    return hashlib.sha256(ascii((block.pattern, block.hide, block.since)).encode()).hexdigest()[:16]


def copy_blocks(source: Store, target: Store, taken: list[str]) -> tuple[int, list[str]]:
    """Gives how many blocks were new or stricter, and what to pass as `taken` next time.

    Each is taken once, so one that is lifted in the target stays lifted. A merge lifts none.
    """
    theirs = {_hash(block): block for block in Blocks.load(source).entries if not block.erasure}
    known = set(taken)
    return join_blocks(target, [b for name, b in theirs.items() if name not in known]), [*theirs]


def _progress(record: dict[str, Any]) -> tuple[object, ...]:
    """Rises as a crawl runs, is steered, ends and is patched."""
    responses = record["counts"].get("responses", 0)
    return bool(record["ended"]), responses, len(record.get("steering", ()))


def _later(ours: Any, theirs: Any) -> Any:
    """Of two records, that of the later crawl, or the later one of the same crawl."""
    if not ours or not theirs:
        return ours or theirs
    return max(ours, theirs, key=lambda record: (record["started"], _progress(record)))


@dataclass
class CopiedCrawls:
    changed_last: str | None  # what to pass as `since` next time
    records: int = 0  # that were new, or had changed
    clashes: list[str] = field(default_factory=list)  # the keys under which those are kept


def _copy(source: Store, key: str, target: Store, new_key: str) -> bool:
    """Gives whether that changed anything."""
    while theirs := source.load(key):
        ours = target.load(new_key)
        if ours and ours[0] == theirs[0]:
            break
        if target.swap(new_key, theirs[0], ours[1] if ours else None):
            return True
    return False


class _Crawls:
    def __init__(self, source: Store, source_id: str, target: Store, since: str | None) -> None:
        self._source, self._source_id, self._target = source, source_id, target
        listed = {info.key: info.modified for info in source.list(_PREFIX)}
        self._held = {info.key for info in target.list(_PREFIX)}
        self._folders = sorted({key.rpartition("/")[0] for key in listed})
        self._changed = {
            key
            for key, modified in listed.items()
            if since is None or key not in self._held or modified >= from_iso(since) - _SLACK
        }
        self._clashing: set[str] = set()  # keys without their ending
        self.result = CopiedCrawls(iso(max(listed.values())) if listed else None)

    def copy(self) -> None:
        records = sorted(key for key in self._changed if key.endswith(".json"))
        for key in records:
            self._copy_record(key)
        for key in sorted(self._changed.difference(records)):
            if key.removesuffix(".setup.gz") in self._clashing:
                self._set_aside(key)
            elif key not in self._held:
                _copy(self._source, key, self._target, key)
        for folder in self._folders:
            self._copy_collection(folder)

    def _copy_record(self, key: str) -> None:
        theirs, ours = read_document(self._source, key), read_document(self._target, key)
        if ours and theirs and ours["started"] != theirs["started"]:
            self._clashing.add(key.removesuffix(".json"))
            if self._set_aside(key):
                self.result.clashes.append(f"{key}.{self._source_id}")
        elif _later(ours, theirs) is not ours:
            update_document(self._target, key, lambda found: _later(found, theirs))
            self.result.records += 1

    def _set_aside(self, key: str) -> bool:
        """Two crawls have one id. Their records carry it, so neither can be given another."""
        return _copy(self._source, key, self._target, f"{key}.{self._source_id}")

    def _copy_collection(self, folder: str) -> None:
        """Its title and the notes for its schedule are those of the archive that crawled last."""
        latest = f"{folder}/{_LATEST}"
        theirs, ours = read_document(self._source, latest), read_document(self._target, latest)
        if theirs:
            kept = read_document(self._target, f"{folder}/{theirs['id']}.json")
            if not kept or kept["started"] != theirs["started"]:
                theirs = None  # it was set aside, or began after the listing
        leads = theirs and (not ours or ours["started"] <= theirs["started"])
        for key in (f"{folder}/{name}" for name in _NOTES):
            if leads or self._target.load(key) is None:
                _copy(self._source, key, self._target, key)
        if leads:
            update_document(self._target, latest, lambda found: _later(found, theirs))


def copy_crawls(source: Store, source_id: str, target: Store, since: str | None) -> CopiedCrawls:
    """Of the documents that the target has, it reads only those that changed after `since`."""
    job = _Crawls(source, source_id, target, since)
    job.copy()
    return job.result
