"""Crawls that the release was running when it was killed resume, and lose nothing."""

import pytest

import archiver
from tests.release import origin
from tests.release.command import call_json
from tests.release.fixture import load_killed_in_redis, load_killed_in_sqlite, recorded
from tests.release.origin import BUSY, COOKIES, DOWN, HANGS, SHOP
from tests.support.cli import run_json


@pytest.fixture(params=["sqlite", "redis"])
def killed(request):
    """What the release recorded of the crawl, and the options that name its state."""
    if request.param == "sqlite":
        load_killed_in_sqlite()
        return recorded("expected")["sqlite"], ()
    server = request.getfixturevalue("redis_server")
    load_killed_in_redis(server.client)
    return recorded("expected")["redis"], ("--redis", server.url)


def test_status_and_why_read_the_old_state(killed):
    facts, state = killed
    (old,), (new,) = facts["status"]["crawls"], call_json("status", *state)["crawls"]
    for name in ("collection", "crawl", "started", "responses", "bytes"):
        assert new[name] == old[name]
    assert new["queued"] + new["leased"] == old["queued"] + old["leased"]
    retried = call_json("why", BUSY + "later", *state)
    assert (retried["state"], retried["referrer"]) == ("queued", BUSY)


def test_it_resumes_to_the_end(killed, site):
    facts, state = killed
    # One is resumed by its first command, and the other by its collection's name alone.
    seeds = () if state else (SHOP, BUSY, DOWN)
    pages = origin.healthy_sites()
    options = "--collection", "shop", "-s", "ARCHIVER_ROBOTS_TTL=36500d", *state
    summary = run_json("crawl", *seeds, *options, *origin.serve(site, pages))
    assert (summary["crawl"], summary["outcome"], summary["failed"]) == ("killed", "finished", {})

    reader = archiver.open_archive("archive")
    captures = [*reader.captures(crawl="killed")]
    stored = {row.url: reader.read(row) for row in captures if row.status != 503}
    assert stored == {url: reply.body for url, reply in pages.items()}
    assert [row.url for row in captures if row.status == 503] == [BUSY + "later"]
    assert reader.capture(SHOP + "6").status == 304  # by the history of the crawl before

    # What the open segment holds is not fetched again, and that includes robots.txt.
    unanswered = {HANGS, BUSY + "later", DOWN + "robots.txt"}
    assert set(site.targets()) == (pages.keys() - facts["asked"]) | unanswered
    skipped = reader.sql("SELECT url FROM log WHERE reason = 'robots'")["url"].to_pylist()
    assert set(skipped) == {SHOP + "private-early", SHOP + "private-late"}

    for hit in site.hits:
        sent = sorted(filter(None, hit.headers.get("cookie", "").split("; ")))
        assert sent == (COOKIES if hit.target.startswith(SHOP) else []), hit.target
    assert call_json("verify", *state)["ok"]
