"""The text table: a row for each distinct text. It stays hot when the payloads go cold."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import NamedTuple

from arro3.core import DataType

from archiver.capture import Capture
from archiver.catalog.table import TEXT, TIME, Table, literal, one_of
from archiver.store.base import Store
from archiver.web.urls import normalize


class PageText(NamedTuple):
    """What a row says of the payload itself. It names no capture, since that may be hidden."""

    title: str | None
    description: str | None
    language: str | None
    text: str | None
    problem: str | None
    language_confidence: float | None = None
    fingerprint: bytes | None = None
    canonical_href: str | None = None

    def canonical(self, url: str) -> str | None:
        """The canonical URL that the page names when it is at `url`."""
        return canonical_url(self.canonical_href, url)


def canonical_url(href: str | None, url: str) -> str | None:
    """Where an href of the page at `url` leads, if that is on the web."""
    found = None if href is None else normalize(href, url)
    return found if found and found.startswith(("http://", "https://")) else None


Link = tuple[str, str, str | None]  # the URL that it leads to, its anchor text, and its `rel`


@dataclass(slots=True)
class TextRow:
    digest: str  # `text_key` of its captures
    url: str  # of the capture that it was read from
    domain: str
    time: datetime
    title: str | None
    description: str | None
    language: str | None
    text: str
    problem: str | None  # why the text may be incomplete
    # Release 0.1.0 wrote none of the following.
    source: str | None = None  # html, pdf, plain or rendering
    language_confidence: float | None = None
    fingerprint: bytes | None = None
    canonical_href: str | None = None  # as the page has it, so perhaps relative
    meta_opt_outs: str | None = None
    other_text: str | None = None  # a page's lines that are not main text, for search
    links: Sequence[Link] = ()  # they go to the links table

    @property
    def canonical(self) -> str | None:
        """The canonical URL that the page names at the URL that it was read from."""
        return canonical_url(self.canonical_href, self.url)

    @property
    def day(self) -> str:
        """The table's partition."""
        return self.time.date().isoformat()

    def page_text(self) -> PageText:
        """The row without the capture that it was read from."""
        return PageText(*(getattr(self, name) for name in PageText._fields))


STORED = tuple(field.name for field in fields(TextRow) if field.name != "links")
_ADDED = (*STORED[STORED.index("source") :], "canonical")
_TYPES = {"time": TIME, "language_confidence": DataType.float64(), "fingerprint": DataType.binary()}


def payload_key(capture: Capture) -> str:
    """The `digest` under which the text of a capture's payload is kept."""
    return capture.digest or capture.refers_to or capture.record_id


def text_key(capture: Capture) -> str:
    """The `digest` of the text that a reader saw: that of the rendering, or else of the payload."""
    return capture.rendered_digest or payload_key(capture)


class TextTable(Table):
    def __init__(self, store: Store) -> None:
        columns = {name: _TYPES.get(name, TEXT) for name in (*STORED, "canonical")}
        super().__init__(store, "text", columns, _ADDED)

    def get(self, key: str) -> PageText | None:
        """The text with this key, if it was extracted."""
        found = self.select(PageText._fields, f"digest = {literal(key)} LIMIT 1")
        return next((PageText(*values) for values in found), None)

    def among(self, keys: Collection[str]) -> set[str]:
        """Those of these keys that have a text. Give some thousands at a time."""
        return {key for (key,) in self.select("digest", one_of("digest", keys))} if keys else set()

    def meta_opt_outs(self, keys: Collection[str]) -> dict[str, str]:
        """That column of those of these texts that have it. Give some thousands at a time."""
        where = f"{one_of('digest', keys)} AND meta_opt_outs IS NOT NULL"
        return dict(self.select(("digest", "meta_opt_outs"), where)) if keys else {}

    def all_keys(self) -> Iterator[str]:
        """The key of every text."""
        return (key for (key,) in self.select("digest", "true"))
