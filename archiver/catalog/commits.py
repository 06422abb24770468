"""Tells which segments each commit of the catalog brought.

A row keeps the id of the segment that it arrived in, wherever it is moved, so the segments of a
commit name its rows for good. Delta's log says which they are, but it is cleaned, and `reindex`
may start it anew. So `save_commits` copies what the log says to `feed/`, and every job that makes
the log forget calls it first. Reading writes nothing, and gives the same order saved or not.

Where the log does not tell, as across a `reindex`, the catalog's segments are compared with those
that are accounted for, and the rest count as brought by that commit.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from archiver.catalog.table import APPENDS, REWRITES, Table, literal, one_of
from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.store.documents import read_document

PREFIX = "feed/"
_COMMITS_A_PAGE = 1000
# With their number, it stands for the rows that `reindex` read from packs with no sidecar.
_UNKNOWN = "?"


class Position(NamedTuple):
    """A commit. Versions start again in a rebuilt catalog, so it has a hash of its log entry."""

    version: int
    mark: str


START = Position(-1, "0" * 12)  # before the first commit


class Arrival(NamedTuple):
    """The rows of one segment."""

    segment: str
    first_day: str
    last_day: str
    rows: int

    @property
    def is_unknown(self) -> bool:
        """Whether these rows have lost the id of their segment."""
        return self.segment.startswith(_UNKNOWN)


@dataclass(frozen=True)
class Commit:
    position: Position
    arrivals: tuple[Arrival, ...] | None  # None where the log does not tell


def rows_of(arrivals: Iterable[Arrival]) -> str:
    """SQL that holds for the rows of these segments."""
    listed = [*arrivals]
    if not listed:
        return "false"
    first, last = min(a.first_day for a in listed), max(a.last_day for a in listed)
    ids = [arrival.segment for arrival in listed if not arrival.is_unknown]
    chosen = one_of("segment", ids)
    if len(ids) < len(listed):
        chosen = f"({chosen} OR segment IS NULL)"
    else:  # a range is what lets the files' statistics rule them out
        chosen += f" AND segment >= {literal(min(ids))} AND segment <= {literal(max(ids))}"
    return f'"day" >= {literal(first)} AND "day" <= {literal(last)} AND {chosen}'


def read_commit(catalog: Table, version: int) -> Commit | None:
    """None if the log has no such entry."""
    if version < 0:
        return None
    entry = catalog.store.load(catalog.log_key(version))
    if entry is None:
        return None
    position = Position(version, hashlib.sha256(entry[0]).hexdigest()[: len(START.mark)])
    try:
        return Commit(position, _arrivals([*map(json.loads, entry[0].splitlines())]))
    except (ValueError, KeyError, TypeError):
        return Commit(position, None)


def _arrivals(actions: list[dict[str, Any]]) -> tuple[Arrival, ...] | None:
    about = next((action["commitInfo"] for action in actions if "commitInfo" in action), None)
    files = [action["add"] for action in actions if "add" in action]
    if about is None:
        return None
    if not files or REWRITES in about:
        return ()
    if APPENDS not in about:
        return None
    found: dict[str, Arrival] = {}
    for file in files:
        stats, day = json.loads(file["stats"]), file["partitionValues"]["day"]
        segment = stats["minValues"]["segment"]
        if segment != stats["maxValues"]["segment"] or stats["nullCount"]["segment"]:
            return None
        _, first, last, rows = found.get(segment, (segment, day, day, 0))
        rows += stats["numRecords"]
        found[segment] = Arrival(segment, min(first, day), max(last, day), rows)
    return tuple(found.values())


def newest_position(held: Table) -> Position:
    """The commit at which a pinned catalog is held."""
    version = held.create().version()
    commit = read_commit(held, version)
    return commit.position if commit else Position(version, START.mark)


def commits_in_log(held: Table, after: Position) -> list[Commit] | None:
    """The commits that follow one, or None if the log alone cannot tell what they brought."""
    first, newest = read_commit(held, after.version), held.create().version()
    if first is None or first.position != after or after.version > newest:
        return None
    commits = []
    for version in range(after.version + 1, newest + 1):
        commit = read_commit(held, version)
        if commit is None or commit.arrivals is None:
            return None
        commits.append(commit)
    return commits


def _page_key(number: int) -> str:
    return f"{PREFIX}{number:010}.json"


def _parse_page(key: str, page: Any) -> list[Commit]:
    try:
        return [
            Commit(Position(version, mark), tuple(Arrival(*values) for values in arrivals))
            for version, mark, arrivals in page
        ]
    except (ValueError, TypeError):
        raise DamageError(key, 0, "it is no list of commits, and may be deleted") from None


def saved_commits(store: Store) -> list[Commit]:
    """What `save_commits` has kept. Read it before pinning the catalog, so that it is no newer."""
    keys = [info.key for info in store.list(PREFIX)]
    return [commit for key in keys for commit in _parse_page(key, read_document(store, key))]


def _log_since(held: Table, saved: list[Commit]) -> list[Commit]:
    """The log's commits that are not saved. A gap in it counts as a commit that does not tell."""
    known = {commit.position for commit in saved}
    commits = []
    for version in range(held.create().version(), -1, -1):
        commit = read_commit(held, version)
        if commit is None:
            # Cleaning the log leaves no gap if what it took had been saved.
            if not (saved and saved[-1].position.version == version):
                commits.append(Commit(Position(version, START.mark), None))
            break
        if commit.position in known:
            break
        commits.append(commit)
    return commits[::-1]


def _all_arrivals(held: Table) -> Iterator[Arrival]:
    columns = 'segment, min(CAST("day" AS VARCHAR)), max(CAST("day" AS VARCHAR)), count(*)'
    for segment, first, last, rows in held.select(columns, "true GROUP BY 1 ORDER BY 1"):
        yield Arrival(segment or f"{_UNKNOWN}{rows}", first, last, rows)


def unsaved_commits(held: Table, saved: list[Commit]) -> list[Commit]:
    """The commits that follow the saved ones. With them, each segment of the catalog comes once."""
    seen = {arrival.segment for commit in saved for arrival in commit.arrivals or ()}
    commits: list[Commit] = []
    unclear = []
    for commit in _log_since(held, saved):
        if commit.arrivals is None:
            unclear.append(len(commits))
        new = tuple(arrival for arrival in commit.arrivals or () if arrival.segment not in seen)
        seen.update(arrival.segment for arrival in new)
        commits.append(replace(commit, arrivals=new))
    if unclear and (rest := [a for a in _all_arrivals(held) if a.segment not in seen]):
        # Any of the unclear commits may have brought them, so no position between those is kept.
        first, last = unclear[0], unclear[-1] + 1
        rest += [arrival for commit in commits[first:last] for arrival in commit.arrivals or ()]
        commits[first:last] = [replace(commits[last - 1], arrivals=tuple(rest))]
    return commits


def save_commits(catalog: Table) -> None:
    """Keeps what the log says, for when it is gone. Any number of processes may call it at once."""
    while catalog.delta() is not None and not _save_a_page(catalog):
        pass


def _save_a_page(catalog: Table) -> bool:
    """Whether all is saved now. Only the last page changes, and only while it is not full."""
    store = catalog.store
    keys = [info.key for info in store.list(PREFIX)]
    key = keys[-1] if keys else _page_key(0)
    loaded = store.load(key)
    # If the page changes between the two readings, the swap below fails.
    page = _parse_page(key, read_document(store, key)) if loaded else []
    new = commits_in_log(catalog.pinned(), page[-1].position) if page else None
    if new is None:
        saved = saved_commits(store)
        new = unsaved_commits(catalog.pinned(), saved)
    tag = loaded[1] if loaded else None
    while new:
        if len(page) >= _COMMITS_A_PAGE:
            key, page, tag = _page_key(int(key[len(PREFIX) : -len(".json")]) + 1), [], None
        room = _COMMITS_A_PAGE - len(page)
        page, new = page + new[:room], new[room:]
        data = json.dumps([[*commit.position, commit.arrivals] for commit in page])
        if not store.swap(key, data.encode(), tag):
            return False
    return True
