"""One-off crawls, edited collections, signals to tick, and machines in a poor way."""

import ctypes
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.cli import finish, has_ended, run, run_json, start, wait_for
from tests.support.crawls import (
    YEARLY,
    crawl,
    links,
    pages_hit,
    reasons,
    seed_file,
    tree,
    tree_urls,
    urls,
)
from tests.support.site import Raw, Reply


def write_collection(*seeds, more=""):
    listed = ", ".join(f'"{seed}"' for seed in seeds)
    Path("archiver.toml").write_text(
        f'delay = 0\n[collections.c]\nseeds = [{listed}]\nschedule = "{YEARLY}"\n{more}'
    )


def test_only_a_crawl_of_the_whole_collection_counts_for_its_schedule(site):
    site["/"], site["/a"], site["/b"] = links("/a", "/b"), "a", "b"
    write_collection(site.url())
    for narrower in ([site.url("/a"), "--scope", "page"], ["--max-pages", "1"]):
        run("crawl", "--collection", "c", *narrower)
    site.hits.clear()
    assert "finished" in run("tick").stdout
    assert pages_hit(site) == ["/", "/a", "/b"]
    due = run_json("status")["collections"][0]["next_run"]
    run("crawl", "--collection", "c", site.url("/a"))
    assert run_json("status")["collections"][0]["next_run"] == due
    assert "Crawl" not in run("tick").stdout


def start_and_get_stuck(site, *command):
    site["/d/"], site["/d/stuck"] = links("stuck"), [Raw(600.0), links("/outside")]
    write_collection(site.url("/d/"))
    process = start(*command)
    wait_for(lambda: "/d/stuck" in site.targets())
    return process


@pytest.mark.parametrize("command", [("crawl", "--collection", "c"), ("tick",)], ids=" ".join)
def test_an_interrupted_crawl_goes_on_as_it_began_after_its_collection_is_edited(site, command):
    process = start_and_get_stuck(site, "crawl", "--collection", "c")
    process.kill()
    process.communicate()
    site["/new"] = "new"
    write_collection(site.url("/d/"), site.url("/new"), more='scope = "host"')
    said = run(*command).stderr
    assert command == ("tick",) or "has been edited" in said
    assert site.url("/d/stuck") in urls()
    assert reasons() == {site.url("/outside"): "out-of-scope"}
    run("crawl", "--collection", "c")
    assert {site.url("/new"), site.url("/outside")} <= urls()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_a_crawl_stops_cleanly_with_its_tick(site, number):
    tick = start_and_get_stuck(site, "tick")
    (child,) = psutil.Process(tick.pid).children()
    tick.send_signal(number)
    said = finish(tick, code=0 if number == signal.SIGTERM else -number).stdout
    assert number == signal.SIGKILL or "interrupted" in said
    wait_for(lambda: has_ended(child))
    assert site.url("/d/") in urls()
    assert "finished" in run("tick").stdout
    assert pages_hit(site) == ["/d/", "/d/stuck", "/d/stuck"]


def give_up_roots_privileges():
    """Root may write anywhere, unless it loses the capability to."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(24, 1) == 0  # PR_CAPBSET_DROP of CAP_DAC_OVERRIDE


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_status_and_why_need_neither_the_write_lock_nor_the_right_to_write(site, ending):
    def check(**options):
        assert run_json("status", timeout=30, **options)["crawls"][0]["collection"] == "c"
        assert run_json("why", site.url("/d/stuck"), timeout=30, **options)["state"] == "queued"

    process = start_and_get_stuck(site, "crawl", "--collection", "c")
    process.send_signal(ending)
    process.communicate()
    shutil.copytree("archive", "copy")
    with closing(sqlite3.connect("archive/.work/state.sqlite")) as frozen_worker:
        frozen_worker.execute("BEGIN IMMEDIATE")
        check()
    if ending == signal.SIGTERM:  # the last connection to close takes the log with it
        with closing(sqlite3.connect("copy/.work/state.sqlite")) as last:
            last.execute("DROP TABLE deferrals")  # and an earlier release has fewer tables
    subprocess.run(["chmod", "-R", "a-w", "copy"], check=True)
    try:
        check(env={"ARCHIVER_ARCHIVE": "copy"}, preexec_fn=give_up_roots_privileges)
    finally:
        subprocess.run(["chmod", "-R", "u+w", "copy"], check=True)


def test_connections_fit_the_limit_of_open_files(site):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    tree(site, 2, delay=0.3)
    site["/robots.txt"] = Reply(status=404, delay=0.3)
    crawl(*seed_file(site, 400), "--delay", "0.5", "-s", "ARCHIVER_RETRIES=0", preexec_fn=few_files)
    assert (urls(), reasons()) == (tree_urls(site, 400, 2), {})
