"""A worker's session with the state. One thread calls all of its methods that block."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from archiver.frontier.admission import Admission, ensure_seeded
from archiver.frontier.domain_lease import FIRST_BATCH
from archiver.frontier.outbox import Outbox
from archiver.frontier.plan import Plan
from archiver.frontier.target import Target
from archiver.policy.budget import Budget
from archiver.recording.journal import Settlement
from archiver.state import base
from archiver.state.base import Batch, Charge, Heartbeat, Refill, Release, SessionLostError, State
from archiver.state.history import History, Past

T = TypeVar("T")
_PART = 2000  # Redis serves nobody else during a call


@dataclass
class SyncRequest:
    """All that a worker tells the state, and asks of it, at one sync."""

    outbox: Outbox
    committed: list[Settlement]
    releases: list[Release]
    refills: list[Refill]
    claims: int  # how many more domains it can take
    gap: float  # how long those stay shut if it dies
    recall: bool  # the deferred URLs are to be queued
    busy: bool
    about: str | None  # for `archiver status`


@dataclass
class SyncReport:
    heartbeat: Heartbeat
    deadline: float  # no request may start after it, since the lease may then have run out
    settled: Settlement
    refilled: list[Batch]
    claimed: list[Batch]
    targets: dict[int, tuple[Target, Past | None]]  # by ticket
    cookies: dict[str, str | None]
    sums: dict[str, tuple[int, int]]
    plan: Plan | None  # if it is new to the worker; the heartbeat then has all the roots


def cookie_note(domain: str) -> str:
    """The name of the note that holds a domain's cookies."""
    return f"cookies {domain}"


def _parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + _PART] for at in range(0, len(items), _PART))


class WorkerSession:
    def __init__(
        self,
        state: State,
        history: History,
        admission: Admission,
        budget: Budget,
        on_join: Callable[[str], None],
        clock: Callable[[], float],
    ) -> None:
        """`on_join` is given each name before the worker joins under it."""
        self._state, self._history, self._admission = state, history, admission
        self._budget, self._on_join, self._clock = budget, on_join, clock
        self._settings, self._plan = admission.settings, admission.plan
        # The rest of the lease is for another worker to notice, and for the domain's delay.
        self.ttl = 0.8 * self._settings.lease_seconds
        self.take_seeds: Callable[[base.Session, Outbox], None] | None = None
        self._session: base.Session | None = None
        self._version: int | None = None  # of the plan that the worker has been given
        self._roots = 0  # how many it has been given since

    @property
    def is_open(self) -> bool:
        """The worker has joined, and has not left."""
        return self._session is not None

    def join(self) -> bool:
        """Joins the crawl under a new name. False if the crawl is over."""
        # First, since what follows would take a dropped crawl for one whose start was forgotten.
        self._state.check(self._plan.key)
        self.leave()
        ensure_seeded(self._state, self._admission)
        name = f"{socket.gethostname().partition('.')[0]}-{os.getpid()}-{os.urandom(3).hex()}"
        self._on_join(name)
        self._session = self._state.join(self._plan.key, name, int(self.ttl * 1000))
        self._version = None
        return self.is_open

    def leave(self) -> None:
        """Frees the worker's domains, and queues again whatever it still has on lease."""
        if self._session is not None:
            self._state.leave(self._session.worker)
            self._session = None

    def _current(self) -> base.Session:
        if self._session is None:
            raise SessionLostError("This worker has not joined")
        return self._session

    def spend(self, charges: list[Charge]) -> list[str | None]:
        """As `State.spend`."""
        return self._state.spend(self._current(), charges)

    def may_report(self, committed: list[Settlement]) -> bool:
        """Whether the links of these URLs are safe, so that a sync may call them done."""
        if (session := self._session) is None:
            return True
        safe = self._state.safe_calls(session)
        return all(s.calls <= safe for s in committed if s.tickets and s.worker == session.worker)

    def sync(self, request: SyncRequest) -> SyncReport:
        """Raises SessionLostError or UnreachableError, after which only `join` helps."""
        state, session, outbox = self._state, self._current(), request.outbox
        adopted = self._send(session, request)
        refilled = state.refill(session, request.refills) if request.refills else []
        claimed = []
        if request.claims:
            claimed = state.claim(session, request.claims, FIRST_BATCH, int(request.gap * 1000))
        domains, sums = [batch.domain for batch in claimed], {}
        if self._budget.is_metered:
            amounts = dict.fromkeys(self._budget.places(domains), 0) | outbox.amounts
            sums = state.tally(session, amounts)
        deadline = self._clock() + 0.9 * self.ttl
        # The beat comes last, so a URL never arrives before the root that covers it.
        heartbeat, plan = self._beat(session, request, request.busy or bool(claimed))
        settled = Settlement(session.worker, session.calls, outbox.finished + adopted)
        targets, cookies = self._targets([*refilled, *claimed]), self._cookies(domains)
        return SyncReport(
            heartbeat, deadline, settled, refilled, claimed, targets, cookies, sums, plan
        )

    def _send(self, session: base.Session, request: SyncRequest) -> list[int]:
        """Gives the tickets of the adopted links."""
        state, outbox = self._state, request.outbox
        if outbox.roots:
            state.add(session, (), outbox.roots)
        for links in _parts(outbox.requests):
            state.add(session, links)
        for keys in _parts(outbox.requested):
            state.see(session.crawl, keys)
        for links in _parts(outbox.links):
            state.add(session, links)
        if request.recall:
            state.recall(session, _PART)
        for links in _parts(outbox.deferred):
            state.defer(session, links, int(outbox.deferred_wait * 1000))
        adopted = state.adopt(session, outbox.adopted) if outbox.adopted else []
        if outbox.notes:
            state.put_notes(session, outbox.notes)
        done = [t for s in request.committed if s.worker == session.worker for t in s.tickets]
        for tickets in _parts(done):
            state.done(session, tickets)
        if request.releases:
            state.release(session, request.releases)
        if self.take_seeds:
            self.take_seeds(session, outbox)
        return adopted

    def _beat(
        self, session: base.Session, request: SyncRequest, busy: bool
    ) -> tuple[Heartbeat, Plan | None]:
        ttl, counts = int(self.ttl * 1000), request.outbox.counts
        known = 0 if self._version is None else self._roots
        heartbeat = self._state.beat(
            session, ttl, busy=busy, about=request.about, counts=counts, roots=known
        )
        if heartbeat.version == self._version:
            self._roots += len(heartbeat.roots)
            return heartbeat, None
        if known:  # the scope is built anew, from the first root on
            again = self._state.beat(session, ttl, busy=busy)
            grown = {**again.grown, **heartbeat.grown}
            heartbeat = again._replace(grown=grown, wanted=heartbeat.wanted + again.wanted)
        plan = self._plan
        if heartbeat.version != plan.version:
            info = self._state.crawls().get(plan.slot)
            if info is None or info.key != plan.key:
                raise SessionLostError("The crawl has ended")
            plan = self._plan = plan.with_revision(info.version, info.revision)
        self._version, self._roots = plan.version, len(heartbeat.roots)
        return heartbeat, plan

    def _targets(self, batches: list[Batch]) -> dict[int, tuple[Target, Past | None]]:
        targets = {
            lease.ticket: Target.unpack(lease.data, batch.domain)
            for batch in batches
            for lease in batch.leases
        }
        pasts: list[Past | None] = [None] * len(targets)
        if targets and not self._plan.first and not self._plan.record.clean:
            urls = [target.url for target in targets.values()]
            pasts = self._history.pasts(self._plan.record.collection, urls)
        return dict(zip(targets, zip(targets.values(), pasts, strict=True), strict=True))

    def _cookies(self, domains: list[str]) -> dict[str, str | None]:
        if not (domains and self._settings.cookies):
            return {}
        notes = self._state.notes(self._plan.key, [*map(cookie_note, domains)])
        return dict(zip(domains, notes, strict=True))
