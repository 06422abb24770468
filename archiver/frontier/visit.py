"""A URL on its way through a crawl, and its compact form in the queue."""

from asyncio import Future
from dataclasses import dataclass
from os.path import commonprefix
from typing import TYPE_CHECKING

from archiver.capture import Capture
from archiver.state.history import Past
from archiver.web.links import Kind

if TYPE_CHECKING:
    from archiver.frontier.lane import Lane

ROBOTS_FIRST = 0
EMBEDS_NEXT = 1
_KINDS = tuple(Kind)
_STARTS = {"S": "https://www.", "s": "https://", "H": "http://www.", "h": "http://", "-": ""}
_MOST_SHARED = 94  # so that one printable character holds the number


def page_priority(level: int, rank: int) -> int:
    """Lower goes first: by the collection's level (9 is highest), then by `rank`."""
    return 2 + (9 - level) * 1000 + min(rank, 999)


@dataclass(slots=True)
class Target:
    """What the queue keeps of a URL."""

    url: str
    kind: Kind
    depth: int = 0
    referrer: str | None = None
    embeds: int = 0  # how many embeds lie between it and a page
    redirects: int = 0
    attempts: int = 0
    first: int = 0  # after a redirect, a hash of the URL that the chain began with

    def pack(self, domain: str) -> str:
        """Leaves out the domain, which names the queue, and what the referrer shares with it."""
        url, referrer = self.url, self.referrer or ""
        numbers = f"{self.kind:d}{self.depth}"
        if self.embeds or self.redirects or self.attempts:
            numbers += f".{self.embeds}"
        if self.redirects or self.attempts:
            numbers += f".{self.redirects}.{self.attempts}.{self.first}"
        code = next(code for code, start in _STARTS.items() if url.startswith(start))
        short = url[len(_STARTS[code]) :].replace(domain, "\1", 1)
        if not referrer:
            return f"{code}{numbers}\t{short}"
        shared = referrer.rfind("/") + 1
        if not url.startswith(referrer[:shared]):
            shared = len(commonprefix((url, referrer)))  # noqa: RUF071
        shared = min(shared, _MOST_SHARED)
        return f"{code}{numbers}\t{short}\t{chr(32 + shared)}{referrer[shared:]}"

    @classmethod
    def unpack(cls, data: str, domain: str) -> "Target":
        head, short, *rest = data.split("\t", 2)
        url = _STARTS[head[0]] + short.replace("\1", domain, 1)
        referrer = url[: ord(rest[0][0]) - 32] + rest[0][1:] if rest else None
        depth, *counts = map(int, head[2:].split("."))
        return cls(url, _KINDS[int(head[1])], depth, referrer, *counts)


@dataclass(slots=True, eq=False)
class Visit:
    target: Target
    lane: "Lane"
    priority: int
    ticket: int | None  # None for a robots.txt that a middleware asked for
    origin: str
    generation: int = 0  # of the session in which it left its lane
    started: float = 0.0  # when it left its lane, by the monotonic clock
    unsent: bool = False  # it has left its lane, and its request is not on the wire yet
    retry_at: float | None = None  # set when it is to go back to its lane
    origin_answers: bool = False  # its robots.txt was read, so the server exists
    past: Past | None = None
    candidate: Future[Capture | None] | None = None  # the record that a 304 would point at
    asked_about: Capture | None = None  # that record, once the request is conditional

    @property
    def url(self) -> str:
        return self.target.url


class PostponedError(Exception):
    """The visit goes back to its lane, and no attempt is counted."""


class FetchedAlreadyError(Exception):
    """The visit was for a robots.txt, which its middleware has fetched and recorded."""


class SkipError(Exception):
    """The URL is left out, for a reason that the crawl log will name."""

    def __init__(self, reason: str, detail: str | None = None, *, failed: bool = False) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
        self.failed = failed
