"""Kills, signals and a full disk lose nothing."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from tests.support.cli import finish, run, wait_for
from tests.support.crawls import (
    QUICK,
    all_stored_bytes,
    captures,
    crawl,
    links,
    pages_hit,
    payload,
    seed_file,
    segments,
    setting,
    start_crawl,
    tree,
    tree_urls,
    urls,
)
from tests.support.site import Raw, Reply


def assert_whole(expected):
    rows = captures()
    assert {row.url for row in rows} == expected
    assert len({row.record_id for row in rows}) == len(rows)
    assert all_stored_bytes().count(b"WARC-Type: request") == len(rows)
    assert [*Path("archive/.work/open").rglob("*.warc.gz")] == []
    run("verify")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_kill_9_at_random_moments(site, workers):
    rng = random.Random(workers)
    tree(site, 150, delay=0.01)
    arguments = *seed_file(site, 4), "--workers", workers, "--crawl-id", "c"
    arguments += tuple(setting(segment_size="40kB"))
    for _ in range(5):
        process, goal = start_crawl(*arguments, start_new_session=True), len(site.hits)
        goal += rng.randrange(110)
        wait_for(lambda: len(site.hits) >= goal)  # noqa: B023
        time.sleep(rng.random() * (0.02 if site.hits else 0.8))
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    crawl(*arguments)
    assert_whole(tree_urls(site, 4, 150))
    assert len(site.hits) < 1.6 * len(urls())


# The step that the process does not outlive, the second time that it gets there.
KILL = """
import os, pkgutil, sys
from archiver.cli.main import main
owner, _, name = sys.argv.pop(1).rpartition(".")
owner, calls = pkgutil.resolve_name(owner), []
real = getattr(owner, name)
def step(*args, **kwargs):
    result = real(*args, **kwargs)
    calls.append(name)
    if len(calls) == 2 or name in ("add", "finish"):
        os.kill(os.getpid(), 9)
    return result
setattr(owner, name, step)
main()
"""
STEPS = [
    "archiver.state.sqlite.SqliteState.seed",
    "archiver.state.sqlite.SqliteState.add",
    "archiver.warc.segment.Segment.seal",
    "archiver.store.folder.FolderStore.put_file",
    "archiver.archive.core.write_sidecar",
    "archiver.catalog.captures.Catalog.append",
    "archiver.state.history.History.remember",
    "archiver.state.sqlite.SqliteState.done",
    "archiver.state.sqlite.SqliteState.finish",
]


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.rpartition(".")[2])
def test_no_kill_leaves_a_revisit_without_its_original(site, step):
    site["/"] = Reply(links(*(f"/{n}" for n in range(40))))
    for n in range(40):
        site[f"/{n}"] = Reply(f"{n % 5}" * 2000, delay=0.02)
    arguments = [site.url(), "--crawl-id", "c", *setting(segment_size="8kB")]
    command = [sys.executable, "-c", KILL, step, "crawl", *QUICK, *arguments]
    assert subprocess.run(command, capture_output=True).returncode == -9
    if step.endswith(("put_file", "append")):  # the disk of a machine that is never seen again
        rows = captures()
        assert {row.refers_to for row in rows} - {None} <= {row.record_id for row in rows}
    crawl(*arguments)
    assert_whole({site.url(path) for path in ("/robots.txt", *site.pages)})
    revisits = [row for row in captures() if row.type == "revisit"]
    assert revisits
    for row in revisits:
        assert payload(row) == site["/" + row.url.rpartition("/")[2]].body.encode()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_signal_commits_and_the_same_command_resumes(site, number, workers):
    tree(site, 60, delay=0.02)
    # Only a stop that cuts this download short can end before the test's time is up.
    site["site0.test", "/3"] = [Raw(b"HTTP/1.1 200 OK\r\n\r\n", 600.0), site.default]
    arguments = *seed_file(site, 3), "--workers", workers
    process = start_crawl(*arguments, start_new_session=True)
    wait_for(lambda: ("site0.test", "/3") in {(hit.host, hit.target) for hit in site.hits})
    os.killpg(process.pid, number)
    assert "resume" in finish(process, timeout=45).stdout
    assert len(urls()) == len(site.hits) - 1
    assert "Resuming" in crawl(*arguments).stderr
    assert_whole(tree_urls(site, 3, 60))
    twice = [key for key, n in Counter((h.host, h.target) for h in site.hits).items() if n > 1]
    assert twice == [("site0.test", "/3")]


@pytest.mark.parametrize("size", [50_000, 2_500_000], ids=["segment", "spooled body"])
def test_a_full_disk_stops_the_crawl_and_it_resumes(site, size):
    def fill_at_2_mb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    count = 5_000_000 // size
    site["/"] = links(*(f"/{n}" for n in range(count)))
    for n in range(count):
        site[f"/{n}"] = Reply(random.Random(n).randbytes(size), mime="image/png")
    stopped = crawl(site.url(), "--per-domain", "4", preexec_fn=fill_at_2_mb, code=1)
    assert "disk is full" in stopped.stderr and "File too large: " in stopped.stderr
    assert "run the same command again" in stopped.stderr
    crawl(site.url(), "--per-domain", "4")
    assert_whole({site.url(path) for path in ("/robots.txt", *site.pages)})
    assert payload(captures(url=site.url("/1"))[-1]) == site["/1"].body


def test_a_lost_robots_txt_is_fetched_once_more_for_each_loss(site):
    tree(site, 40, delay=0.03)
    arguments = site.url("/0"), *setting(lease_seconds=1)
    for _ in range(2):
        process, goal = start_crawl(*arguments), len(site.hits) + 12
        wait_for(lambda goal=goal: len(site.hits) >= goal)
        process.kill()
        process.communicate()
        shutil.rmtree("archive/.work/open")
    site.hits.clear()
    crawl(site.url("/0"))
    assert site.targets().count("/robots.txt") == 1
    assert site.url("/robots.txt") in urls()


def test_segments_are_sealed_by_size_and_by_age(site):
    tree(site, 30)
    crawl(site.url("/0"), *setting(segment_size="10kB"))
    assert len(segments()) >= 3
    site["/stuck"], site["/"] = Raw(600.0), links("/stuck")
    process = start_crawl(site.url(), "--archive", "aged", *setting(segment_age=0.5))
    wait_for(lambda: pages_hit(site)[-1] == "/stuck" and site.url() in urls("aged"))
    process.kill()
    process.communicate()


def test_a_live_workers_open_segment_is_left_alone(site):
    site["/stuck"], site["/"], site["/other"] = Raw(600.0), links("/stuck"), "other"
    process = start_crawl(site.url())
    wait_for(lambda: "/stuck" in site.targets())
    crawl(site.url("/other", "localhost"), "--collection", "second")
    assert {row.collection for row in Archive.open("archive").catalog.rows()} == {"second"}
    process.terminate()
    finish(process)
    assert site.url() in urls()
