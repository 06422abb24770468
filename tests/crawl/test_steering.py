"""Pausing, steering and stopping a crawl through the command, on SQLite and on Redis."""

import json
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.config.settings import Settings
from archiver.frontier.revision import Change, change_plan
from archiver.state.locate import open_state
from tests.support.cli import finish, run, run_json, start, wait_for
from tests.support.crawls import ANY_HOST, links, reasons, setting, urls

SLOW = ("--delay", "0.3")


def endless(site, pages=30):
    """On every host, / leads to some pages and to a calendar that never ends."""

    def answer(hit):
        if hit.target == "/":
            return links(*(f"/news/page{n}.html" for n in range(pages)), "/day/1?view=a")
        if hit.target.startswith("/day/"):
            day = int(hit.target[5:].partition("?")[0])
            return links(*(f"/day/{day * 40 + n}?view=a" for n in range(40)))
        return "news" if hit.target.startswith("/news/") else None

    site.default = answer


def begin(site, *arguments, hosts=("a.test",)):
    seeds = [site.url("/", host) for host in hosts]
    process = start("crawl", *seeds, *ANY_HOST, *arguments)
    wait_for(lambda: {hit.host for hit in site.hits if "news" in hit.target} == {*hosts})
    return process


def crawl_status():
    return run_json("status")["crawls"][0]


def record():
    (path,) = Path("archive/crawls/default").glob("*.json")
    return json.loads(path.read_text())


def hits_since(site, moment):
    return [hit for hit in site.hits if hit.time > moment]


def test_a_pause_holds_across_a_restart_and_loses_nothing(site, any_state):
    endless(site, pages=300)
    hosts, arguments = ("a.test", "b.test"), (*SLOW, "--exclude", "/day/", "--workers", 2)
    process = begin(site, *arguments, hosts=hosts)
    assert "paused" in run("pause").stdout
    wait_for(lambda: crawl_status()["leased"] == 0)  # all is committed, or back in the queue
    assert (crawl_status()["state"], len(urls())) == ("paused", len(site.hits))
    quiet = time.time()
    process.send_signal(signal.SIGINT)
    finish(process)

    Path("archiver.toml").write_text('[collections.default]\nschedule = "* * * * *"\n')
    assert "Crawl" not in run("tick").stdout
    process = start("crawl", *(site.url("/", host) for host in hosts), *ANY_HOST, *arguments)
    wait_for(lambda: crawl_status()["workers"])
    run("steer", "--delay", "0")
    assert hits_since(site, quiet) == []
    run("resume")
    assert "is paused, and waits" in finish(process).stderr
    assert len(urls()) == len(site.hits) == 2 * 302
    steps = record()["steering"]
    assert [step["action"] for step in steps] == ["pause", "steer", "resume"]
    assert record()["started"] < steps[0]["time"] < steps[2]["time"] < record()["ended"]


def test_one_domain_waits_while_the_others_go_on(site, any_state):
    endless(site, pages=300)
    process = begin(site, *SLOW, "--exclude", "/day/", hosts=("a.test", "www.b.test"))
    assert run_json("pause", "--domain", "https://www.b.test/x")["paused_domains"] == ["b.test"]
    run("steer", "--domain", "a.test", "--delay", "0")
    wait_for(lambda: sum(hit.host == "a.test" for hit in site.hits) > 150)
    quiet = time.time()
    assert "did you mean b.test" in run("resume", "--domain", "bb.test", code=2).stderr
    assert "Paused domains: b.test" in run("status").stdout
    assert {hit.host for hit in hits_since(site, quiet)} <= {"a.test"}
    run("resume", "--domain", "b.test")
    run("steer", "--delay", "0")
    finish(process)
    assert len(urls()) == len(site.hits) == 2 * 302


def test_a_trap_is_seen_in_the_queue_and_steered_away(site, any_state):
    endless(site, pages=3)
    process = begin(site, *SLOW)
    wait_for(lambda: sum("/day/" in target for target in site.targets()) > 3)

    def queue_with_the_trap():
        found = run_json("queue")
        return found["patterns"][0]["fetched"] and found["patterns"][0]["waiting"] > 100 and found

    queue = wait_for(queue_with_the_trap)
    trap = queue["patterns"][0]
    assert trap["pattern"] == f"a.test:{site.port}/day/#?view=*"
    assert queue["waiting"] == queue["domains"][0]["waiting"] >= trap["waiting"] > 100
    assert "/day/" in queue["fetched"][0]["url"]
    assert "archiver steer --exclude" in run("queue", "--domain", "a.test").stdout
    assert run_json("why", site.url("/", "a.test"))["state"] == "fetched"
    day = int(site.targets()[-3][5:].partition("?")[0])
    assert run_json("why", site.url(f"/day/{day * 40}?view=a", "a.test"))["state"] == "queued"

    added, site["new.test", "/"] = site.url("/", "new.test"), links("/news/page2.html")
    run("steer", "--exclude", trap["regex"], "--add-seed", added)
    finish(process)
    assert {added, added + "news/page2.html"} <= urls()
    days = {url for url in urls() if "/day/" in url}
    assert set(reasons().values()) == {"excluded"}
    assert len(reasons()) + len(days) == 1 + 40 * len(days)  # each day that a page linked to
    (step,) = record()["steering"]
    assert (step["seeds"], step["exclude"]) == ([added], [trap["regex"]])


@pytest.mark.parametrize("worker", ["running", "killed"])
def test_stop_logs_each_url_that_was_left(site, any_state, worker):
    endless(site, pages=300)
    process = begin(site, *SLOW, "--exclude", "/day/")
    if worker == "killed":
        process.kill()
        finish(process, code=None)
    stopped = run_json("stop")
    if worker == "running":
        assert "Stopped for good" in finish(process).stdout
    left = {url for url, reason in reasons().items() if reason == "stopped"}
    pages = {site.url(f"/news/page{n}.html", "a.test") for n in range(300)}
    assert left | urls() >= pages
    assert (stopped["outcome"], stopped["left"]) == ("stopped", len(left))
    assert "archiver stop" in run("why", min(left)).stdout
    assert run_json("status")["crawls"] == []
    assert "no unfinished crawl" in run("resume", code=2).stderr


def test_a_stop_that_was_killed_is_completed_by_the_next_crawl(site):
    endless(site, pages=100)
    process = begin(site, *SLOW, "--exclude", "/day/")
    with open_state(Settings(), Archive.open("archive").id) as state:
        change_plan(state, "default", lambda _: Change("stop"))
    finish(process)
    assert "stopped for good" in run("pause", code=2).stderr
    run("crawl", site.url("/", "a.test"), *ANY_HOST, "--delay", 0, "--exclude", "/day/")
    records = [json.loads(path.read_text()) for path in Path("archive/crawls").rglob("*.json")]
    assert Counter(each["outcome"] for each in records) == {"stopped": 1, "finished": 1}
    assert "stopped" in reasons().values()


def test_bad_steering_changes_nothing_and_a_joiner_hears_what_holds(site):
    endless(site, pages=300)
    process = begin(site, *SLOW)
    for arguments, cause in [
        ((), "Name a change"),
        (("--exclude", "("), "--exclude"),
        (("--add-seed", "no url", "--delay", 5), "no url"),
        (setting(segment_size="1MB"), "segment_size cannot be changed"),
        (("--domain", "a.test", "--exclude", "x"), "--domain goes only with"),
        (("--collection", "defualt", "--delay", 1), "did you mean default"),
    ]:
        assert cause in run("steer", *arguments, code=2).stderr
    assert "steering" not in record()
    run("steer", "--exclude", "/day/", *setting(retries=1))
    joiner = start("crawl", *ANY_HOST, "--delay", "2", *setting(retries=7))
    wait_for(lambda: len(crawl_status()["workers"]) == 2)
    run("stop")
    said = finish(joiner).stderr
    finish(process)
    assert "delay = 2.0 holds only for the domains that this worker gets" in said
    assert "steered to retries = 1, which holds" in said


def test_a_seed_that_was_an_embed_is_followed_and_steering_says_where_it_does_not_hold(
    site, any_state
):
    endless(site, pages=300)
    home, frame = site.url("/", "a.test"), site.url("/other/", "b.test")
    site["b.test", "/s/"], site["/other/"] = '<iframe src="/other/"></iframe>', links("/other/1")
    site["/other/1"] = links("/other/")
    Path("seeds.csv").write_text(f"URL,Delay\n{home},0.3\n{site.url('/s/', 'b.test')},")
    process = start("crawl", "--seeds", "seeds.csv", *ANY_HOST, "--delay", 0, "--exclude", "/day/")
    wait_for(lambda: "/other/" in site.targets())
    said = run("steer", "--add-seed", frame, "--delay", "0.01").stderr
    assert f"These keep their own delay: {home}." in said
    assert (
        "No URL of aa.test is waiting" in run("steer", "--domain", "aa.test", "--delay", 9).stderr
    )
    assert run("steer", "--domain", "a.test", "--delay", 0).stderr == ""
    finish(process)
    assert frame + "1" in urls()
    assert site.targets().count("/other/") == 2
