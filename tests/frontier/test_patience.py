"""When a failing site is asked again, and for how long, at the default settings."""

import math

import pytest

from archiver.frontier.visit import Ending, Outcome
from tests.frontier import model
from tests.frontier.simulation import Simulation
from tests.frontier.web import error

SITE = "http://a.test"


def times(hits, start=0):
    """In whole seconds, since each answer and each sync takes a moment."""
    return [int(hit.time - start) for hit in hits]


def crawl_through(form, seconds, after, pages=100, tick=0.1, **settings):
    simulation = Simulation(tick=tick)
    urls = simulation.web.add_site(SITE, pages)
    downtime = simulation.web.fail(SITE, form, seconds, after)
    crawl = simulation.crawl(urls[:1], **settings)
    simulation.run()
    return crawl, downtime, urls


@pytest.mark.parametrize(
    ("delay", "after", "expected"),
    [
        (1, 30, [0, 1, 2, 3, 4, 5, 7, 8, 12, 13, 21, 22]),
        (0.1, 30, [0, 0, 0, 0, 1, 1, 3, 7, 7, 15, 15]),
        (1, 0, [0, 1, 3, 7, 15]),
    ],
    ids=["delay 1", "delay 0.1", "first contact"],
)
def test_25_seconds_of_503_cost_no_page_and_few_requests(delay, after, expected):
    crawl, downtime, urls = crawl_through("503", 25, after, delay=delay)
    assert (sorted(crawl.captured), crawl.log, crawl.gaps) == (sorted(urls), [], None)
    assert times(downtime.hits, downtime.start) == expected


def test_a_site_that_refuses_connections_for_its_first_10_seconds_is_crawled_whole():
    crawl, downtime, urls = crawl_through("refused", 10, 0, pages=10)
    assert (sorted(crawl.captured), crawl.gaps) == (sorted(urls), None)
    assert times(crawl.hits[:5]) == [0, 1, 3, 7, 15]
    assert len(downtime.hits) == 4


@pytest.mark.parametrize(
    ("form", "expected"), [("no such name", [0, 1]), ("refused", [0, 1, 3, 7, 15])]
)
def test_a_mistyped_host_fails_in_seconds(form, expected):
    crawl, _, urls = crawl_through(form, math.inf, 0)
    assert times(crawl.hits) == expected
    assert crawl.ended < expected[-1] + 1
    assert crawl.gaps.seeds == urls[:1]


def test_a_site_that_answered_is_waited_for_ten_minutes_and_then_once_more():
    crawl, downtime, _ = crawl_through("refused", math.inf, 5, pages=10, tick=1)
    probes = [0, 1, 3, 7, 15, 31, 63, *range(127, 600, 64), 600]
    assert times(downtime.hits[:-1], downtime.start) == probes
    assert 608 <= downtime.hits[-1].time - downtime.start < 611
    assert crawl.gaps.sites == {SITE: 6}


@pytest.mark.parametrize("form", ["503", "silence", "no such name"])
def test_an_outage_of_nearly_ten_minutes_costs_no_page(form):
    crawl, downtime, urls = crawl_through(form, 595, 5, pages=20, tick=2, retry_at_end=False)
    assert sorted(crawl.captured) == sorted(urls)
    assert len(downtime.hits) <= 36


def test_a_broken_url_is_tried_five_times_while_the_rest_goes_on_at_full_speed():
    simulation = Simulation()
    urls = simulation.web.add_site(SITE, 30, branches=30)
    simulation.web.broken[urls[1]] = error(500)
    crawl = simulation.crawl(urls[:1])
    simulation.run()
    assert times(crawl.hits[:34]) == [*range(34)]
    assert times(hit for hit in crawl.hits if hit.url == urls[1]) == [2, 4, 7, 12, 34]
    assert crawl.reasons == {urls[1]: "http-500"}


def test_a_url_that_was_deferred_with_its_site_keeps_its_own_retries():
    simulation = Simulation()
    urls = simulation.web.add_site(SITE, 3)
    simulation.web.fail(SITE, "refused", 10, after=2)
    simulation.web.flaky[urls[2]] = 3
    crawl = simulation.crawl(urls[:1], outage_patience=0)
    simulation.run()
    assert sorted(crawl.captured) == urls


def test_a_site_keeps_its_patience_when_the_only_worker_that_reached_it_dies():
    simulation = Simulation()
    urls = simulation.web.add_site(SITE, 10)
    simulation.web.fail(SITE, "refused", 100, after=1)  # robots.txt was answered
    crawl = simulation.crawl(urls[:1])
    simulation.later(2, crawl.workers[0].kill)
    simulation.run()
    model.check_all_that_works_is_captured(crawl)


def test_a_url_that_brings_its_server_down_is_given_up_without_the_sites_patience():
    simulation = Simulation()
    urls = simulation.web.add_site(SITE, 3)
    simulation.web.deadly[urls[2]] = 5
    crawl = simulation.crawl(urls[:1])
    simulation.run()
    assert crawl.reasons == {urls[2]: "disconnect"}
    assert len(simulation.web.downtimes) <= 7


def test_a_gap_is_forgotten_with_the_session_that_never_told_of_it():
    simulation = Simulation()
    urls = simulation.web.add_site(SITE, 1)
    crawl = simulation.crawl(urls)
    frontier, session = crawl.workers[0].frontier, crawl.workers[0].session
    session.join()
    request = frontier.prepare_sync([], None)
    frontier.apply_sync(request, session.sync(request))
    frontier.end(frontier.next_visit(), Outcome(Ending.FAILED, "http-500"))
    frontier.abandon_session()
    simulation.run()
    assert (crawl.captured, crawl.gaps) == (urls, None)


def test_a_probe_that_has_no_witness_is_not_charged_for_an_answer_that_is_not_http():
    simulation = Simulation(tick=1)
    simulation.web.fail(SITE, "503", 5, after=1)
    simulation.web.fail(SITE, "not-http", 30, after=4)
    crawl = simulation.crawl(simulation.web.add_site(SITE, 3)[:1])
    simulation.run()
    model.check_all_that_works_is_captured(crawl)
