"""What `rearrange` must remember between runs. Only the holder of the catalog lock writes it."""

from dataclasses import asdict, dataclass, field

from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.store.documents import read_document, update_document

KEY = "rearrange.json"


@dataclass
class RearrangeJournal:
    last: str | None = None  # when new segments were last taken
    # The round under way, written before any of its outputs. `sources` also has those of earlier
    # rounds that are not settled. Objects that no journal names, such as a segment whose rows are
    # still to come, are never deleted.
    sources: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    retired: dict[str, str] = field(default_factory=dict)  # replaced objects, and since when
    strays: dict[str, str] = field(default_factory=dict)  # outputs that were never committed
    deleting: list[str] = field(default_factory=list)  # checked, and perhaps partly deleted
    skipped: list[str] = field(default_factory=list)  # sources that the last run could not read

    @classmethod
    def load(cls, store: Store) -> "RearrangeJournal":
        """The stored journal, or an empty one. Raises DamageError."""
        try:
            return cls(**read_document(store, KEY) or {})
        except TypeError:
            raise DamageError(KEY, 0, "it is not the journal of rearrange") from None

    def save(self, store: Store) -> None:
        """Replaces the stored journal with this one."""
        update_document(store, KEY, lambda _: asdict(self))
