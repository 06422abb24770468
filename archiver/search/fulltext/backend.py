"""What a search engine must do. tests/search/test_contract.py holds both engines to it.

An index has a `Text` for each distinct text, and a small `Entry` for each capture that points at
one. So a recrawl adds entries and indexes no text again, and hiding changes only entries.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import mmh3

from archiver.capture import Capture
from archiver.errors import ArchiverError, UsageError
from archiver.search.fulltext.query import Search
from archiver.times import micros

LAYOUT = 2  # an index that was built with another is deleted, and built again
FACETS = ("site", "collection", "crawl", "year", "language", "type")
FACET_VALUES = 20
MOST_RESULTS = 10_000  # that paging reaches
TITLE_WEIGHT, URL_WEIGHT, PHRASE_WEIGHT, OTHER_WEIGHT = 3.0, 1.5, 2.0, 0.2


class BrokenIndexError(ArchiverError):
    """The index is damaged, or was deleted while in use. Building it again mends that."""


class NoIndexFolderError(UsageError):
    """The folder for the index cannot be written, as in a container that may only read."""


def entry_id(capture: Capture) -> int:
    """64 bits that name a capture wherever it is moved. Record ids alone are not always unique."""
    name = f"{capture.record_id} {micros(capture.time)} {capture.url}"
    return mmh3.hash64(name.encode(errors="replace"))[0]


class Text(NamedTuple):
    key: str
    url: str  # where it was first seen, which may be hidden: never show it
    title: str | None
    language: str | None
    text: str
    other_text: str | None = None  # what is not main text, such as menus and sidebars

    @property
    def whole(self) -> str:
        """What snippets are cut from. A match gives it back as its `text`."""
        return f"{self.text}\n{self.other_text}" if self.other_text else self.text

    @property
    def stamp(self) -> int:
        """Changes if the same payload is read anew with another result. It is never 0."""
        content = f"{self.title}\0{self.language}\0{self.whole}"
        return mmh3.hash64(content.encode(errors="replace"))[0] | 1


class Entry(NamedTuple):
    id: int
    text: str  # its key. Until that text is put, the entry matches nothing
    url: str
    time: datetime
    status: int
    type: str  # the media type
    collection: str
    crawl: str
    hidden: bool


class Match(NamedTuple):
    entry: Entry
    text: Text


@dataclass
class Matches:
    page: list[Match] = field(default_factory=list)
    total: int = 0
    exact: bool = True
    facets: dict[str, dict[str, int]] = field(default_factory=lambda: {f: {} for f in FACETS})
    unread: int = 0  # visible entries with no text, whether or not they would match


class Writer(Protocol):
    """Whatever is put again replaces what was there, so work can be repeated after a kill."""

    def stamps(self, keys: Collection[str]) -> dict[str, int]:
        """The stamps of those of the texts that have been put."""

    def put_texts(self, texts: Sequence[Text]) -> None: ...

    def put_entries(self, entries: Sequence[Entry]) -> None: ...

    def hide_only(self, ids: Collection[int]) -> None:
        """Makes these entries hidden, and all others visible."""

    def commit(self, state: dict[str, Any]) -> None:
        """Makes all that was put lasting and searchable, and only then stores the state."""


class Backend(Protocol):
    """Any thread may read. The caller sees to it that one thread of one process writes."""

    def state(self) -> dict[str, Any]:
        """What was last committed as the state. It is empty if there is no index."""

    def writer(self) -> AbstractContextManager[Writer]:
        """Makes the index if there is none."""

    def delete(self) -> None:
        """Removes the index and all that it holds."""

    def search(self, search: Search, offset: int, limit: int) -> Matches:
        """Ranks the URLs of the visible entries that match, each by its best text.

        A URL is given with its newest entry that matches.
        """

    def entry_ids(self, search: Search) -> Iterator[int]:
        """The id of every entry that matches, hidden or not, in no order."""
