"""How far the merges from each source have come.

Without a bookmark, everything is compared, and nothing is copied twice.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from archiver.archive.core import Archive
from archiver.errors import DamageError
from archiver.store.documents import read_document, update_document

KEY = "merges.json"


@dataclass(frozen=True)
class Bookmark:
    cursor: str | None = None  # in the source's commit feed. All before it has been copied
    documents: str | None = None  # when the last of its crawls' documents changed, by its clock
    blocks: list[str] = field(default_factory=list)  # hashes of those that have been taken in
    unfinished: list[str] = field(default_factory=list)  # its crawls, as `collection/id`


def place_of(location: str) -> str:
    """The same however an archive was named. A copy of an archive has its id, but not this."""
    if location.startswith("s3://"):
        return location.rstrip("/")
    return str(Path(location).expanduser().resolve())


def _name(source: Archive) -> str:
    return f"{source.id} {place_of(source.store.table('')[0])}"


def _bookmarks(archive: Archive) -> dict[str, Bookmark]:
    try:
        found = read_document(archive.store, KEY) or {}
        return {name: Bookmark(**values) for name, values in found.items()}
    except (AttributeError, TypeError):
        raise DamageError(KEY, 0, "it is no list of merges, and may be deleted") from None


def read_bookmark(target: Archive, source: Archive) -> Bookmark:
    """An empty one before the first merge."""
    return _bookmarks(target).get(_name(source), Bookmark())


def merged_unfinished_crawls(archive: Archive) -> set[str]:
    """The unfinished crawls whose records a merge brought. They write to another archive."""
    return {crawl for bookmark in _bookmarks(archive).values() for crawl in bookmark.unfinished}


def save_bookmark(target: Archive, source: Archive, bookmark: Bookmark) -> None:
    """Call it only after all that it stands for is stored."""
    entry = {_name(source): asdict(bookmark)}
    update_document(target.store, KEY, lambda found: (found or {}) | entry)
