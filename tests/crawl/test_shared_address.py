"""Many domains on one IP address, by the server's own log."""

from bisect import bisect

from archiver.config.settings import Settings
from archiver.state.base import Turn
from archiver.state.locate import open_state
from tests.support.cli import finish, run_json, wait_for
from tests.support.crawls import crawl, seed_file, setting, start_crawl, tree, tree_urls, urls


def most_within(site, seconds):
    times = sorted(hit.time for hit in site.hits)
    return max(bisect(times, time + seconds) - number for number, time in enumerate(times))


def test_two_workers_and_two_collections_share_one_limit(site, any_state):
    tree(site, 1)
    # 20 requests a second, so the later domains are sent away and have to return.
    shared = ["--delay", "0.2", *setting(per_network="127.0.0.1=4", latency_factor=0)]
    many = start_crawl(*seed_file(site, 70), *shared, "--workers", 2)
    wait_for(lambda: site.hits)
    others = [site.url("/0", f"site{n}.test") for n in range(70, 90)]
    crawl(*others, *shared, "--resolve", "*=127.0.0.1", "--collection", "other")
    finish(many)
    assert urls() == tree_urls(site, 90, 1)
    assert len(site.hits) == 180
    assert most_within(site, 3) <= 20 * (3 + 1)  # a busy worker may be late for some turns


def test_status_names_the_address_and_steering_lifts_its_limit(site):
    tree(site, 1)
    process = start_crawl(*seed_file(site, 12), "--delay", 1, *setting(per_network="127.0.0.1=1"))
    wait_for(lambda: site.hits)
    wait_for(lambda: "other domains at 127.0.0.1" in str(run_json("status")))
    run_json("steer", *setting(per_network="127.0.0.1=0"))
    finish(process)
    assert urls() == tree_urls(site, 12, 1)


def test_loopback_has_no_limit(site):
    tree(site, 1)
    crawl(*seed_file(site, 40), "--delay", 1, *setting(per_address=1))
    assert len(site.hits) == 80
    assert most_within(site, 10) > 20


def test_a_crawl_with_no_delay_waits_behind_no_other(site, archive):
    tree(site, 1)
    with open_state(Settings(), archive.id) as state:
        state.book_turns([Turn("127.0.0.1", 3_600_000, 0)])
    crawl(*seed_file(site, 2), "--delay", 0, "--max-time", 30, *setting(per_network="127.0.0.1=1"))
    assert urls() == tree_urls(site, 2, 1)
