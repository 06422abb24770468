"""A crawl's plan is changed while it runs."""

import pytest

from archiver.config.collection import Override
from archiver.errors import UsageError
from tests.frontier.simulation import Simulation
from tests.frontier.web import error

SITES = [f"http://site{number}.test" for number in range(6)]


def running(pages=20, workers=3, **settings):
    simulation = Simulation()
    seeds = [simulation.web.add_site(site, pages, branches=pages)[0] for site in SITES]
    return simulation, simulation.crawl(seeds, workers, **settings)


def times(crawl, site):
    return [int(hit.time) for hit in crawl.hits if hit.url.startswith(site)]


def test_a_delay_and_an_override_hold_from_the_next_sync_of_each_worker():
    simulation, crawl = running(pages=8)
    overrides = [Override("site0.test", delay=2)]
    simulation.later(3.7, lambda: crawl.revise(delay=4, overrides=overrides))
    simulation.run()
    assert len({hit.worker for hit in crawl.hits if hit.time > 4}) == 3
    assert times(crawl, SITES[0]) == [0, 1, 2, 3, 5, 7, 9, 11, 13]
    for site in SITES[1:]:
        assert times(crawl, site) == [0, 1, 2, 3, 7, 11, 15, 19, 23]


def test_a_lower_delay_ends_a_wait_that_has_begun():
    simulation, crawl = running(pages=4, workers=1, delay=4)
    simulation.later(5.2, lambda: crawl.revise(delay=0.1))
    simulation.run()
    assert times(crawl, SITES[0]) == [0, 4, 5, 5, 5]


def test_a_worker_that_joins_later_follows_the_revision_and_not_its_own_settings():
    simulation, crawl = running(workers=1)
    simulation.later(2.5, lambda: crawl.revise(exclude=("/1.$",), delay=2))
    simulation.later(2.5, crawl.workers[0].kill)
    simulation.run()
    assert crawl.reasons == {f"{site}/{n}": "excluded" for site in SITES for n in range(10, 20)}
    late = [hit.time for hit in crawl.hits if hit.url.startswith(SITES[0])][3:]
    assert late[-1] - late[0] >= 2 * (len(late) - 1) > 0


def test_a_page_that_is_excluded_is_not_asked_for_as_a_witness():
    simulation, crawl = running(pages=3, workers=1)
    simulation.web.broken[f"{SITES[0]}/2"] = error(500)
    simulation.later(2.5, lambda: crawl.revise(exclude=("/1$",)))
    simulation.run()
    assert times(crawl, f"{SITES[0]}/1") == [2]
    assert crawl.ended < 60


def test_an_added_seed_widens_the_scope():
    simulation, crawl = running(pages=5)
    added = simulation.web.add_site("http://new.test", 10)
    simulation.later(2, lambda: crawl.revise(seeds=[added[0], f"{SITES[0]}/0"]))
    simulation.run()
    # The seed that the crawl had already is fetched once more.
    assert (len(crawl.captured), len({*crawl.captured}), crawl.log) == (41, 6 * 5 + 10, [])


@pytest.mark.parametrize("limit", [15, 50])
def test_a_limit_of_pages_can_be_lowered_and_raised(limit):
    simulation, crawl = running(max_pages=30)
    simulation.later(1.5, lambda: crawl.revise(max_pages=limit))
    simulation.run()
    assert (len(crawl.captured), len(crawl.reasons)) == (limit, 120 - limit)


def test_a_limit_that_the_crawl_did_not_have_counts_from_the_revision():
    simulation, crawl = running()
    simulation.later(2.7, lambda: crawl.revise(max_pages=20))
    simulation.run()
    assert len(crawl.captured) == sum(hit.time < 2.7 for hit in crawl.hits) - len(SITES) + 20


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"segment_size": 1}, "cannot be changed"),
        ({"exclude": ["("]}, "exclude"),
        ({"delay": None}, "delay"),
        ({"traps": {"nonsense": 1}}, "Unknown trap rule"),
        ({"overrides": [Override("www.a.test", delay=1)]}, "registered domain"),
        ({"seeds": ["not a url"], "delay": 2}, "not a url"),
    ],
)
def test_a_bad_revision_is_refused_and_changes_nothing(change, cause):
    simulation, crawl = running()
    with pytest.raises(UsageError, match=cause):
        crawl.revise(**change)
    assert simulation.state.crawls()["default"].version == 0


def test_a_pause_holds_from_the_next_sync_and_is_not_charged_to_the_time_limit():
    simulation, crawl = running(pages=8, max_time=12)
    simulation.later(3.5, crawl.pause)
    simulation.later(100.5, crawl.resume)
    simulation.run()
    for site in SITES:
        assert times(crawl, site) == [0, 1, 2, 3, 100, 101, 102, 103, 104]
    assert crawl.reasons == {}


def test_a_paused_domain_waits_alone():
    simulation, crawl = running(pages=6)
    simulation.later(1.5, lambda: crawl.pause("site0.test"))
    simulation.later(50.5, crawl.resume)
    simulation.run()
    assert times(crawl, SITES[0]) == [0, 1, 50, 51, 52, 53, 54]
    assert times(crawl, SITES[1]) == [*range(7)]


@pytest.mark.parametrize("domain", [None, "site0.test"])
def test_a_pause_does_not_hold_up_another_collection(domain):
    simulation, crawl = running(pages=8, workers=1)
    simulation.later(0.5, lambda: crawl.pause(domain))
    simulation.later(100.5, crawl.resume)
    other = simulation.crawl(crawl.seeds[:1], collection="other")
    simulation.run()
    assert len(times(other, SITES[0])) == 9
    assert max(times(other, SITES[0])) < 20
    assert len(times(crawl, SITES[0])) == 9
