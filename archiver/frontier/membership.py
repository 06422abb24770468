"""A worker's session with the state. All of it runs on one thread, off the event loop."""

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from archiver.frontier.admission import Admission, ensure_seeded
from archiver.frontier.budget import Budget
from archiver.frontier.outbox import Outbox
from archiver.frontier.visit import Target
from archiver.recording.folder import WorkFolder
from archiver.recording.journal import Settlement
from archiver.state.base import Charge, Pulse, Release, Session, SessionLostError, State, Turn, Want
from archiver.state.history import History, Past

FIRST_BATCH = 8
_PART = 2000  # Redis serves nobody else during a call


@dataclass
class Errand:
    """One trip to the state."""

    outbox: Outbox
    committed: list[Settlement]
    releases: list[Release]
    wants: list[Want]
    claims: int
    busy: bool
    about: str | None


@dataclass
class Report:
    pulse: Pulse
    fence: float
    settled: Settlement
    refills: list[Turn]
    claimed: list[Turn]
    targets: dict[int, tuple[Target, Past | None]]  # by ticket
    cookies: dict[str, str | None]
    sums: dict[str, tuple[int, int]] = field(default_factory=dict)


def cookie_note(domain: str) -> str:
    return f"cookies {domain}"


class Membership:
    def __init__(
        self,
        state: State,
        history: History,
        admission: Admission,
        budget: Budget,
        folder: WorkFolder,
    ) -> None:
        self.state, self._history, self._admission = state, history, admission
        self._budget, self._folder = budget, folder
        self._settings, self._plan = admission.settings, admission.plan
        # The rest of the lease is for another worker to notice, and for the domain's delay.
        self.ttl = 0.8 * self._settings.lease_seconds
        self.session: Session | None = None
        self.take_seeds: Callable[[Session, Outbox], None] | None = None
        self._roots = 0

    def join(self) -> bool:
        """Under a new name. False if the crawl is over."""
        self.leave()
        ensure_seeded(self.state, self._admission)
        name = f"{socket.gethostname().partition('.')[0]}-{os.getpid()}-{os.urandom(3).hex()}"
        self._folder.note_worker(name)
        self.session = self.state.join(self._plan.key, name, int(self.ttl * 1000))
        self._roots = 0
        return self.session is not None

    def leave(self) -> None:
        if self.session is not None:
            self.state.leave(self.session.worker)
            self.session = None

    def _current(self) -> Session:
        if self.session is None:
            raise SessionLostError("This worker has not joined")
        return self.session

    def spend(self, charges: list[Charge]) -> list[str | None]:
        return self.state.spend(self._current(), charges)

    def run(self, errand: Errand) -> Report:
        state, session, outbox = self.state, self._current(), errand.outbox
        # Roots go first and the beat last, so a URL never arrives before the root that covers it.
        for at in range(0, max(len(outbox.links), bool(outbox.roots)), _PART):
            state.add(session, outbox.links[at : at + _PART], () if at else outbox.roots)
        adopted = state.adopt(session, outbox.adopted) if outbox.adopted else []
        if outbox.notes:
            state.put_notes(session, outbox.notes)
        tickets = [t for s in errand.committed if s.worker == session.worker for t in s.tickets]
        for at in range(0, len(tickets), _PART):
            state.done(session, tickets[at : at + _PART])
        if errand.releases:
            state.release(session, errand.releases)
        if self.take_seeds:
            self.take_seeds(session, outbox)
        refills = state.refill(session, errand.wants) if errand.wants else []
        gap = int(self._settings.delay * 1000)
        claimed = state.claim(session, errand.claims, FIRST_BATCH, gap) if errand.claims else []
        domains, sums = [turn.domain for turn in claimed], {}
        if self._budget.is_metered:
            amounts = dict.fromkeys(self._budget.places(domains), 0) | outbox.amounts
            sums = state.tally(session, amounts)
        asked = monotonic()
        pulse = state.beat(
            session,
            int(self.ttl * 1000),
            busy=errand.busy or bool(claimed),
            about=errand.about,
            counts=outbox.counts,
            roots=self._roots,
        )
        self._roots += len(pulse.roots)
        settled = Settlement(session.worker, session.calls, outbox.finished + adopted)
        targets = self._targets([*refills, *claimed])
        fence = asked + 0.9 * self.ttl
        return Report(
            pulse, fence, settled, refills, claimed, targets, self._cookies(domains), sums
        )

    def _targets(self, turns: list[Turn]) -> dict[int, tuple[Target, Past | None]]:
        targets = {x.ticket: Target.unpack(x.data, t.domain) for t in turns for x in t.leases}
        pasts: list[Past | None] = [None] * len(targets)
        if targets and not self._plan.first and not self._plan.record.clean:
            urls = [target.url for target in targets.values()]
            pasts = self._history.pasts(self._plan.record.collection, urls)
        return dict(zip(targets, zip(targets.values(), pasts, strict=True), strict=True))

    def _cookies(self, domains: list[str]) -> dict[str, str | None]:
        if not (domains and self._settings.cookies):
            return {}
        notes = self.state.notes(self._plan.key, [*map(cookie_note, domains)])
        return dict(zip(domains, notes, strict=True))
