"""One try of a leased URL, from leaving its queue to exactly one outcome.

    WAITING ─▶ FETCHING ─▶ RECORDING ─▶ ENDED

A stage may be passed over, but never returned to. `Frontier.next_visit` begins a visit, and
`Frontier.end` is the one place where it is counted, logged, retried or marked as done.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from archiver.frontier.domain_queue import LeasedUrl
from archiver.frontier.lane import Lane
from archiver.recording.item import Fetched


class Stage(IntEnum):
    WAITING = auto()  # it has one of the domain's connections, and has sent nothing
    FETCHING = auto()  # a request is out, or its answer is being read for links
    RECORDING = auto()  # the connection is free again, and its capture is on its way to the disk
    ENDED = auto()


class Ending(Enum):
    CAPTURED = auto()  # with a reason, only in part
    SKIPPED = auto()  # a rule left it out
    FAILED = auto()
    RETRY = auto()  # it goes back to its domain's queue
    DEFERRED = auto()  # it gets one more try, when the crawl has nothing else to do
    UNFINISHED = auto()  # the worker is failing, so it stays on the lease for the next run


@dataclass(frozen=True, slots=True)
class Outcome:
    ending: Ending
    reason: str | None = None  # a `Reason`, an HTTP status, or the word of a project's scope rule
    detail: str | None = None
    wait: float = 0.0  # seconds before a retry, or at least before the last try


CAPTURED = Outcome(Ending.CAPTURED)
POSTPONED = Outcome(Ending.RETRY)  # nothing went wrong with the URL, and no attempt is counted
UNFINISHED = Outcome(Ending.UNFINISHED)


class Visit:
    __slots__ = (
        *("exchanges", "generation", "is_probe", "lane", "leased", "origin", "reached"),
        *("refusal", "renders", "seed", "stage", "started", "target", "url"),
    )

    def __init__(self, leased: LeasedUrl, lane: Lane, generation: int, started: float) -> None:
        self.leased, self.lane = leased, lane
        self.target, self.url, self.origin = leased.target, leased.target.url, leased.origin
        self.generation = generation  # of the worker's session, whose lease it is on
        self.started = started  # by the worker's clock
        self.stage = Stage.WAITING
        self.exchanges: list[Fetched] = []  # its own, and any robots.txt that it needed
        self.is_probe = False  # its site is failing, and this visit finds out if it still is
        self.reached = False  # the URL is there: it answered, or is known from the last crawl
        self.refusal: Outcome | None = None  # decided before it began, and the spider is to hear
        self.renders = False  # it goes on in the browser, and its lane may be released meanwhile
        self.seed: str | None = None  # whose limits it counts against, if that has overrides
        lane.take_connection()

    @property
    def may_queue(self) -> bool:
        """False if its lane was lost with the session. Its URL is then fetched again."""
        return self.lane.lease.held or self.renders

    def advance(self, stage: Stage) -> None:
        """Moves on to a later stage, and gives the lane back what that stage does not need."""
        if stage <= self.stage:
            raise RuntimeError(f"The visit of {self.url} is past the stage {stage.name}")
        if self.stage is Stage.WAITING:
            self.lane.note_sent()
        if self.stage < Stage.RECORDING <= stage:
            self.lane.free_connection()
        self.stage = stage
