"""The text table: a row for each distinct HTML payload. It stays hot when the payloads go cold."""

from dataclasses import dataclass, fields
from datetime import datetime

from archiver.capture import Capture
from archiver.catalog.table import TEXT, TIME, Table
from archiver.store.base import Store


@dataclass(slots=True)
class TextRow:
    digest: str  # the payload's; the record id where another tool wrote none
    url: str  # of the capture that it was read from
    domain: str
    time: datetime
    title: str | None
    description: str | None
    language: str | None
    text: str
    problem: str | None  # why the text may be incomplete

    @property
    def day(self) -> str:
        return self.time.date().isoformat()


def text_key(capture: Capture) -> str:
    return capture.digest or capture.refers_to or capture.record_id


class TextTable(Table):
    def __init__(self, store: Store) -> None:
        columns = {field.name: TEXT for field in fields(TextRow)}
        super().__init__(store, "text", columns | {"time": TIME})
