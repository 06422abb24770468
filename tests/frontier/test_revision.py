"""A crawl's plan is changed while it runs."""

from contextlib import closing

import pytest

from archiver.archive.core import Archive
from archiver.config.collection import Override
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.revision import revise_plan
from archiver.state.locate import connect_state
from tests.frontier.simulation import Simulation
from tests.frontier.web import error
from tests.support.cli import finish, wait_for
from tests.support.crawls import ANY_HOST, links, reasons, start_crawl, urls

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
    assert (len(crawl.captured), crawl.log) == (6 * 5 + 10, [])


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


def test_two_workers_on_redis_take_a_revision(site, redis_server):
    site.default = lambda hit: links(*(f"/{kind}{n}" for kind in ("a", "b") for n in range(5)))
    seeds = [site.url("/", f"site{n}.test") for n in range(4)]
    added = site.url("/", "new.test")
    shared = "--redis", redis_server.url, "--workers", 2
    process = start_crawl(*seeds, *ANY_HOST, *shared, "--delay", 3)
    wait_for(lambda: site.targets().count("/") == len(seeds))
    settings = Settings(redis=redis_server.url)
    with closing(connect_state(settings, Archive.open("archive").id)) as state:
        revise_plan(state, "default", {"delay": 0, "exclude": ("/b",)}, seeds=[added])
        finish(process)
        with pytest.raises(UsageError, match="no unfinished crawl"):
            revise_plan(state, "default", {"delay": 1})
    homes = [*seeds, added]
    assert urls() >= {f"{home}a{n}" for home in homes for n in range(5)}
    assert reasons() == {f"{home}b{n}": "excluded" for home in homes for n in range(5)}
