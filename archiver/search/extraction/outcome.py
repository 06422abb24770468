"""What a run of `extract` did, and what it had to leave."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from archiver.capture import HTML, Capture
from archiver.display import plural
from archiver.store.base import ObjectInfo, Store


class ColdObjects:
    """Tells which objects are cold, and notes what would have been read from them.

    One with a fee for reading counts as cold unless it is in `paid`, having passed the budget.
    """

    def __init__(self, store: Store, paid: Collection[str] = ()) -> None:
        self._store, self._paid = store, paid
        self._cold: dict[str, ObjectInfo | None] = {}
        self._reads = Counter[str]()  # by object
        self._bytes = Counter[str]()

    def is_hot(self, row: Capture) -> bool:
        """Asks once for an object, not once for each capture in it."""
        if row.object not in self._cold:
            info = self._store.stat(row.object)
            is_unpaid = info is not None and info.has_read_fee and info.key not in self._paid
            is_cold = is_unpaid or (info is not None and not info.readable)
            self._cold[row.object] = info if is_cold else None
        return self._cold[row.object] is None

    def may_give_first_text(self, row: Capture) -> bool:
        """As `is_hot`, but HTML that has no text yet is read despite a fee, as in release 0.1.0."""
        info = None if self.is_hot(row) else self._cold[row.object]
        return info is None or (info.readable and row.mime in HTML)

    def want(self, row: Capture) -> None:
        """Notes that the capture is needed, if it is cold."""
        if not self.is_hot(row):
            self._reads[row.object] += 1
            self._bytes[row.object] += row.span_length

    def reading_of(self, key: str) -> tuple[int, int]:
        """At most how many bytes and requests it takes to read what is wanted of an object."""
        return self._bytes[key], self._reads[key]

    def wanted(self) -> list[ObjectInfo]:
        """The objects whose restore would let the work be finished."""
        return [info for key in self._reads if (info := self._cold[key])]


@dataclass
class Extracted:
    cold_objects: ColdObjects
    extracted: int = 0
    updated: int = 0  # texts of an earlier release that were read again
    cold: set[str] = field(default_factory=set)  # keys of texts
    damaged: dict[str, str] = field(default_factory=dict)  # the cause, by key
    outdated: int = 0  # texts of an earlier release that still lack their links
    incomplete: int = 0  # captures whose opt-outs are not all known

    def summary(self) -> str:
        """What was extracted and what was left, in a line."""
        line = f"Extracted the text of {plural(self.extracted, 'new page')}."
        if self.updated:
            line += f" Brought {plural(self.updated, 'older text')} up to date."
        if self.cold:
            line += f" Left {plural(len(self.cold), 'page')} in cold storage unread."
        if self.damaged:
            line += f" Could not read {plural(len(self.damaged), 'page')}: run `archiver verify`."
        if self.outdated:
            line += f" Could not add the links of {plural(self.outdated, 'older text')}."
        if self.incomplete:
            line += f" Could not learn all the opt-outs of {plural(self.incomplete, 'capture')}."
        return line
