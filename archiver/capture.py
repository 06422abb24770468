"""A capture: one row of the catalog."""

from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from archiver.times import from_iso, iso

# Imported files also bring rows of other record types, which are kept but are no captures.
CAPTURE_TYPES = ("response", "revisit", "resource")
WHOLE_TYPES = ("response", "resource")  # those that hold a payload of their own
HTML = ("text/html", "application/xhtml+xml")  # the media types of pages


@dataclass(slots=True)
class Capture:
    url: str
    surt: str
    domain: str
    time: datetime
    type: str
    record_id: str
    collection: str
    crawl: str
    # Where it is stored. `offset` and `length` give the gzip member of the main record, and the
    # span adds its request and metadata. In a dense pack both give the zstd frame, and the inner
    # pair gives the span inside the decoded frame.
    object: str = ""
    offset: int = 0
    length: int = 0
    span_offset: int = 0
    span_length: int = 0
    inner_offset: int | None = None
    inner_length: int | None = None
    segment: str | None = None  # the segment that it first arrived in
    method: str | None = None
    status: int | None = None
    mime: str | None = None
    digest: str | None = None
    size: int = 0  # of the payload as sent; for a revisit, of its original's
    truncated: str | None = None
    title: str | None = None
    description: str | None = None
    location: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    refers_to: str | None = None
    refers_to_url: str | None = None
    refers_to_time: datetime | None = None
    kind: str | None = None  # how the crawl came to it: seed, page, embed, sitemap or robots
    depth: int | None = None
    unverified: str | None = None
    reconstructed: bool = False
    rendered: bool = False  # a browser loaded the page, and what it showed is stored
    caused_by: str | None = None  # the URL of the rendered page that asked for it
    rendered_digest: str | None = None  # of the rendering's title, text and links
    screenshot_digest: str | None = None
    rendering_refers_to: str | None = None  # the earlier capture that holds the same rendering

    def __post_init__(self) -> None:
        self.rendered = bool(self.rendered)  # it is null in the rows of release 0.1.0

    @property
    def text_digest(self) -> str | None:
        """The key of the text that a reader saw: that of the rendering, or else of the payload."""
        return self.rendered_digest or self.digest

    @property
    def needs_format_2(self) -> bool:
        """Whether release 0.1.0 would refuse the row's sidecar, and drop a part of the row."""
        return self.rendered or self.caused_by is not None

    @property
    def day(self) -> str:
        """The catalog partition."""
        return self.time.date().isoformat()

    def to_json(self) -> dict[str, Any]:
        row = dict(zip(COLUMNS, _values(self), strict=True))
        row["time"] = iso(self.time)
        row["refers_to_time"] = self.refers_to_time and iso(self.refers_to_time)
        return row

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> "Capture":
        capture = cls(**row)
        capture.time = from_iso(row["time"])
        if row.get("refers_to_time"):
            capture.refers_to_time = from_iso(row["refers_to_time"])
        return capture


COLUMNS = tuple(field.name for field in fields(Capture))
# Those that a catalog of release 0.1.0 lacks.
ADDED_COLUMNS = COLUMNS[COLUMNS.index("rendered") :]
_values = attrgetter(*COLUMNS)
