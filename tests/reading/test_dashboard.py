import re
import signal
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

from archiver.archive.blocks import add_block
from archiver.display import human_size
from archiver.server.dashboard.charts import growth
from archiver.server.dashboard.difference import difference
from archiver.server.dashboard.figures import Amount
from tests.support.cli import finish, run, run_json, start, wait_for
from tests.support.serving import Served, words
from tests.support.site import Reply

NEWS = "https://example.org/news"


def test_the_overview_has_the_figures_of_the_report(library):
    report = run_json("report", "--archive", library.archive.store.location)
    text = words(library.server.get("/"))
    assert f"Captures {report['captures']} Stored {human_size(report['bytes_stored'])}" in text
    assert f"Saved by compression {human_size(report['saved_by_compression'])}" in text
    assert "3 of 20 captures repeat" in text


def test_a_timeline_marks_the_versions_that_changed(server):
    marks = re.findall(r"2026, 12:00:00 ([a-z]+)", words(server.get("/url", url=NEWS)))
    assert marks == ["changed", "unchanged", "unchanged", "first"]


def test_search(server):
    assert server.get("/search", q="example.org/news").headers["Location"].startswith("/url?")
    found = words(server.get("/search", q="BRIDGE", kind="all"))
    assert "Bridge blog" in found and NEWS not in found
    assert "example.organic" not in words(server.get("/search", domain="example.org"))
    wait_for(lambda: "Nothing matches" in words(server.get("/search", q="n%s")))


def test_a_crawl_is_shown_while_it_runs_and_after(archive, site):
    links = [f"/{number}" for number in range(500)]
    site["/"] = "".join(f"<a href={to}>x</a>" for to in ("/no", "http://elsewhere.test/", *links))
    site["/robots.txt"] = Reply("User-agent: *\nDisallow: /no", mime="text/plain")
    site.default = "<title>A page</title>"
    due = datetime.now(UTC) + timedelta(days=180)  # so that it cannot pass during the test
    table = f'[collections.news]\nseeds = ["{site.url()}"]\ntimezone = "UTC"\n'
    Path("archiver.toml").write_text(f'{table}schedule = "0 0 1 {due.month} *"')
    with Served() as server:
        assert "due now" in words(server.get("/"))
        crawler = start("crawl", "--collection", "news", "--delay", 0.1, "--crawl-id", "first")
        try:
            expected = r"is being crawled Collection news 1 worker .* a second [1-9].* robots\S* 1"
            wait_for(lambda: re.search(expected, words(server.get("/live"))))
        finally:
            crawler.send_signal(signal.SIGINT)
            finish(crawler, code=None)
        wait_for(lambda: "is interrupted" in words(server.get("/")))

        run("crawl", "--collection", "news", "--delay", 0, "--crawl-id", "first")
        wait_for(lambda: "interrupted" not in words(server.get("/")))
        assert f"finished 1 {due:%b %Y}, 00:00" in words(server.get("/"))
        wait_for(lambda: re.search(r"news .* finished .* 502 0 2", words(server.get("/crawls"))))
        address = {"collection": "news", "id": "first"}
        assert "Forbidden by robots.txt 1" in words(server.get("/crawl", **address))
        reason = "robots"
        assert site.url("/no") in words(server.get("/crawl", reason=reason, **address))
        missing = server.get(f"/web/2026/{site.url('/no')}", {"Accept": "text/html"})
        assert missing.status == 404 and reason in missing.text
        add_block(archive.store, site.url("/no"), hide=True)
        wait_for(lambda: "/no" not in words(server.get("/crawl", reason=reason, **address)))


def test_the_dashboard_outlives_its_redis(archive):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))  # so that no other server gets the port
        url = f"redis://:secret@127.0.0.1:{refusing.getsockname()[1]}"
        with Served("archive", "--redis", url) as server:
            wait_for(lambda: "Running crawls cannot be shown" in words(server.get("/")))
            assert "secret" not in server.get("/").text


def test_growth_over_years_fits_the_chart_and_loses_nothing():
    first = datetime(2001, 1, 1, tzinfo=UTC).date()
    chart = growth({first + timedelta(7 * week): Amount(1, 10, 2) for week in range(1000)})
    assert len(chart.columns) <= 60 and chart.columns[-1][1] == Amount(1000, 10_000, 2000)
    assert chart.columns[0][1].captures > 0 and chart.top == 10_000


def test_a_difference_shows_changes_with_their_context():
    old = [str(number) for number in range(20)]
    lines = [*difference(old, [*old[:10], "new", *old[11:]])]
    kinds = " ".join(line.kind for line in lines)
    assert kinds == "gap same same removed added same same gap"
    assert [*difference(old, old)] == []


def test_a_long_text_with_many_changes_and_repeats_shows_only_the_changes():
    old = [line for number in range(10_000) for line in ("<tr>", f"old {number}")]
    lines = [*difference(old, [line.replace("old", "new") for line in old])]
    assert [line.kind for line in lines] == ["same", "removed", "added"] * 10_000
    assert lines[-1].parts == [("new ", True), ("9999", False)]
