"""Crawls are started, watched, steered, checked and patched through the page."""

import csv
import re
from pathlib import Path

import psutil
import pytest

from tests.support.cli import finish, run, start, wait_for
from tests.support.crawls import captures, urls
from tests.support.in_process import call, call_json
from tests.support.librarian import at_work, end_jobs
from tests.support.scrapyd import scrapyd_node
from tests.support.serving import words
from tests.support.site import Reply


def configure(*seeds, more=""):
    Path("archiver.toml").write_text(
        f"retry_delay = 0.01\n[collections.town]\ndelay = 0.2\nseeds = {[*seeds]}\n{more}"
    )


@pytest.fixture
def endless(site):
    """A front page with a dead link, and a calendar that takes minutes to crawl."""
    days = "".join(f'<a href="/calendar/{n}">day</a>' for n in range(2000))
    site["/"] = f'<a href="/gone">gone</a>{days}<a href="/about.html">about</a>'
    site["/gone"] = site["/robots.txt"] = None
    site.default = "a page"
    configure(site.url())
    return site


def crawcaptures():
    return call_json("status")["crawls"]


def test_a_crawl_is_watched_live_and_a_trap_is_excluded_from_there(librarian, endless):
    librarian.start("town")
    librarian.sees_phase("running")
    librarian.fill("Addresses that contain", "half typed")  # it has the focus from here on
    librarian.sees("Not found (404)", "#errors")
    later = "|".join(map(str, range(len(endless.hits), 2000)))
    librarian.sees(re.compile(f"/calendar/({later})"), "#latest")
    librarian.sees(re.compile(r"Responses a second\s*[1-9]"))
    librarian.sees(re.compile(r"Waiting\s*1,\d\d\d"))
    librarian.sees("Started a crawl of town.")
    assert librarian.tab.locator(":focus").input_value() == "half typed"

    librarian.press(f"Exclude 127.0.0.1:{endless.port}/calendar/#")
    librarian.sees_phase("finished")
    librarian.sees("Excluded by a pattern", "#left-out")
    assert "/about.html" in endless.targets() and len(endless.hits) < 1000


def test_pause_steer_resume_and_stop(librarian, endless):
    endless["/elsewhere/"] = "new"
    librarian.start("town")
    librarian.sees_phase("running")
    wait_for(lambda: "/gone" in endless.targets())  # so the seed has been fetched
    librarian.press("Pause")
    librarian.sees_phase("paused")
    librarian.sees("Read the capture")  # so the worker has obeyed, and committed
    fetched = len(endless.hits)
    librarian.fill("Addresses that contain", "/about")
    librarian.press("Leave them out")
    librarian.fill("Addresses that contain", r"/calendar/\d\d5$")
    librarian.choose("This is a regular expression")
    librarian.press("Leave them out")
    librarian.checks_page()
    librarian.press("Take back /about")
    librarian.fill("Seconds between requests", "0.3")
    librarian.fill("More seeds", endless.url("/elsewhere/"))
    librarian.press("Apply the changes")
    (crawl,) = crawcaptures()
    assert crawl["state"] == "paused" and len(endless.hits) == fetched
    assert crawl["steering"][-2]["settings"] == {"exclude": [r"/calendar/\d\d5$"]}
    assert crawl["steering"][-1]["settings"] == {"delay": 0.3}

    librarian.press("Resume")
    wait_for(lambda: "/elsewhere/" in endless.targets())
    librarian.open("/admin")
    librarian.checks_page()
    librarian.press(re.compile("Watch and steer"))
    assert len(crawcaptures()[0]["workers"]) == 1
    librarian.unfold("Stop for good")
    librarian.press("Stop this crawl")
    librarian.sees_phase("stopped")
    librarian.sees("Waiting when the crawl was stopped", "#left-out")
    assert crawcaptures() == []


def test_one_site_is_paused_while_the_others_go_on(librarian, endless):
    configure(endless.url(), endless.url(host="localhost"))
    librarian.start("town")
    librarian.press("Pause localhost")
    assert [*crawcaptures()[0]["paused_domains"]] == ["localhost"]
    librarian.press("Resume localhost")
    assert not crawcaptures()[0]["paused_domains"]


def test_a_crawl_outlives_the_server_and_a_killed_one_is_resumed(tab, endless):
    with at_work(tab, start_new_session=True) as librarian:
        librarian.start("town")
        librarian.sees_phase("running")
        server = librarian.server._process.pid
        assert psutil.Process(server).children(recursive=True) == []
    fetched = len(endless.hits)
    wait_for(lambda: len(endless.hits) > fetched + 5)

    with at_work(tab, "-s", "lease_seconds=3") as librarian:
        librarian.press(re.compile("Watch and steer"))
        librarian.sees_phase("running")
        end_jobs()  # as a power cut would
        librarian.sees_phase("interrupted")
        librarian.press("Resume")
        librarian.fill("Addresses that contain", "/calendar/")
        librarian.press("Leave them out")
        librarian.sees_phase("finished")
    assert len({row.crawl for row in captures()}) == 1 and captures(url=endless.url("/about.html"))


def test_a_double_click_starts_one_crawl(client, endless):
    places = {
        client.post("/admin/crawl/start", {"collection": "town"}).headers["location"]
        for _ in range(3)
    }
    assert len(places) == 1 and len([*Path("archive/.work/admin/jobs").iterdir()]) == 1


def test_a_crawl_that_cannot_start_says_why(librarian, site):
    configure(site.url(), more='ca_file = "missing.pem"')
    librarian.start("town")
    librarian.sees_phase("did not start")
    librarian.sees("missing.pem does not exist")
    librarian.checks_page()


def test_what_a_patch_has_fetched_is_no_longer_counted_as_left_out(client, site):
    site["/"] = "".join(f'<a href="/{number}">a</a>' for number in range(5))
    for number in range(5):
        site[f"/{number}"] = f"page {number}"
    run("crawl", site.url(), "--crawl-id", "c", "--max-pages", "2", "--delay", "0")
    run("patch", "--reason", "max-pages")
    crawl = {"collection": "default", "id": "c"}
    left = 5 - sum(row.url[-2] == "/" for row in captures())
    assert 0 < left < 4
    assert words(client.get("/admin/crawl", **crawl), "#left-out .figure") == str(left)
    assert f"missing Nothing failed that a patch could mend. {left} left out." in words(
        client.get("/admin/quality", **crawl), "#patch"
    )


def test_the_quality_report_and_a_patch_in_one_click(librarian, site):
    site["/"] = '<img src="/logo.png"><a href="/report">a</a><a href="/=gone">b</a>'
    site["/report"] = Reply(status=503)
    configure(site.url(), more="retries = 0\noutage_patience = 0")
    librarian.start("town")
    librarian.sees_phase("finished with gaps")
    librarian.press("Quality report")
    librarian.sees("1 of 1 seed reached")
    librarian.sees(site.url("/logo.png"), "#missing_embeds")
    librarian.sees(f"Not found (404) · on {site.url()}", "#broken_links")
    librarian.checks_page()
    rows = [*csv.reader(librarian.download().read_text("utf-8-sig").splitlines())]
    assert rows == [*csv.reader(call("qa", "--csv").stdout.splitlines())]

    site["/report"], site["/logo.png"] = "the report", Reply(b"png", mime="image/png")
    librarian.press("Patch the crawl")
    librarian.sees_phase("finished")
    assert run("get", site.url("/report")).stdout == "the report"
    librarian.press("Quality report")
    librarian.sees("Nothing failed that a patch could mend")
    librarian.press(f"Try again {site.url('/logo.png')}")
    librarian.sees("The last patch has ended")
    assert captures(url=site.url("/logo.png"))[-1].status == 200
    assert len({row.crawl for row in captures()}) == 1


def test_what_a_limit_left_out_is_fetched_and_a_trap_is_kept_out(librarian, endless):
    configure(endless.url(), more="max_pages = 3")
    run("crawl", "--collection", "town")
    librarian.open("/admin/collection", name="town")
    librarian.press("Quality report")
    librarian.sees("/calendar/#", "#traps")
    librarian.checks_page()
    before = len(urls())
    librarian.press(re.compile("Fetch them"))
    librarian.sees("The last patch has ended")
    assert len(urls()) == before + 3
    librarian.press("Quality report")
    librarian.press(re.compile("Exclude from later crawls"))
    endless.hits.clear()
    run("crawl", "--collection", "town")
    assert endless.targets() == ["/robots.txt", "/", "/gone", "/about.html"]


def test_a_fleet_on_redis_and_s3_is_started_steered_and_patched(tab, endless, redis_server, s3):
    fleet = ("--redis", redis_server.url)
    with at_work(tab, *fleet, archive=s3.location) as librarian:
        librarian.start("town")
        librarian.sees_phase("running")
        other = start("crawl", "--collection", "town", "--work", "second", *fleet)
        try:
            librarian.sees("2 workers", "#latest")
            librarian.sees("/calendar/", "#latest")
            librarian.press("Pause")
            librarian.sees("Read the capture")
            assert call_json("status", *fleet)["crawls"][0]["state"] == "paused"
            librarian.press("Resume")
            librarian.press(f"Exclude 127.0.0.1:{endless.port}/*.html")
            librarian.unfold("Stop for good")
            librarian.press("Stop this crawl")
            librarian.sees_phase("stopped")
            finish(other)
        finally:
            other.kill()
        librarian.press("Quality report")
        librarian.unfold("Add other addresses")
        librarian.fill("Addresses", endless.url("/about.html"))
        librarian.press("Fetch these addresses")
        librarian.sees("The last patch has ended")
    assert len(captures(s3.location, url=endless.url("/about.html"))) == 1


def test_a_crawl_is_started_on_scrapyd(tab, endless, redis_server, tmp_path_factory):
    with (
        scrapyd_node(tmp_path_factory) as node,
        at_work(tab, "--redis", redis_server.url) as librarian,
    ):
        configure(endless.url(), more=f'scrapyd = ["{node.url}"]')
        librarian.start("town")
        librarian.sees_phase("running")
        (job,) = node.call("listjobs")["running"]
        librarian.press(f"Exclude 127.0.0.1:{endless.port}/calendar/#")
        librarian.sees_phase("finished")
        node.wait_until_finished(job["id"])
    assert captures(url=endless.url("/about.html"))


def test_a_crawl_under_way_is_listed_by_its_title_and_its_phase(client, endless):
    configure(endless.url(), more='title = "The town"')
    client.post("/admin/crawl/start", {"collection": "town"})
    for path in ("/admin", "/admin/collection?name=town"):
        wait_for(lambda path=path: "running" in words(client.get(path), "tbody"))
        assert words(client.get(path), ".running h2") == "Crawl of The town"
