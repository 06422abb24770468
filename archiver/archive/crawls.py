"""The record of each crawl, kept in the archive so that schedules outlast the crawl state."""

import re
from collections.abc import Callable, Container
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from archiver.errors import UsageError
from archiver.store.base import ObjectInfo, Store
from archiver.store.documents import read_document, update_document
from archiver.times import from_iso

_PREFIX = "crawls/"


@dataclass(frozen=True)
class CrawlRecord:
    collection: str
    id: str
    started: str
    clean: bool
    last_clean: str | None  # revisits may point only at records from this time on
    period_start: str  # of the wait for the next clean crawl: the last one, or the first crawl
    since_clean: int  # crawls since then
    ended: str | None = None
    outcome: str | None = None  # finished, failed, abandoned, stopped, or the limit that ended it
    counts: dict[str, int] = field(default_factory=dict)
    # Each change while it ran: its `time`, its `action`, and what was changed.
    steering: list[dict[str, Any]] = field(default_factory=list)

    def dump(self) -> dict[str, Any]:
        """As it is stored. Release 0.1.0 reads that of a crawl that nobody steered."""
        return {name: value for name, value in asdict(self).items() if value != []}

    @property
    def start_time(self) -> datetime:
        return from_iso(self.started)


def _key(collection: str, crawl: str) -> str:
    return f"{_PREFIX}{collection}/{crawl}.json"


def _latest_key(collection: str) -> str:
    return f"{_PREFIX}{collection}/.latest"


def _one_off_key(collection: str) -> str:
    return f"{_PREFIX}{collection}/.one-off"


def save_crawl(store: Store, record: CrawlRecord) -> None:
    """Every worker may save it: an end, once written, stays."""

    def merge(found: Any) -> Any:
        if found and found["id"] == record.id:
            return found if found["ended"] else found | record.dump()
        return found if found and found["started"] > record.started else record.dump()

    _update(store, record, merge)


def save_steering(store: Store, record: CrawlRecord) -> None:
    """Adds the record's `steering` to the stored one, unless that has as much."""

    def merge(found: Any) -> Any:
        if found is None:
            return record.dump()
        is_new = found["id"] == record.id and len(found.get("steering", ())) < len(record.steering)
        return found | {"steering": record.steering} if is_new else found

    _update(store, record, merge)


def save_patch(store: Store, record: CrawlRecord, counts: dict[str, int]) -> None:
    """Gives an ended crawl the counts that it has with a patch."""
    _update(
        store,
        record,
        lambda found: found | {"counts": counts} if found["id"] == record.id else found,
    )


def _update(store: Store, record: CrawlRecord, merge: Callable[[Any], Any]) -> None:
    update_document(store, _key(record.collection, record.id), merge)
    update_document(store, _latest_key(record.collection), merge)


def read_crawl(store: Store, collection: str, crawl: str | None = None) -> CrawlRecord | None:
    """The named crawl, or the collection's latest."""
    found = read_document(store, _key(collection, crawl) if crawl else _latest_key(collection))
    return CrawlRecord(**found) if found else None


def note_one_off(store: Store, record: CrawlRecord) -> None:
    """Keeps a crawl that is about to be saved from counting as its collection's scheduled run."""
    whole = last_whole_crawl(store, record.collection)
    latest = read_crawl(store, record.collection)
    # The latest is named too, in case this crawl is killed before it is saved.
    ids = [record.id] if latest is None or latest == whole else [record.id, latest.id]
    note = {"ids": ids, "last_whole": whole.id if whole else None}
    update_document(store, _one_off_key(record.collection), lambda _: note)


def last_whole_crawl(store: Store, collection: str) -> CrawlRecord | None:
    """The latest crawl that had the collection's own seeds, scope and limits."""
    note = read_document(store, _one_off_key(collection))
    latest = read_crawl(store, collection)
    if latest is None or note is None or latest.id not in note["ids"]:
        return latest
    return read_crawl(store, collection, note["last_whole"]) if note["last_whole"] else None


def crawled_collections(store: Store) -> set[str]:
    """The names of those that have the record of a crawl."""
    return {info.key.split("/")[1] for info in store.list(_PREFIX) if info.key.endswith(".json")}


def unfinished_crawls(store: Store) -> list[str]:
    """As `collection/id`, each collection's latest crawl if that has not ended."""
    collections = {info.key.split("/")[1] for info in store.list(_PREFIX)}
    latest = (read_crawl(store, collection) for collection in collections)
    return [f"{crawl.collection}/{crawl.id}" for crawl in latest if crawl and not crawl.ended]


def previous_crawl(store: Store, record: CrawlRecord) -> CrawlRecord | None:
    """The collection's last crawl before this one."""
    keys = (info.key for info in store.list(f"{_PREFIX}{record.collection}/"))
    records = (CrawlRecord(**read_document(store, key)) for key in keys if key.endswith(".json"))
    earlier = (other for other in records if other.started < record.started)
    return max(earlier, key=lambda other: other.started, default=None)


def find_crawl(store: Store, collection: str | None, crawl: str | None) -> CrawlRecord:
    """The crawl that a user means: by default the latest, and of the only collection that fits.

    Raises UsageError if there is none, or if several collections fit and none is `default`.
    """
    if collection is None:
        ending = ".json" if crawl is None else f"/{crawl}.json"
        keys = (info.key for info in store.list(_PREFIX))
        names = sorted({key.split("/")[1] for key in keys if key.endswith(ending)})
        if len(names) > 1 and "default" not in names:
            raise UsageError(f"Give --collection: one of {', '.join(names)}")
        collection = names[0] if len(names) == 1 else "default"
    is_name = crawl is None or re.fullmatch(r"\w[\w.-]*", crawl)
    record = read_crawl(store, collection, crawl) if is_name else None
    if record is None:
        which = f"no crawl {crawl}" if crawl else "not been crawled"
        raise UsageError(f"The collection {collection} has {which}: see `archiver status`")
    return record


def crawl_objects(store: Store) -> list[ObjectInfo]:
    """The listing of all records, which changes when any of them does."""
    return [info for info in store.list(_PREFIX) if info.key.endswith(".json")]


def list_crawls(
    store: Store, most: int = 100, collections: Container[str] | None = None
) -> list[CrawlRecord]:
    """The crawls that changed last, newest first: those of `collections`, or of any."""
    keys = crawl_objects(store)
    if collections is not None:
        keys = [info for info in keys if info.key.split("/")[1] in collections]
    keys.sort(key=lambda info: info.modified, reverse=True)
    records = [CrawlRecord(**read_document(store, info.key)) for info in keys[:most]]
    return sorted(records, key=lambda record: record.started, reverse=True)
