"""The collections that a reader shows, as `serve --collection` names them.

The others are not withheld, as by a block: to that reader they do not exist. But a revisit may
have its original in one of them. Its own crawl received those very bytes, so it is read from
there, and nothing else of the original is shown.
"""

from dataclasses import dataclass, replace

from archiver.capture import Capture
from archiver.catalog.query import Query, each
from archiver.catalog.references import names_no_original


@dataclass(frozen=True)
class Published:
    names: tuple[str, ...] = ()  # with none, every collection is

    def __contains__(self, collection: object) -> bool:
        return not self.names or collection in self.names

    def has(self, row: Capture) -> bool:
        """Whether the row is of a published collection."""
        return row.collection in self

    def may_stand_for(self, revisit: Capture, original: Capture) -> bool:
        """A bare "not modified" is only guessed to mean the page before it, which is not enough."""
        return self.has(original) or not names_no_original(revisit)

    def narrow(self, query: Query) -> Query | None:
        """The query for published captures alone, or None if it asks only for others."""
        if not self.names:
            return query
        names = tuple(name for name in each(query.collection) or self.names if name in self)
        return replace(query, collection=names) if names else None


EVERYTHING = Published()
