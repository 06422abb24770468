"""Crawl state: plain storage behind batched calls. Scope, delays and budgets are decided above it.

A URL of a running crawl is always in its domain's queue, on a worker's lease, or among the deferred
URLs that wait for the end of the crawl. Only `done` and `leave` take it away, and every call is
atomic, so any prefix of the calls (which is what a crash of the store leaves) has lost no URL.
In a cluster that holds for each domain, and `safe_calls` makes it hold between them.

A domain has one gate for the whole archive. A worker fetches from a domain only while it holds
the gate, and it holds gates only while it beats. Each call of a session is numbered, so a store
that has forgotten one of them refuses the next.

Times are in milliseconds, by the store's clock, which never goes back: when the machine's is set
back, the difference is added to it from then on. Lower priorities go first.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from archiver.errors import ArchiverError, UsageError

# Format 2 adds deferred URLs, revised plans and longer queue entries. They all end with their
# crawl, so the state has that number only from a worker's joining until no crawl is unfinished.
FORMAT = 2
FORMAT_AT_REST = 1
LOOK_AGAIN = 250  # how soon a domain whose gate is taken is tried again
RIGHT_OF_WAY = 1000  # how long an open gate is kept for the worker that waited for it


class StateError(ArchiverError):
    """The state cannot be written, and waiting will not help."""


class UnreachableError(StateError):
    """The state did not answer. The call may or may not have taken effect."""


class MovingError(UnreachableError):
    """A part of the state is on its way to another node, which takes as long as it is large."""


class EvictedError(StateError):
    """The store has dropped keys or lost a node, so its unfinished crawls may have lost URLs."""


class SessionLostError(StateError):
    """The lease ran out, the crawl ended, or the store lost some of this session's calls."""


@dataclass
class Session:
    """One worker's membership of one crawl. Its calls are made one at a time."""

    crawl: str
    worker: str
    calls: int = 0


class CrawlInfo(NamedTuple):
    key: str  # collection/id
    plan: str
    seeded: bool
    over: bool
    counts: dict[str, int]
    version: int = 0  # of the plan
    revision: str = ""  # how that version differs from `plan`


class Link(NamedTuple):
    key: int | None  # in the seen set, always with the same domain; None is queued even if seen
    domain: str
    priority: int
    data: str
    owner: str = ""  # the worker for its domain, if that has none


class Lease(NamedTuple):
    ticket: int
    priority: int
    data: str


class Batch(NamedTuple):
    """The URLs that one call leased from a domain."""

    domain: str
    leases: list[Lease]
    left: int  # still queued
    note: str  # left at the gate by its last holder


class Refill(NamedTuple):
    """A worker's request for more URLs of a domain that it holds."""

    domain: str
    most: int
    below: int  # only priorities lower than this
    gap: int  # how long the gate stays shut if its holder dies


class Release(NamedTuple):
    domain: str
    unused: list[Lease]  # they return to the head of the queue
    wait: int  # how long the gate stays shut
    why: str
    owner: str
    note: str
    keep: int  # how long the note is kept


class Turn(NamedTuple):
    """A request for the next turn at an IP address."""

    address: str
    gap: float  # how long after it the next turn comes
    longest: int  # if it is further off, it is not booked


class Heartbeat(NamedTuple):
    """What a worker learns of the crawl when it renews its session."""

    now: int
    workers: list[str]
    busy: int  # how many of them
    queued: int
    leased: int
    due: bool  # whether this worker could claim a domain
    counts: dict[str, int]
    roots: list[str]  # those after the ones that the caller has
    grown: dict[str, int]  # held domains with new URLs, and the lowest new priority
    wanted: list[str]  # held domains that another worker waits for
    deferred: int
    deferred_due: int  # when the last of them may be tried again
    version: int  # of the plan


class Waiting(NamedTuple):
    domain: str
    queued: int
    due: int | None  # None while a worker holds it
    why: str


class Overview(NamedTuple):
    now: int
    workers: dict[str, str]  # the living, with what each said of itself
    queued: int
    leased: int
    domains: int
    largest: list[Waiting]
    latest: list[Waiting]  # those that are due last
    deferred: int


Charge = tuple[int, Sequence[tuple[str, int]]]  # a key for the seen set; counters and their limits
Seen = tuple[int, str]  # a key for the seen set, and its URL's domain
Settled = tuple[int, Sequence[int]]  # the session's calls by then, and tickets


class State(ABC):
    """Safe to call from several threads. Every method may raise StateError."""

    name: str  # for messages; it holds no password

    def bind(self, archive_id: str, *, read_only: bool = False) -> None:
        """Ties the state to an archive, or refuses if it belongs to another."""
        proposed = f"{FORMAT_AT_REST} {archive_id}"
        stored = self._identity(None if read_only else proposed)
        version, _, owner = (stored or proposed).partition(" ")
        if int(version) > FORMAT:
            raise UsageError(f"The crawl state in {self.name} is of a newer release: upgrade")
        if owner != archive_id:
            raise UsageError(
                f"The crawl state in {self.name} belongs to another archive ({owner}, not "
                f"{archive_id}): give each archive its own work folder and Redis database"
            )

    def is_bound(self) -> bool:
        """Whether it has been tied to an archive."""
        return self._identity(None) is not None

    @abstractmethod
    def _identity(self, proposed: str | None) -> str | None:
        """Stores any `proposed` unless there is an identity already, and gives the stored one."""

    def check(self, crawl: str) -> None:  # noqa: B027
        """Raises EvictedError if the store may have thrown away some of the crawl."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def crawls(self) -> dict[str, CrawlInfo]:
        """The last crawl of each collection."""

    @abstractmethod
    def begin(self, collection: str, crawl: str, plan: str) -> None:
        """Starts a crawl, unless the collection has an unfinished one or has just had this one."""

    @abstractmethod
    def revise(self, crawl: str, version: int, revision: str) -> bool:
        """Stores the plan's next version. False if the crawl is over or has that one already."""

    @abstractmethod
    def seed(
        self, crawl: str, links: Sequence[Link], roots: Sequence[tuple[int, str]], last: bool
    ) -> None:
        """As `add`, with no session. A crawl cannot finish before its last seeds."""

    @abstractmethod
    def see(self, crawl: str, keys: Sequence[Seen]) -> None:
        """Adds keys to the seen set, with no session."""

    @abstractmethod
    def finish(self, crawl: str, *, alone: bool = False, force: bool = False) -> bool:
        """Ends and frees a crawl with no URL left in it (and, if `alone`, no workers)."""

    @abstractmethod
    def join(self, crawl: str, worker: str, ttl: int) -> Session | None:
        """None if the crawl is not running."""

    @abstractmethod
    def beat(
        self,
        session: Session,
        ttl: int,
        *,
        busy: bool = False,
        about: str | None = None,
        counts: Mapping[str, int] | None = None,
        roots: int = 0,
    ) -> Heartbeat:
        """Renews the session, adds to the crawl's counts, and makes expired workers leave."""

    @abstractmethod
    def leave(self, worker: str, settled: Sequence[Settled] = ()) -> None:
        """Queues a worker's leases again, but for the settled ones, and frees its domains."""

    @abstractmethod
    def add(
        self, session: Session, links: Sequence[Link], roots: Sequence[tuple[int, str]] = ()
    ) -> None:
        """Queues the links and appends the roots whose keys are not in the seen set."""

    @abstractmethod
    def defer(self, session: Session, links: Sequence[Link], wait: int) -> None:
        """Keeps links out of the queues until `recall`, which should not come within `wait`."""

    @abstractmethod
    def recall(self, session: Session, most: int) -> None:
        """Queues deferred links, those of a domain in the order in which they came."""

    @abstractmethod
    def adopt(self, session: Session, links: Sequence[Link]) -> list[int]:
        """Marks links as seen and leases them at once. Gives their tickets."""

    @abstractmethod
    def claim(self, session: Session, domains: int, each: int, gap: int) -> list[Batch]:
        """Takes the gates of due domains, nobody's first, and leases the head of their queues."""

    @abstractmethod
    def refill(self, session: Session, refills: Sequence[Refill]) -> list[Batch]:
        """Leases more from held domains."""

    @abstractmethod
    def release(self, session: Session, releases: Sequence[Release]) -> None: ...

    def safe_calls(self, session: Session) -> int:
        """How many of its calls cannot be lost while a later one is kept. It does not block."""
        return session.calls

    @abstractmethod
    def done(self, session: Session, tickets: Sequence[int]) -> None:
        """Only for URLs whose links were added in safe calls."""

    @abstractmethod
    def spend(self, session: Session, charges: Sequence[Charge]) -> list[str | None]:
        """For each charge, a counter that is at its limit, or None if it is (or was) paid."""

    @abstractmethod
    def tally(self, session: Session, amounts: Mapping[str, int]) -> dict[str, tuple[int, int]]:
        """Adds to sums. Gives each one's total and the time when it was first named."""

    @abstractmethod
    def book_turns(self, turns: Sequence[Turn]) -> list[int]:
        """How long each has to wait. All crawls share an address's turns."""

    @abstractmethod
    def put_notes(self, session: Session, notes: Mapping[str, str]) -> None:
        """Notes are shared by a crawl's workers, and freed with it."""

    @abstractmethod
    def notes(self, crawl: str, names: Sequence[str]) -> list[str | None]: ...

    @abstractmethod
    def overview(self, crawl: str, most: int) -> Overview: ...

    @abstractmethod
    def waiting(self, crawl: str, domain: str | None = None) -> Iterator[tuple[str, str]]:
        """The domain and data of each URL that is queued or deferred. Not a snapshot.

        While the crawl stands still, the order stays the same.
        """

    @abstractmethod
    def leases(self, crawl: str) -> Iterator[tuple[str, int, str, str]]:
        """The worker, ticket, domain and data of each URL on a lease. Not a snapshot."""

    @abstractmethod
    def get(self, table: str, keys: Sequence[int]) -> list[bytes | None]:
        """Tables outlast crawls. Their keys are signed 64-bit hashes."""

    @abstractmethod
    def put(self, table: str, items: Mapping[int, bytes | None]) -> None:
        """None deletes."""

    @abstractmethod
    def edit_gate_note(self, domain: str, edit: Callable[[str], str]) -> None:
        """Replaces the note that the domain's last holder left, if there is one."""

    def scrub(self) -> None:  # noqa: B027
        """Leaves nothing that was deleted in the state's files, where those are ours."""

    @abstractmethod
    def scan(self, table: str) -> Iterator[bytes]:
        """Every value, at least once."""
