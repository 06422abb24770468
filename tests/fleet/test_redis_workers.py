"""One crawl on several workers, while they and Redis come and go."""

import json
import shutil
import signal
from collections import Counter
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest

from tests.fleet.holding import hold
from tests.support.cli import finish, run, run_json, start, wait_for
from tests.support.crawls import (
    QUICK,
    all_stored_bytes,
    captures,
    crawl,
    least_gap,
    links,
    pages_hit,
    reasons,
    redirect,
    seed_file,
    setting,
    start_crawl,
    text,
    tree,
    tree_urls,
    urls,
)
from tests.support.in_process import call_json
from tests.support.ports import free_port
from tests.support.redis_server import RedisServer

JITTER = 0.02
LONG_LEASE = setting(lease_seconds=30)  # for workers that a busy machine must not cost their lease

# Runs the command, which freezes when the file `freeze` appears, with a request about to be judged.
# A signal from outside could come between that and the write, where no worker can help sending.
_FREEZE_WHEN_TOLD = """
import asyncio, pathlib, signal
from archiver.cli.main import main
from archiver.crawl.pacer import Pacer

real, order = Pacer.before_request, pathlib.Path("freeze")

async def before_request(self, download):
    if order.exists():
        await asyncio.sleep(0.01)  # what has been let through is written
        if order.exists():
            order.unlink()
            signal.raise_signal(signal.SIGSTOP)
    await real(self, download)

Pacer.before_request = before_request
main()
"""


class Fleet:
    """Workers that share nothing but Redis and the archive.

    The crawl gets no further than halfway until `wait` sees its workers, `release` or `check`.
    """

    def __init__(self, site, server, domains, pages, delay, *more):
        tree(site, pages)
        self.release = hold(site, f"/{pages // 2}")
        self.site, self.server, self.delay = site, server, delay
        self.expected = tree_urls(site, domains, pages)
        self.arguments = *seed_file(site, domains), "--redis", server.url, "--crawl-id", "c"
        self.arguments += ("--delay", delay, *setting(lease_seconds=5), *more)
        self.workers = []

    def add(self, script=None):
        work = f"work{len(self.workers)}"
        command = "crawl", *QUICK, *self.arguments, "--work", work, "--contact", work
        python = "-c", script, *command
        self.workers.append(start(*python, program="python") if script else start(*command))
        return self.workers[-1]

    def wait(self, hits, workers=0):
        if workers:
            wait_for(lambda: self.server.client.zcard("archiver:expiry") >= workers)
            self.release()
        goal = len(self.site.hits) + hits
        wait_for(lambda: len(self.site.hits) >= goal)

    def check(self):
        self.release()
        for worker in self.workers:
            if worker.returncode is None:
                finish(worker)
        assert urls() == self.expected
        assert least_gap(self.site) >= self.delay - JITTER
        left = {key.decode().split(":")[1] for key in self.server.client.scan_iter()}
        assert left <= {"identity", "collections", "crawl", "gate", "table"}
        assert self.server.client.keys("archiver:crawl:*") == [b"archiver:crawl:default/c"]

    def fetched_twice(self):
        return [k for k, n in Counter((h.host, h.target) for h in self.site.hits).items() if n > 1]


def test_three_workers_share_200_domains_politely_and_fetch_nothing_twice(site, redis_server):
    fleet = Fleet(site, redis_server, 200, 16, 0.5, *LONG_LEASE)
    fleet.add()
    fleet.wait(200)
    fleet.add(), fleet.add()
    fleet.wait(0, workers=3)
    fleet.check()
    assert fleet.fetched_twice() == []
    assert len({row.object for row in captures()}) >= 3


def test_a_worker_that_stops_cleanly_hands_over_with_nothing_fetched_twice(site, redis_server):
    fleet = Fleet(site, redis_server, 20, 25, 0.2, *LONG_LEASE)
    first, _ = fleet.add(), fleet.add()
    fleet.wait(60, workers=2)
    first.terminate()
    fleet.check()
    assert fleet.fetched_twice() == []


def test_nothing_is_lost_when_a_worker_is_killed_and_its_folder_deleted(site, redis_server):
    fleet = Fleet(site, redis_server, 200, 12, 0.5)
    victim, _, _ = fleet.add(), fleet.add(), fleet.add()
    fleet.wait(400, workers=3)
    wait_for(lambda: any("work0" in hit.headers["user-agent"] for hit in site.hits[400:]))
    victim.kill()
    victim.communicate()
    shutil.rmtree("work0")
    fleet.check()
    assert fleet.fetched_twice()


def test_a_worker_frozen_past_its_lease_fetches_nothing_that_it_lost(site, redis_server):
    fleet = Fleet(site, redis_server, 20, 30, 0.3)
    frozen, _ = fleet.add(_FREEZE_WHEN_TOLD), fleet.add()
    fleet.wait(40, workers=2)
    Path("freeze").touch()
    wait_for(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
    wait_for(lambda: redis_server.client.zcard("archiver:expiry") == 1)
    fleet.wait(60)
    frozen.send_signal(signal.SIGCONT)
    fleet.check()


def test_redis_restarts_without_its_last_second(site):
    with RedisServer("--appendonly", "yes", "--appendfsync", "everysec") as server:
        fleet = Fleet(site, server, 20, 30, 0.2, *setting(segment_age=0.7))
        fleet.add(), fleet.add()
        fleet.wait(60, workers=2)
        log = max(server.folder.rglob("*.aof"), key=lambda path: path.stat().st_mtime)
        size = log.stat().st_size
        fleet.wait(100)
        server.kill()
        with log.open("r+b") as file:
            file.truncate(size)
        server.start()
        fleet.check()
    run("verify")


@pytest.mark.parametrize("fault", ["is full", "is unreachable"])
def test_a_failing_redis_gives_a_resumable_stop_and_no_password(site, fault):
    with RedisServer("--appendonly", "yes", password="hunter2") as server:
        more = *setting(state_patience=1), "-s", "LOG_LEVEL=DEBUG"
        fleet = Fleet(site, server, 5, 40, 0.05, *more)
        worker = fleet.add()
        fleet.wait(20)
        if fault == "is full":
            server.client.config_set("maxmemory", 1)
        else:
            server.kill()
        fleet.release()
        said = finish(worker, code=1).stderr
        assert fault in said
        assert "resume" in said
        assert "hunter2" not in said
        if fault == "is full":
            server.client.config_set("maxmemory", 0)
        else:
            server.start()
        fleet.add()
        fleet.check()
        wrong = run("status", "--redis", server.url.replace("hunter2", "hunter3"), code=2).stderr
        assert "password" in wrong
        assert "hunter" not in wrong
    assert b"hunter2" not in all_stored_bytes()


def test_a_redis_that_would_evict_is_refused(site):
    with RedisServer("--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru") as server:
        assert "noeviction" in crawl(site.url(), "--redis", server.url, code=2).stderr


@pytest.mark.parametrize("backend", ["sqlite", "redis"])
def test_two_collections_take_turns_at_one_domain(site, backend, request):
    tree(site, 14)
    site["/robots.txt"] = text("User-agent: *\nCrawl-delay: 0.2")
    shared = ["--redis", request.getfixturevalue("redis_server").url] if backend == "redis" else []
    common = site.url("/0"), "--delay", "0.1", *setting(latency_factor=0), *shared
    release = hold(site, "/0")
    both = [start_crawl(*common, "--collection", name, "--contact", name) for name in "ab"]
    wait_for(lambda: site.hits)

    def both_have_joined():
        crawls = call_json("status", *shared)["crawls"]
        return [len(each["workers"]) for each in crawls] == [1, 1]

    wait_for(both_have_joined)
    release()
    for process in both:
        finish(process)
    assert len(site.hits) == 30
    assert least_gap(site) >= 0.2 - JITTER
    agents = [hit.headers["user-agent"] for hit in site.hits]
    assert sum(agents[n] != agents[n + 1] for n in range(29)) >= 3


def test_workers_on_one_machine_report_status_and_metrics(site, redis_server):
    tree(site, 100_000, delay=0.04)
    port, shared = free_port(), ("-s", f"REDIS_URL={redis_server.url}")
    process = start_crawl(*seed_file(site, 24), "--workers", 2, "--metrics-port", port, *shared)
    wait_for(lambda: site.hits)

    def both_at_work():
        (found,) = run_json("status", "--redis", redis_server.url)["crawls"]
        return sum(worker.get("rate", 0) > 0 for worker in found["workers"]) == 2 and found

    found = wait_for(both_at_work)
    assert found["largest"][0]["queued"] > 0
    assert "LARGEST DOMAINS" in run("status", "--redis", redis_server.url).stdout
    for worker in found["workers"]:
        with urlopen(f"http://127.0.0.1:{worker['metrics_port']}/metrics") as page:
            lines = dict(line.rsplit(" ", 1) for line in page.read().decode().splitlines())
        assert float(lines["archiver_responses_total"]) > 0
        assert float(lines["archiver_workers"]) == 2
    process.kill()  # its children stop by themselves, and close the pipes when they have
    process.communicate(timeout=60)
    assert len(captures()) == len(site.hits)


def feed_worker(server, *arguments):
    options = "-s", f"REDIS_URL={server.url}", "-a", "delay=0", "-L", "WARNING", *arguments
    project = {"SCRAPY_SETTINGS_MODULE": "archiver.settings"}
    return start("crawl", "archive_feed", *options, program="scrapy", env=project)


def test_pushed_seeds_are_taken_while_busy_and_again_when_pushed_again(site, redis_server):
    def push(*entries):
        redis_server.client.lpush("archive_feed:start_urls", *entries)

    tree(site, 100_000, delay=0.05)
    site["/one/"], site["/two/"] = links("more", "./"), redirect("landing")
    site["/two/landing"] = "landed"
    worker = feed_worker(redis_server)
    push(site.url("/0"))
    wait_for(lambda: len(site.hits) > 3)
    one, two = site.url("/one/", "localhost"), site.url("/two/", "localhost")
    push(one, json.dumps({"url": two, "meta": {"x": 1}}), "not a url", b"\xff")
    push(json.dumps({"url": two, "method": "POST"}))
    push('{"url": "http://me:hunter2@a.test/"}', r'{"url": "http://a.test/", "q": "\ud800"}')
    wait_for(lambda: {"/one/more", "/two/landing"} <= {*site.targets()})
    push(one, two)
    wait_for(lambda: [*map(site.targets().count, ("/one/", "/two/landing"))] == [2, 2])
    worker.send_signal(signal.SIGINT)
    assert "hunter2" not in finish(worker).stderr + str(reasons())
    assert len(captures(url=one)) == site.targets().count("/one/") == 2
    assert [*reasons().values()] == ["invalid-seed"] * 5


@pytest.mark.parametrize("kind", ["SET", "ZSET"])
def test_a_taken_seed_outlives_its_worker_and_an_idle_spider_closes(site, redis_server, kind):
    tree(site, 30, delay=0.05)
    options = "-s", f"REDIS_START_URLS_AS_{kind}=1", "-s", "REDIS_START_URLS_KEY=%(name)s:mine"
    options += ("-s", "MAX_IDLE_TIME_BEFORE_CLOSE=1")
    score = [1] if kind == "ZSET" else []
    command = "ZADD" if score else "SADD"
    redis_server.client.execute_command(command, "archive_feed:mine", *score, site.url("/0"))
    first = feed_worker(redis_server, *options, *setting(lease_seconds=2))
    wait_for(lambda: pages_hit(site))
    first.kill()
    first.communicate()
    shutil.rmtree(Path("archive/.work"))
    finish(feed_worker(redis_server, *options, *LONG_LEASE))
    assert len(urls()) == 31
    assert redis_server.client.keys("archiver:crawl:*:*") == []
