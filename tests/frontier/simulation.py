"""Crawls of a made-up web on a fake clock, with the real frontier, sessions and SQLite state.

A task is a generator that yields the seconds for which it sleeps.
"""

import heapq
import random
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from archiver.archive.crawls import CrawlRecord
from archiver.config.settings import Settings
from archiver.frontier.admission import Admission, ensure_seeded
from archiver.frontier.plan import Plan, fingerprint
from archiver.frontier.revision import Change, change_plan
from archiver.policy.gaps import Gaps
from archiver.state.sqlite import SqliteState
from tests.frontier.web import Web
from tests.frontier.worker import Worker

EPOCH = 1_800_000_000


class Simulation:
    def __init__(self, seed=0, tick=0.1):
        """`tick` is the longest time between two syncs of a worker."""
        self.random, self.tick, self.now = random.Random(seed), tick, 0.0
        self.web = Web()
        path = Path(mkdtemp(dir="."), "state.sqlite")
        self.state = SqliteState(path, lambda: EPOCH + self.now)
        self.crawls = []
        self.numbers = count()
        self._events = []

    def later(self, seconds, action):
        heapq.heappush(self._events, (self.now + seconds, next(self.numbers), action))

    def crawl(self, seeds, workers=1, overrides=(), **settings):
        self.crawls.append(Crawl(self, [*seeds], Settings(**settings), overrides))
        for _ in range(workers):
            self.crawls[-1].add_worker()
        return self.crawls[-1]

    def run(self, longest=3000):
        """Until every crawl has ended."""
        steps = 0
        while any(crawl.ended is None for crawl in self.crawls):
            self.now, _, action = heapq.heappop(self._events)
            steps += 1
            assert self.now < longest and steps < 300_000, "the crawl does not end"
            action()


class Crawl:
    """One collection's crawl, and what its workers have committed."""

    def __init__(self, simulation, seeds, settings, overrides):
        self.simulation, self.state = simulation, simulation.state
        self.seeds, self.settings, self.name = seeds, settings, settings.collection
        record = CrawlRecord(self.name, "1", "2027-01-15T08:00:00Z", False, None, "", 0)
        values = Plan.shared_values(settings)
        self.plan = Plan(record, fingerprint(seeds), seeds[0], False, True, values, overrides)
        ensure_seeded(self.state, Admission(self.plan, settings, seeds, False))
        self.workers = []
        self.captured = []  # the URLs that answered 200
        self.log = []
        self.robots = set()  # the sites whose robots.txt is known
        self.revisions = []  # the time of each, with the plan that it made
        self.ended = None

    def add_worker(self):
        info = self.state.crawls()[self.name]
        plan = Plan.load(info.plan).with_revision(info.version, info.revision)
        self.workers.append(Worker(self, Admission(plan, self.settings, [], True)))
        return self.workers[-1]

    def revise(self, seeds=(), overrides=None, **settings):
        if self.ended is None:
            change = Change("steer", {}, settings, overrides, seeds)
            plan = change_plan(self.state, self.name, lambda _: change)
            self.revisions.append((self.simulation.now, plan))
            self.seeds += seeds

    def pause(self, domain=None):
        self._change_pauses("pause", lambda pauses, now: pauses.begun(domain, now))

    def resume(self, domain=None):
        self._change_pauses("resume", lambda pauses, now: pauses.ended(domain, now))

    def _change_pauses(self, action, changed):
        def decide(plan):
            now = self.state.overview(plan.key, 1).now / 1000
            return Change(action, pauses=changed(plan.pauses, now))

        if self.ended is None:
            change_plan(self.state, self.name, decide)

    @property
    def hits(self):
        return [hit for hit in self.simulation.web.hits if hit.worker.crawl is self]

    @property
    def reasons(self):
        """The log's last word on each URL that was not captured."""
        return {entry.url: entry.reason for entry in self.log if entry.url not in self.captured}

    @property
    def gaps(self):
        return Gaps.of(self.state.crawls()[self.name].counts)
