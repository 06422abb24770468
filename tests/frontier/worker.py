"""Drives a real frontier as `archiver.crawl` does, with a list in place of its open segment."""

import math
from collections import defaultdict
from functools import partial

from archiver.frontier.frontier import Frontier
from archiver.frontier.session import WorkerSession
from archiver.state.base import SessionLostError, UnreachableError
from archiver.state.history import History
from tests.frontier.visitor import Visitor

CALL = 0.002  # to the state, or back
IDLE_BEFORE_SEAL = 5


class KilledError(Exception):
    pass


class Connection:
    """A worker's way to the state. It can fail just before or just after any call."""

    def __init__(self, simulation):
        self._state, self._numbers = simulation.state, simulation.numbers
        self.names = []
        self.steps_left, self.error = math.inf, None

    def __getattr__(self, name):
        return partial(self._call, getattr(self._state, name))

    def join(self, crawl, _, ttl):
        self.names.append(f"worker{next(self._numbers)}")  # a random one would vary the ring
        return self._call(self._state.join, crawl, self.names[-1], ttl)

    def _call(self, method, *arguments, **options):
        self._step()
        result = method(*arguments, **options)
        self._step()
        return result

    def _step(self):
        self.steps_left -= 1
        if self.steps_left < 0:
            self.steps_left = math.inf
            raise self.error


class Worker:
    def __init__(self, crawl, admission):
        self.crawl, self.simulation = crawl, crawl.simulation
        self._booted = self.simulation.random.uniform(0, 10_000)  # no two clocks agree
        self.connection = Connection(self.simulation)
        self.frontier = Frontier(admission, self.clock, self._request_sync, lambda url: None)
        self.frontier.dispatcher.on_change = partial(self._wake_in, 0)
        parts = self.connection, History(self.connection), admission, self.frontier.budget
        self.session = WorkerSession(*parts, lambda name: None, self.clock)
        self.visitor = Visitor(self)
        self.segment = []  # captured URLs, and pairs of a settlement and its log entries
        self.is_alive = True
        self._committed = []  # settlements that the state has not been told of
        self._frozen_until = self._busy_at = 0
        self._wake_time = math.inf
        self._is_urgent, self._end_pause = False, None
        self._start(self._run())

    def clock(self):
        return self._booted + self.simulation.now

    # What can happen to it

    def fail_at_step(self, step, error):
        self.connection.steps_left, self.connection.error = step, error

    def freeze(self, seconds):
        self._frozen_until = self.simulation.now + seconds

    def kill(self):
        """Another worker takes its place, and mostly finds a part of its open segment."""
        if self.is_alive:
            self.is_alive, random = False, self.simulation.random
            if random.random() < 0.7:
                del self.segment[random.randint(0, len(self.segment)) :]
                self.simulation.later(random.choice((0.1, 3, 40)), self._recover)
            self.simulation.later(random.choice((0.2, 5)), self.crawl.add_worker)

    def _recover(self):
        self.commit()
        settled = defaultdict(list)
        for name, calls, tickets in self._committed:
            settled[name].append((calls, tickets))
        for name in self.connection.names:
            self.simulation.state.leave(name, settled[name])

    def commit(self):
        for entry in self.segment:
            if isinstance(entry, str):
                self.crawl.captured.append(entry)
            else:
                self._committed.append(entry[0])
                self.crawl.log += entry[1]
        self.segment = []

    # Its event loop

    def _later(self, seconds, action):
        def act():
            if self.simulation.now < self._frozen_until:
                self._later(self._frozen_until - self.simulation.now + 1e-6, action)
            elif self.is_alive:
                try:
                    action()
                except KilledError:
                    self.kill()

        self.simulation.later(seconds, act)

    def _start(self, task):
        self._later(0, partial(self._resume, task))

    def _resume(self, task):
        seconds = next(task, None)
        if seconds == "pause":
            self._pause(partial(self._resume, task))
        elif seconds is not None:
            self._later(seconds, partial(self._resume, task))

    def _pause(self, resume):
        """Until the next tick, or until the frontier asks for a sync."""

        def end():
            if self._end_pause is end:
                self._is_urgent, self._end_pause = False, None
                resume()

        self._end_pause = end
        self._later(CALL if self._is_urgent else self.simulation.tick, end)

    def _request_sync(self):
        self._is_urgent = True
        if self._end_pause:
            self._later(CALL, self._end_pause)

    def _wake_in(self, seconds):
        if self.simulation.now + seconds < self._wake_time:
            self._wake_time = self.simulation.now + seconds
            self._later(seconds, partial(self._start_visits, self._wake_time))

    def _start_visits(self, planned):
        if planned == self._wake_time:
            while visit := self.frontier.next_visit():
                self._start(self.visitor.run(visit))
            self._wake_time = math.inf
            if self.frontier.may_send:
                self._wake_in(max(0, self.frontier.dispatcher.next_time - self.clock()) + 1e-4)

    # Its syncs

    def _run(self):
        while self.is_alive:
            try:
                if self.session.join():
                    while not self.frontier.is_drained:
                        yield from self._sync()
                        yield "pause"
                    self.session.leave()
                    if self.simulation.state.finish(self.crawl.plan.key):
                        self.crawl.ended = self.simulation.now
                    elif not self.simulation.state.crawls()[self.crawl.name].over:
                        self.crawl.add_worker()  # seeds came at the last moment
                self.is_alive = False
            except (SessionLostError, UnreachableError):
                gap = self.frontier.abandon_session()
                self.commit()
                yield min(gap, self.session.ttl) + 0.2

    def _sync(self):
        frontier, committed, self._committed = self.frontier, self._committed, []
        request = frontier.prepare_sync(committed, None)
        yield CALL
        report = self.session.sync(request)
        yield CALL
        if report.settled.tickets or request.outbox.skips:
            self.segment.append((report.settled, request.outbox.skips))
        frontier.apply_sync(request, report)
        beat, now = report.heartbeat, self.simulation.now
        if not frontier.is_idle:
            self._busy_at = now
        is_last = frontier.is_idle and not (beat.queued or beat.busy or beat.deferred)
        if is_last or now - self._busy_at > IDLE_BEFORE_SEAL or len(self.segment) > 20:
            self.commit()
        self._wake_in(0)
