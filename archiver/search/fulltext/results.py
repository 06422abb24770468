"""What a search gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Hit:
    """A URL, and its newest capture that matched: `Reader.capture(hit.url, hit.time)`."""

    url: str
    time: datetime
    title: str | None
    snippet: str  # plain text
    highlights: tuple[tuple[int, int], ...]  # `snippet[start:end]` is a word that matched
    status: int  # 200 for an unchanged page too
    mime: str
    language: str | None
    collection: str
    crawl: str


@dataclass(frozen=True)
class Results:
    """One page of hits, the best first, and counts of all the URLs that matched."""

    hits: list[Hit]
    total: int
    exact: bool  # false if the total and the facets are estimates
    facets: dict[str, dict[str, int]]  # each facet's commonest values, and how many URLs have them
    unread: int  # captures that were not searched, since their text could not be read

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def __getitem__(self, number: int) -> Hit:
        return self.hits[number]
