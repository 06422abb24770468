"""A curator's week, from a spreadsheet to a restored backup, through the installed command."""

import gzip
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from openpyxl import Workbook

from tests.support.cli import finish, get, ls, run, run_json, start, wait_for
from tests.support.crawls import FILLER, YEARLY, image, links
from tests.support.site import Reply
from tests.support.traces import files_with

SETTINGS = f"""
resolve = ["*=127.0.0.1"]
retries = 0
retry_at_end = false
outage_patience = 0

[collections.town]
title = "Our town"
seeds_file = "seeds.xlsx"
schedule = "{YEARLY}"
delay = 0.2
"""
WORDS = ["zebediahquux", "marmaladecrime"]
PRIVATE = b"<title>Zebediahquux</title><p>zebediahquux is suspected of marmaladecrime</p>"
MINUTES = f"<title>Minutes</title><p>The ferry stays.{FILLER}".encode()


def build_town(site):
    """A council with an endless calendar, a minutes page that is down, and a private notice."""

    def calendar(hit):
        if hit.target.startswith("/day/"):
            day = int(hit.target.removeprefix("/day/"))
            return links(*(f"/day/{day * 40 + n}" for n in range(40)))
        return None

    site.default = calendar
    site["council.test", "/news/"] = links("/notice", "/minutes", "/day/1") + "<img src=/arms.png>"
    site["/notice"] = Reply(gzip.compress(PRIVATE), headers={"Content-Encoding": "gzip"})
    site["/minutes"] = site["/arms.png"] = Reply(status=500)
    site["blog.test", "/flood"] = links("/flood/photos", text="The flood")
    site["club.test", "/"] = links("/fixtures")
    site["/fixtures"] = "Saturday at three"


@contextmanager
def ticking():
    process = start("tick")
    try:
        yield process
    finally:
        process.kill()  # its crawl then stops too, if a step has failed


def captured(*arguments):
    """The last status of each URL."""
    return {row["url"]: row["status"] for row in ls(*arguments)}


def contents(archive):
    """What tells each capture and its payload apart."""
    return {(r["record_id"], r["url"], r["time"], r["digest"]) for r in ls("--archive", archive)}


@pytest.mark.timeout(900)  # it starts some forty commands
def test_a_curators_week(site):
    build_town(site)
    home, notice, minutes, arms = (
        site.url(path, "council.test") for path in ("/news/", "/notice", "/minutes", "/arms.png")
    )
    blog, club = site.url("/flood", "blog.test"), site.url("/", "club.test")

    # The seeds come in a spreadsheet, and cron starts the crawl.
    book = Workbook()
    for row in [("URL", "Scope", "Title"), (home, "host", "The council"), (blog, "page", "Flood")]:
        book.active.append(row)
    book.save("seeds.xlsx")
    Path("archiver.toml").write_text(SETTINGS)
    with ticking() as tick:
        wait_for(lambda: sum("/day/" in target for target in site.targets()) > 3)

        # She pauses it. What it has is committed, and neither it nor another tick fetches more.
        run("pause")
        wait_for(lambda: run_json("status")["crawls"][0]["leased"] == 0)
        asked = len(site.hits)
        assert captured()[notice] == 200  # outside /news/, so only by its row's scope
        run("tick")
        assert run_json("status")["crawls"][0]["state"] == "paused"

        # The queue shows the trap. She excludes it, adds a seed, and lets the crawl go on.
        trap = run_json("queue")["patterns"][0]
        assert trap["pattern"] == f"council.test:{site.port}/day/#" and trap["waiting"] > 100
        run("steer", "--exclude", trap["regex"], "--add-seed", club, "--delay", 0)
        assert len(site.hits) == asked
        run("resume")
        finish(tick)
    assert not any("/day/" in target for target in site.targets()[asked:])
    assert get(club + "fixtures") == b"Saturday at three"
    assert blog in captured() and "/flood/photos" not in site.targets()

    # The report names what is missing, and the patch fetches just that, for the same crawl.
    report = run_json("qa")
    seeds = {seed["url"]: seed for seed in report["seeds"]}
    assert {url for url, seed in seeds.items() if seed["reached"]} == {home, blog, club}
    assert seeds[home]["description"] == {"Title": "The council"}
    assert [(each["url"], each["pages"]) for each in report["broken_links"]] == [(minutes, [home])]
    assert [(each["url"], each["pages"]) for each in report["missing_embeds"]] == [(arms, [home])]
    site["/minutes"], site["/arms.png"] = Reply(MINUTES), image()
    site.hits.clear()
    run("patch")
    assert {*site.targets()} - {"/robots.txt"} == {"/minutes", "/arms.png"}
    assert get(minutes) == MINUTES and len({row["crawl"] for row in ls()}) == 1
    report = run_json("qa")
    assert report["broken_links"] == report["missing_embeds"] == []

    # The next tick starts no crawl. The notice can be found, and is in the night's backup.
    site.hits.clear()
    run("tick")
    assert site.hits == []
    assert notice in run("search", "marmaladecrime").stdout
    run("merge", "archive", "--archive", "backup")
    assert get(notice, "--archive", "backup") == PRIVATE

    # A court orders the notice erased.
    before = contents("archive")
    assert [row["url"] for row in run_json("erase", notice)["captures"]] == [notice]
    assert contents("archive") == before and files_with(WORDS, "archive/raw")
    assert run_json("erase", notice, "--yes", "--reason", "Order 7")["state"] == "done"
    kept = {capture for capture in before if capture[1] != notice}
    assert contents("archive") == kept and len(kept) == len(before) - 1
    assert {Path(path).parts[0] for path in files_with(WORDS)} == {"backup"}

    # The next backup follows the erasure.
    assert run_json("merge", "archive", "--archive", "backup")["erasures"] == 1
    assert files_with(WORDS) == []

    # The archive's disk dies, and the backup is restored in its place.
    shutil.rmtree("archive")
    run("merge", "backup")
    verdict = run_json("verify")
    assert verdict["ok"] and verdict["captures"] == len(kept)
    assert contents("archive") == kept and get(minutes) == MINUTES
    assert [(e["reason"], e["state"]) for e in run_json("erase", "--list")] == [("Order 7", "done")]
    assert [seed["url"] for seed in run_json("qa")["seeds"] if seed["reached"]] == [*seeds]
    (collection,) = run_json("status")["collections"]
    actions = [step["action"] for step in collection["last"]["steering"]]
    assert actions[:3] == ["pause", "steer", "resume"]
    run("tick")
    assert site.hits == [] and files_with(WORDS) == []
    assert minutes in run("search", "ferry").stdout
