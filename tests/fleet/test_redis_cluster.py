"""Crawls on a Redis Cluster, while its nodes fail and its slots move."""

import re
import signal
from collections import Counter

from tests.fleet.holding import hold
from tests.fleet.test_redis_workers import JITTER, feed_worker
from tests.support.cli import ROOT, finish, run, run_json, wait_for
from tests.support.crawls import (
    FILLER,
    captures,
    crawl,
    journalled,
    least_gap,
    links,
    reasons,
    redirect,
    seed_file,
    setting,
    start_crawl,
    tree,
    tree_urls,
    urls,
)
from tests.support.redis_cluster import RedisCluster

DOMAINS, DELAY = 12, 0.2


def crossed_trees(site, pages):
    """Each page is the only way to two more, which wait in another domain's queue."""

    def page(hit):
        if hit.target[1:].isdigit():
            first, host = int(hit.target[1:]) * 2 + 1, int(re.sub(r"\D", "", hit.host)) + 1
            children = range(first, min(first + 2, pages))
            onward = (site.url(f"/{n}", f"site{host % DOMAINS}.test") for n in children)
            return links(*onward, text=f"{hit.host}{hit.target}{FILLER}")
        return None

    site.default = page
    return tree_urls(site, DOMAINS, pages)


def start_workers(site, cluster, **settings):
    common = *seed_file(site, DOMAINS), "--redis", cluster.url, "--crawl-id", "c", "--delay", DELAY
    return [start_crawl(*common, *setting(**settings), "--work", f"work{n}") for n in range(2)]


def wait_for_hits(site, more):
    goal = len(site.hits) + more
    wait_for(lambda: len(site.hits) >= goal)


def wait_for_both(cluster):
    (home,) = wait_for(lambda: cluster.keys("*:identity"))
    expiry = home.replace(b"identity", b"expiry")
    wait_for(lambda: cluster.node_of(home).client.zcard(expiry) == 2)
    return home


def check(site, cluster, workers, expected):
    for worker in workers:
        finish(worker, timeout=240)
    assert urls() == expected
    assert least_gap(site) >= DELAY - JITTER
    assert cluster.keys("*crawl:default/c:*") == []
    run("verify", "--redis", cluster.primaries[0].url)


def test_a_crawl_goes_through_a_failover_and_moves_of_slots(site):
    expected = crossed_trees(site, 45)
    with RedisCluster(replicas=True, node_timeout=3) as cluster:
        workers = start_workers(site, cluster, segment_age=1, state_patience=90)
        home = wait_for_both(cluster)
        wait_for_hits(site, 60)
        assert cluster.node_of(home) is cluster.primaries[0]  # and the workers' URL names it
        cluster.fail_over(0)
        for key in home, cluster.keys("*:gate:site5.test")[0]:
            wait_for_hits(site, 60)
            source = cluster.node_of(key).client
            source.config_resetstat()

            def halfway(source=source):
                wait_for(lambda: "errorstat_ASK" in source.info("errorstats"))

            assert cluster.move_slot_of(key, halfway) > 4
        assert len({(hit.host, hit.target) for hit in site.hits}) < len(expected)
        check(site, cluster, workers, expected)


def test_moves_and_a_planned_failover_have_nothing_fetched_twice(site):
    expected = crossed_trees(site, 25)
    with RedisCluster(replicas=True) as cluster:
        workers = start_workers(site, cluster, segment_age=1)
        home = wait_for_both(cluster)
        wait_for_hits(site, 30)
        cluster.move_slot_of(home)
        wait_for_hits(site, 30)
        promoted = cluster.primaries[2] = cluster.replicas[2]
        promoted.cluster("FAILOVER")
        wait_for(lambda: promoted.is_primary)
        check(site, cluster, workers, expected)
    assert {*Counter((hit.host, hit.target) for hit in site.hits).values()} == {1}


def test_no_url_is_lost_when_a_replica_that_lagged_takes_over(site):
    expected = crossed_trees(site, 60)
    with RedisCluster("--appendonly", "yes", "--repl-timeout", "600", replicas=True) as cluster:
        workers = start_workers(site, cluster, segment_age=0.5, state_patience=90)
        wait_for_both(cluster)
        wait_for_hits(site, 40)
        primary, replica = cluster.primaries[1], cluster.replicas[1]
        replica.process.send_signal(signal.SIGSTOP)
        wait_for_hits(site, 240)  # pages are committed, and the replica never hears of their links
        primary.kill()
        replica.kill()
        replica.start()
        replica.cluster("FAILOVER", "TAKEOVER")
        cluster.primaries[1] = replica
        check(site, cluster, workers, expected)


def test_a_crawl_fails_and_is_not_resumed_if_a_node_loses_its_data(site, redis_cluster):
    tree(site, 10_000, delay=0.05)
    arguments = *seed_file(site, DOMAINS), "--redis", redis_cluster.url
    process = start_crawl(*arguments, "--crawl-id", "c")
    client = redis_cluster.primaries[1].client
    key = wait_for(lambda: client.keys("*crawl:default/c"))[0]
    wait_for(lambda: client.hget(key, "confirmed"))
    client.flushall()
    said = finish(process, code=1).stderr
    assert "lost its data" in said
    assert "Nothing is lost" not in said
    last = run_json("status", "--redis", redis_cluster.url)["collections"][0]["last"]
    assert last["outcome"] == "abandoned"
    assert "Finished" in crawl(*arguments, "--max-depth", 1).stdout


def test_a_killed_workers_captures_are_recovered_and_not_fetched_again(site, redis_cluster):
    tree(site, 40, delay=0.05)
    arguments = *seed_file(site, DOMAINS), "--redis", redis_cluster.url
    release = hold(site, "/25")
    process = start_crawl(*arguments)
    wait_for(lambda: journalled() >= 290)
    process.kill()
    process.communicate()
    release()
    assert "Recovered" in crawl(*arguments).stderr
    assert urls() == tree_urls(site, DOMAINS, 40)
    assert len(site.hits) < len(urls()) + 200


def test_workers_share_a_budget_and_a_recrawl_finds_its_originals(site, redis_cluster):
    tree(site, 100)
    arguments = *seed_file(site, DOMAINS), "--redis", redis_cluster.url
    crawl(*arguments, "--workers", 2, *setting(max_pages=50, domain_max_pages=5))
    pages = Counter(row.domain for row in captures() if not row.url.endswith("/robots.txt"))
    assert (pages.total(), max(pages.values())) == (50, 5)
    assert "max-pages" in reasons().values()
    first = {row.url for row in captures() if not row.url.endswith("/robots.txt")}
    redis_cluster.flush()
    run("reindex", "--redis", redis_cluster.url)
    crawl(*arguments, "--crawl-id", "again", "--max-depth", 2)
    assert first <= {row.url for row in captures(crawl="again") if row.type == "revisit"}


def test_pushed_seeds_are_fetched_once_for_each_push(site, redis_cluster):
    tree(site, 4)
    feed = "archive_feed:start_urls"
    client, seeds = redis_cluster.node_of(feed).client, sorted(tree_urls(site, DOMAINS, 1))[::2]
    client.lpush(feed, *seeds, "not a url", seeds[0])
    options = "-a", "resolve=*=127.0.0.1", "-s", "MAX_IDLE_TIME_BEFORE_CLOSE=1"
    finish(feed_worker(redis_cluster, *options))
    assert urls() == tree_urls(site, DOMAINS, 4)
    assert site.targets().count("/0") == DOMAINS + 1
    assert [*reasons().values()] == ["invalid-seed"]
    assert redis_cluster.keys("*start_urls") == []


def test_the_acl_in_the_manual_is_enough_for_a_cluster(site):
    manual = (ROOT / "docs/fleet.md").read_text()
    rules = re.search(r"^user archiver on >\S+ (.*)", manual, re.M)[1].split()
    rules += re.search(r"also needs `(\+.*?)`", manual)[1].split()
    with RedisCluster(replicas=True, password="admin") as cluster:
        for node in cluster.nodes:
            node.client.execute_command("ACL", "SETUSER", "archiver", "on", ">hunter2", *rules)
        url = cluster.url.replace(":admin@", "archiver:hunter2@")
        # A seed that redirects widens the scope, which waits for the replicas.
        site["/start"] = redirect("/docs/")
        site["/docs/"] = "Here"
        assert "hunter2" not in crawl(site.url("/start"), "--redis", url).stderr
        assert "cmdstat_wait" in cluster.primaries[0].client.info("commandstats")
    assert site.url("/docs/") in urls()
