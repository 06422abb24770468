"""What must hold after any simulated crawl. It looks only at the web's log and what was stored."""

from collections import Counter, defaultdict
from itertools import pairwise

from archiver.policy.overrides import Overrides
from archiver.web.urls import domain_of, origin_of


def check_nothing_is_lost_in_silence(crawl):
    found = crawl.simulation.web.reachable(crawl.seeds, lambda url: url in crawl.captured)
    assert found - {*crawl.captured, *crawl.reasons} == set()


def check_all_that_works_is_captured(crawl):
    web = crawl.simulation.web
    bad = {*web.broken, *web.deadly}
    good = web.reachable(crawl.seeds, lambda url: url not in bad) - bad
    assert {url: crawl.reasons.get(url) for url in good - {*crawl.captured}} == {}


def check_each_url_ends_once(crawl):
    """Only where no worker lost its leases."""
    failed = [entry.url for entry in crawl.log if entry.outcome == "failed"]
    assert [url for url, times in Counter(crawl.captured + failed).items() if times > 1] == []
    for worker in crawl.workers:
        assert (worker.frontier.open_visits, worker.frontier.active) == (0, 0)


def check_gaps(crawl, exactly):
    """A URL that is tried again after its worker's death may be counted again."""
    failed = {entry.url for entry in crawl.log if entry.outcome == "failed"} - {*crawl.captured}
    sites, seeds = Counter(map(origin_of, failed)), failed & {*crawl.seeds}
    gaps = crawl.gaps
    counted = (Counter(gaps.sites), {*gaps.seeds}) if gaps else (Counter(), set())
    if exactly:
        assert counted == (sites, seeds)
        assert (gaps.urls if gaps else 0) == len(failed)
    else:
        assert counted[0] >= sites and counted[1] >= seeds


def delay_at(crawl, domain, time):
    plan = [crawl.plan, *(plan for since, plan in crawl.revisions if since <= time)][-1]
    return Overrides(plan.overrides).get("delay", plan.revised(crawl.settings).delay, domain)


def check_delays(simulation):
    """A new delay has to hold once a sync and a request have passed."""
    by_domain = defaultdict(list)
    for hit in simulation.web.hits:
        if hit.answer.failure is None or hit.answer.failure.answered:
            by_domain[domain_of(hit.url)].append(hit)
    for domain, hits in by_domain.items():
        for first, second in pairwise(hits):
            crawl, start = first.worker.crawl, first.time - 2 * simulation.tick
            times = [start, *(time for time, _ in crawl.revisions if start < time <= second.time)]
            delay = min(delay_at(crawl, domain, time) for time in times)
            assert second.time - first.time >= delay - 1e-6, (first, second)


def check_retry_after(simulation):
    """Only where no worker lost its leases, since a pause is stored when its lane is released."""
    hits = simulation.web.hits
    for asked in (hit for hit in hits if hit.answer.retry_after):
        start = asked.time + asked.answer.seconds
        during = (hit for hit in hits if start < hit.time < start + asked.answer.retry_after - 1e-6)
        assert [hit for hit in during if domain_of(hit.url) == domain_of(asked.url)] == []


def check_failing_sites_are_spared(simulation, most):
    for downtime in simulation.web.downtimes:
        assert len(downtime.hits) <= most, (downtime.form, downtime.seconds, len(downtime.hits))
