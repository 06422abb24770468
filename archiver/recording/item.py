"""The item that passes through the pipelines."""

from dataclasses import dataclass
from typing import Any

from archiver.exchange import Exchange
from archiver.warc.compose import Original


@dataclass(slots=True, repr=False)
class Fetched:
    exchange: Exchange
    domain: str
    hop: str  # how the crawl came to it, and at what depth: "page 2"
    title: str | None = None
    description: str | None = None
    digest: str = ""
    may_repeat: bool = False  # whether it may become a revisit
    original: Original | None = None  # a committed record with the same payload
    unchanged: tuple[str | None, int] | None = None  # after a 304, the original's type and size
    visit: Any = None  # what the frontier finishes once this is written

    def __repr__(self) -> str:
        return f"<Fetched {self.exchange.url}>"
