"""Seeded schedules of failures, kills and revisions, checked against a plain model.

For a longer run: SCHEDULES=2000 pytest tests/frontier/test_schedules.py
"""

import os
import re
from collections import Counter
from functools import partial

import pytest

from archiver.config.collection import Override
from archiver.state.base import UnreachableError
from archiver.web.links import Kind
from archiver.web.urls import domain_of, origin_of
from tests.frontier import model
from tests.frontier.simulation import Simulation
from tests.frontier.web import FORMS, error
from tests.frontier.worker import KilledError

seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEDULES", "6"))))
SITES = ("http://a.test", "https://www.a.test", "http://b.test", "http://c.test:81")
CDN = "http://cdn.test"
NO_SERVER = ("refused", "no such name", "not-http")
# After a kill a seed has no witness, so an answer that is not HTTP is taken for its own.
RETRIED = [form for form in FORMS if form != "not-http"]
BROKEN = (error(500), error(503), FORMS["hang-up"], FORMS["silence"], FORMS["not-http"])


class Schedule(Simulation):
    """Random sites, and methods that add one kind of trouble each."""

    def __init__(self, seed):
        super().__init__(seed, tick=1.0)
        random, web = self.random, self.web
        self.sites = random.sample(SITES, random.randint(1, 3))
        self.seeds = [f"{site}/0" for site in self.sites]
        self.pages, self.images = [], []
        for site in self.sites:
            self.pages += web.add_site(site, random.randint(2, 25), random.choice((1, 2, 3, 30)))
        for number, page in enumerate(self.pages):
            if random.random() < 0.2:
                web.links[page].append((random.choice(self.pages), Kind.PAGE))
            if random.random() < 0.2:
                self.images.append(f"{random.choice((origin_of(page), CDN))}/{number}.png")
                web.links[page].append((self.images[-1], Kind.EMBED))

    def start(self, **settings):
        choose = self.random.choice
        usual = {"delay": choose((0, 0.1, 1)), "per_domain": choose((1, 1, 4))}
        usual |= {"workers": choose((1, 2, 3)), "lease_seconds": 10, "outage_patience": 120}
        return self.crawl(self.seeds, **usual | settings)

    def add_outages(self, shortest=1, longest=60, forms=FORMS):
        random = self.random
        for site in self.sites:
            form, after = random.choice([*forms]), random.choice((0, 1, 2, 3, 5, 8, 13))
            if form in NO_SERVER:
                after += 1  # at first contact, that is taken for a mistake in the seed
            seconds = random.uniform(shortest, longest)
            if form == "not-http":  # it is never retried, so only a witness can excuse it
                seconds, after = seconds + 30, after + 1
            self.web.fail(site, form, seconds, after)

    def add_broken_urls(self):
        random, share = self.random, self.random.choice((0.05, 0.2, 0.5))
        for url in self.pages + self.images:
            if url not in self.seeds and random.random() < share:
                self.web.broken[url] = random.choice(BROKEN)

    def add_flaky_urls(self):
        for url in self.random.sample(self.pages, len(self.pages) // 5):
            self.web.flaky[url] = self.random.randint(1, 3)

    def add_deadly_url(self):
        url = self.random.choice([page for page in self.pages if page not in self.seeds])
        self.web.deadly[url] = self.random.uniform(1, 20)

    def add_accidents(self, crawl):
        span = self.random.choice((1, 10, 60))
        for _ in range(self.random.randint(1, 5)):
            self.later(self.random.uniform(0, span), partial(self._have_accident, crawl))

    def _have_accident(self, crawl):
        random = self.random
        worker = random.choice([w for w in crawl.workers if w.is_alive] or crawl.workers)
        accidents = (
            worker.kill,
            partial(worker.freeze, random.uniform(7.5, 20)),
            partial(worker.fail_at_step, random.randrange(40), KilledError()),
            partial(worker.fail_at_step, random.randrange(40), UnreachableError("It is down")),
        )
        random.choice(accidents)()

    def run_and_check(self, *, accidents=False):
        self.run()
        model.check_delays(self)
        for crawl in self.crawls:
            model.check_nothing_is_lost_in_silence(crawl)
            model.check_gaps(crawl, exactly=not accidents)
            if not accidents:
                model.check_each_url_ends_once(crawl)
                model.check_retry_after(self)


@seeded
def test_an_outage_shorter_than_the_patience_costs_nothing(seed):
    schedule = Schedule(seed)
    schedule.add_outages(shortest=10)
    # With no retries and no last round, a URL that was charged once would be lost.
    crawl = schedule.start(**({"retries": 0, "retry_at_end": False} if seed % 2 else {}))
    schedule.run_and_check()
    model.check_all_that_works_is_captured(crawl)
    model.check_failing_sites_are_spared(schedule, most=30)


@seeded
def test_broken_urls_do_not_hold_their_site_up(seed):
    schedule = Schedule(seed)
    schedule.add_broken_urls()
    crawl = schedule.start(outage_patience=10_000)  # longer than a simulation may take
    schedule.run_and_check()
    model.check_all_that_works_is_captured(crawl)
    tries = Counter(hit.url for hit in crawl.hits if hit.url in schedule.web.broken)
    assert max(tries.values(), default=0) <= 10


@seeded
def test_failing_urls_amid_outages(seed):
    schedule = Schedule(seed)
    schedule.add_outages()
    schedule.add_broken_urls()
    schedule.add_flaky_urls()
    crawl = schedule.start(outage_patience=600)
    schedule.run_and_check()
    model.check_all_that_works_is_captured(crawl)


@seeded
def test_a_url_that_brings_its_server_down_costs_only_itself(seed):
    schedule = Schedule(seed)
    schedule.add_deadly_url()
    crawl = schedule.start()
    schedule.run_and_check()
    model.check_all_that_works_is_captured(crawl)
    assert len(schedule.web.downtimes) <= 10


@seeded
def test_an_outage_longer_than_the_patience_leaves_gaps_that_are_counted(seed):
    schedule = Schedule(seed)
    schedule.add_outages(longest=300)
    schedule.start(outage_patience=30)
    schedule.run_and_check()
    model.check_failing_sites_are_spared(schedule, most=48)


@seeded
def test_kills_and_lost_sessions_lose_nothing(seed):
    schedule = Schedule(seed)
    if seed % 2:
        schedule.add_outages(forms=RETRIED)
    if seed % 3:
        schedule.add_broken_urls()
    crawl = schedule.start(overrides=(Override("a.test", delay=2),) if seed % 5 == 0 else ())
    schedule.add_accidents(crawl)
    schedule.run_and_check(accidents=True)
    model.check_all_that_works_is_captured(crawl)


@pytest.mark.parametrize("error", [KilledError(), UnreachableError("It is down")], ids=repr)
def test_nor_does_a_failure_at_any_step_of_a_short_crawl(error):
    for step in range(60):
        simulation = Simulation(step, tick=2)
        crawl = simulation.crawl(simulation.web.add_site(SITES[0], 4, branches=1)[:1], delay=0)
        crawl.workers[0].fail_at_step(step, error)
        simulation.run()
        model.check_all_that_works_is_captured(crawl)


@seeded
def test_two_collections_share_their_domains(seed):
    schedule = Schedule(seed)
    schedule.add_outages(longest=20, forms=[form for form in FORMS if form not in NO_SERVER])
    crawls = [schedule.start(collection=name) for name in ("one", "two")]
    if seed % 2:
        schedule.add_accidents(crawls[0])
    schedule.run_and_check(accidents=bool(seed % 2))
    for crawl in crawls:
        model.check_all_that_works_is_captured(crawl)


@seeded
def test_limits_hold_across_workers_and_failures(seed):
    schedule = Schedule(seed)
    schedule.add_outages(forms=RETRIED)
    schedule.add_flaky_urls()
    name = schedule.random.choice(("max_pages", "domain_max_pages", "max_time", "max_bytes"))
    limit = schedule.random.randint(1, 20) * (1000 if name == "max_bytes" else 1)
    crawl = schedule.start(**{name: limit})
    has_accidents = "pages" in name and seed % 2 == 1
    if has_accidents:
        schedule.add_accidents(crawl)
    schedule.run_and_check(accidents=has_accidents)
    assert {*crawl.reasons.values()} <= {name.replace("_", "-")}
    pages = {*crawl.captured} & {*schedule.pages}
    if name == "max_pages" and has_accidents:  # a page that a kill lost may stay paid for
        assert len(pages) <= limit
    elif name == "max_pages":
        assert len(pages) == min(limit, len(schedule.pages))
    elif name == "domain_max_pages":
        assert max(Counter(map(domain_of, pages)).values()) <= limit
    elif name == "max_time":
        assert crawl.ended < limit + 25  # for the requests under way, and the last commits
    elif crawl.reasons:
        assert sum(1000 for hit in crawl.hits if hit.answer.status) >= limit


@seeded
def test_every_worker_follows_a_revised_plan(seed):
    schedule = Schedule(seed)
    schedule.add_outages(longest=10, forms=RETRIED)
    added = schedule.web.add_site("http://new.test", 5)
    crawl, random = schedule.start(delay=0.5), schedule.random
    for change in (
        {"delay": random.choice((0.1, 2))},
        {"exclude": ("[37]$",)},
        {"seeds": added[:1]},
        {"overrides": [Override("a.test", delay=3)]},
        {"per_domain": 2},
    ):
        schedule.later(random.uniform(0, 10), partial(crawl.revise, **change))
    schedule.later(random.uniform(0, 15), crawl.add_worker)
    if seed % 2:
        schedule.add_accidents(crawl)
    schedule.run_and_check(accidents=bool(seed % 2))
    assert {*crawl.reasons.values()} <= {"excluded"}
    for since in [time for time, plan in crawl.revisions if "exclude" in plan.changes][:1]:
        late = [hit.url for hit in crawl.hits if hit.time > since + 2 * schedule.tick + 3]
        assert [url for url in late if re.search("[37]$", url)] == []
