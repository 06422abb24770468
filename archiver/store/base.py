"""What an archive needs of a place that keeps objects.

Objects are written once and appear whole or not at all. Documents are the exception: small files,
such as the marker and the blocks, that change by compare-and-swap.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from archiver.errors import ArchiverError

NEEDS_RESTORE = ("GLACIER", "DEEP_ARCHIVE")
_FEE_FOR_READING = ("GLACIER_IR", "STANDARD_IA", "ONEZONE_IA")
INTELLIGENT_TIERING = "INTELLIGENT_TIERING"


class ExistsError(ArchiverError):
    """The key holds other bytes already."""


class BusyError(ArchiverError):
    """Another process holds the lock."""


@dataclass(frozen=True, slots=True)
class ObjectInfo:
    key: str
    size: int
    modified: datetime
    storage_class: str = "STANDARD"
    restore: Literal["pending", "ready"] | None = None
    # ARCHIVE_ACCESS or DEEP_ARCHIVE_ACCESS, if Intelligent-Tiering has archived the object.
    archive_tier: str | None = None

    @property
    def readable(self) -> bool:
        """Whether it can be read with no restore. Of a listed object, see `listing_is_enough`."""
        if self.archive_tier is not None:
            return False  # a restore ends by moving it out of that tier
        return self.storage_class not in NEEDS_RESTORE or self.restore == "ready"

    @property
    def is_hot(self) -> bool:
        """Whether its class bills neither for a retrieval nor for an early deletion."""
        return not (self.archive_tier or self.storage_class in (*NEEDS_RESTORE, *_FEE_FOR_READING))

    @property
    def has_read_fee(self) -> bool:
        """Whether it needs no restore, but each byte that is read is billed as a retrieval."""
        return self.storage_class == "GLACIER_IR"

    @property
    def listing_is_enough(self) -> bool:
        """A listing does not show the archive tiers, so only `stat` tells if this is false."""
        return self.storage_class != INTELLIGENT_TIERING

    @property
    def priced_as(self) -> str:
        """The name under which its prices are found."""
        return self.archive_tier or self.storage_class


class Store(ABC):
    """Methods are safe to call from several threads.

    They raise MissingError, ColdError or StoreError. An OutageError comes only after the retries.
    A folder also lets OSError through, with the name of the file.
    """

    location: str
    billed = False  # whether reading costs money
    remote = False  # whether it can have outages

    @abstractmethod
    def put_file(self, key: str, path: Path, sha256: str) -> None:
        """Stores and checks an object. The same bytes again are fine; others raise ExistsError."""

    @abstractmethod
    def put_bytes(self, key: str, data: bytes) -> None:
        """As `put_file`."""

    @abstractmethod
    def stream(self, key: str, offset: int = 0, length: int | None = None) -> Iterator[bytes]:
        """An object or a range of it, in bounded pieces. It ends early where the object does."""

    @abstractmethod
    def stat(self, key: str) -> ObjectInfo | None:
        """An object's size and state, or None if it does not exist."""

    @abstractmethod
    def list(self, prefix: str) -> Iterator[ObjectInfo]:
        """Everything below a prefix that ends in a slash, in the order of the keys."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """A key that is gone already is no error."""

    @abstractmethod
    def load(self, key: str) -> tuple[bytes, str] | None:
        """A document and the tag of this version of it."""

    @abstractmethod
    def swap(self, key: str, data: bytes, tag: str | None) -> bool:
        """Writes a document if its tag is still `tag` (None: if it does not exist)."""

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[Callable[[], None]]:
        """Holds a job lock or raises BusyError. A killed holder does not keep it for ever.

        It gives a function that raises StoreError if the lock was lost, as a frozen holder's is.
        """

    @abstractmethod
    def sweep(self, prefix: str, before: datetime | None = None) -> None:
        """Removes what killed writers left half written below a prefix.

        Where others may be writing, give `before`: what was touched since then stays.
        """

    @abstractmethod
    def table(self, name: str) -> tuple[str, dict[str, str]]:
        """The URI and storage options with which deltalake opens a table in this store."""

    @abstractmethod
    def sync_table(self, name: str, only: Iterable[str] | None = None) -> None:
        """Makes what deltalake has just written survive a power cut, or `only` these keys of it."""

    def scan(self, key: str) -> Iterator[bytes]:
        """A whole object that will not be read again soon."""
        return self.stream(key)

    def read(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        """As `stream`, all at once."""
        return b"".join(self.stream(key, offset, length))
