"""A capture on its way to the disk. To Scrapy's pipelines it is an item."""

from dataclasses import dataclass

from archiver.exchange import Exchange
from archiver.rendering import Rendering
from archiver.warc.compose import Original

ROBOTS_HOP = "robots 0"


@dataclass(slots=True, repr=False, eq=False)
class Fetched:
    exchange: Exchange
    domain: str
    hop: str  # how the crawl came to it, and at what depth: "page 2"
    title: str | None = None
    description: str | None = None
    rendering: Rendering | None = None
    caused_by: str | None = None  # the URL of the rendered page that asked for it
    digest: str = ""
    may_repeat: bool = False  # whether it may become a revisit
    original: Original | None = None  # a committed record with the same payload
    rendering_holder: str | None = None  # the id of a committed capture with the same rendering
    unchanged: tuple[str | None, int] | None = None  # after a 304, the original's type and size
    written: bool = False  # the writer has it
    error: Exception | None = None  # what a pipeline raised on it

    @property
    def is_robots(self) -> bool:
        """Whether it was fetched for a site's rules."""
        return self.hop == ROBOTS_HOP

    def __repr__(self) -> str:
        return f"<Fetched {self.exchange.url}>"
