"""Patching a crawl that has ended."""

import json
import signal
from pathlib import Path

from archiver.archive.crawls import CrawlRecord
from archiver.config.load import load
from archiver.frontier.plan import Order, Plan
from tests.support.cli import finish, run, run_json, start, wait_for
from tests.support.crawls import (
    ANY_HOST,
    IMPATIENT,
    captures,
    crawl,
    image,
    links,
    pages_hit,
    redirect,
    setting,
    tree,
    urls,
)
from tests.support.site import Reply


def test_gaps_are_fetched_and_followed_in_the_crawls_scope(site, any_state):
    home, logo = site.url("/docs", "a.test"), site.url("/logo.png", "cdn.test")
    Path("archiver.toml").write_text(f"""
        [collections.c]
        seeds = ["{home}"]
        exclude = ["unwanted"]
        schedule = "0 3 1 1 *"
    """)
    site["/docs"] = redirect("/docs/")
    site["/docs/"] = links("good", "bad", "hopeless") + f'<img src="{logo}">'
    site["/docs/good"] = site["/docs/behind"] = "text"
    site["/docs/bad"] = site["/docs/hopeless"] = site["/logo.png"] = Reply(status=500)
    arguments = "--collection", "c", *ANY_HOST, *IMPATIENT, *setting(retries=0), "--json"
    first = json.loads(crawl(*arguments).stdout)
    before = run_json("status")["collections"][0]
    assert first["gaps"]["urls"] == 3

    site["/docs/bad"] = links("/docs/", "good", "behind", "unwanted", "/outside")
    site["/logo.png"] = image()
    site.hits.clear()
    assert "Patching crawl" in run("patch").stderr
    assert {*pages_hit(site)} == {"/docs/bad", "/docs/behind", "/docs/hopeless", "/logo.png"}
    assert {row.crawl for row in captures()} == {first["crawl"]}
    after = run_json("status")["collections"][0]
    assert (after["next_run"], after["last"]["ended"]) == (
        before["next_run"],
        before["last"]["ended"],
    )
    assert after["last"]["gaps"]["urls"] == 1
    assert after["last"]["responses"] == len(captures())
    assert after["last"]["steering"][0]["action"] == "patch"
    assert run_json("why", home + "/bad")["state"] == "captured"

    site["/docs/hopeless"] = "at last"
    assert run_json("patch")["outcome"] == "finished"
    assert "nothing to patch" in run("patch").stdout
    assert run_json("status")["collections"][0]["last"]["gaps"] is None
    run("verify")


def test_named_urls_go_to_an_earlier_crawl(site):
    site["/a/"], site["/a/new"] = "home", links("/a/", "/a/newer", "/b/more")
    site["/b/far"] = links("/b/more") + '<img src="/b/i.png">'
    for name in ("old", "new"):
        crawl(site.url("/a/"), "--crawl-id", name)
    site.hits.clear()
    run("patch", "--crawl-id", "old", site.url("/a/new"), site.url("/b/far"))
    assert sorted(pages_hit(site)) == ["/a/new", "/a/newer", "/b/far", "/b/i.png"]
    assert len(captures(crawl="new")) == 2
    assert run_json("status")["collections"][0]["last"]["id"] == "new"
    assert "no crawl odl" in run("patch", "--crawl-id", "odl", code=2).stderr
    assert "did you mean max-pages" in run("patch", "--reason", "max_pages", code=2).stderr


def test_what_a_limit_left_is_patched_on_request_and_a_kill_loses_nothing(site):
    tree(site, 60)
    crawl(site.url("/0"), "--max-pages", 4)
    assert "nothing to patch" in run("patch").stdout
    arguments = "patch", "--reason", "max-pages", *setting(max_pages=100)
    process = start(*arguments, "--delay", "0.3")
    wait_for(lambda: len(pages_hit(site)) > 8)
    process.send_signal(signal.SIGKILL)
    finish(process, code=None)
    assert "archiver patch --collection default" in wait_for(
        lambda: "interrupted" in (said := run("status").stdout) and said
    )
    assert "Resuming the patch" in run(*arguments, "--delay", "0").stderr
    assert urls() == {site.url(path) for path in ("/robots.txt", *(f"/{n}" for n in range(60)))}
    assert pages_hit(site).count("/0") == 1


def test_a_named_url_is_fetched_though_the_crawl_excluded_it(site):
    site["/"], site["/print/a"] = links("/print/a"), links("/print/b")
    crawl(site.url("/"), "--exclude", "/print/")
    run("patch", site.url("/print/a"))
    assert pages_hit(site) == ["/", "/print/a"]


def test_a_patch_keeps_a_value_that_was_steered_back_to_the_default():
    Path("archiver.toml").write_text("delay = 0.1\nmax_pages = 5")
    record = CrawlRecord("default", "one", "2026-01-01T00:00:00Z", False, None, "", 0)
    settings = Plan(record, "", "", False, False, {}, (), patch="ab").settings_for(Order(load({})))
    assert (settings.delay, settings.max_pages) == (1, None)


def test_a_patch_is_steered_apart_from_the_crawl_beside_it(site):
    tree(site, 300)
    crawl(site.url("/0"), "--max-pages", 4, "--crawl-id", "old")
    patching = start("patch", "--reason", "max-pages", "--delay", "1", *setting(max_pages=300))
    wait_for(lambda: len(pages_hit(site)) > 4)
    crawling = start("crawl", site.url("/0"), "--crawl-id", "new")
    wait_for(lambda: [c["state"] for c in run_json("status")["crawls"]] == ["running"] * 2)
    assert "(default, default --patch)" in run("stop", code=2).stderr
    assert run_json("stop", "--patch")["crawl"] == "old"
    finish(patching)
    assert run_json("stop")["crawl"] == "new"
    finish(crawling)
