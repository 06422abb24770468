"""Programs that were written against the release still work."""

import json
import signal
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

import archiver
from tests.release import questions
from tests.release.command import call, call_json
from tests.release.fixture import json_lines, recorded, unpack
from tests.release.origin import HIDDEN, NEWS, TINY, page
from tests.support.cli import finish, run, start, wait_for
from tests.support.proxy import Proxy
from tests.support.site import Raw, Reply

PROJECT = {"PYTHONPATH": str(Path(__file__).with_name("project"))}


@pytest.fixture
def small_site(site):
    """Gives its pages' URLs."""
    site["/"] = page("Home", "/a", headers={"Set-Cookie": "flavour=plain"})
    site["/a"], site["/b"] = page("A", "/b"), page("B")
    return {site.url(path) for path in ("/", "/a", "/b")}


def scrapy(*arguments, settings="user_settings"):
    env = PROJECT | {"SCRAPY_SETTINGS_MODULE": settings}
    return run("crawl", *arguments, program="scrapy", env=env, timeout=60)


def stored(**filters):
    rows = archiver.open_archive().captures(**filters)
    return {row.url for row in rows if not row.url.endswith("/robots.txt")}


def logged():
    rows = archiver.open_archive().sql("SELECT url, outcome, reason FROM log").to_pylist()
    return {row["url"]: (row["outcome"], row["reason"]) for row in rows}


def test_the_reader():
    reader = archiver.open_archive(unpack("finished"))
    assert isinstance(reader, archiver.Reader)
    times = {"start": date(2020, 1, 1), "end": datetime(2999, 1, 1, tzinfo=UTC)}
    filters = {"domain": "news.test", "match": "day", "collection": "news", "mime": "text/*"}
    first, second = reader.captures(NEWS + "t*", **times, **filters)
    assert [*reader.captures(NEWS + "today", crawl="news-2")] == [second]
    assert reader.capture(NEWS + "today") == second
    assert reader.capture(NEWS + "today", at="2020") == first
    assert archiver.Capture.from_json(first.to_json()) == first
    assert first.day == first.time.date().isoformat()
    assert b"".join(reader.stream(first)) == page(f"Edition 1 of {NEWS}").body
    assert reader.headers(first)[0] == ("Content-Type", "text/html; charset=utf-8")
    assert ("ETag", '"t"') in reader.headers(reader.capture(NEWS + "tagged"))
    assert b"".join(reader.stream(reader.capture(NEWS + "zipped"), raw=True))[:2] == b"\x1f\x8b"
    query = "SELECT text.title FROM captures JOIN text USING (digest) WHERE captures.url = '{}'"
    assert reader.sql(query.format(TINY)).to_pylist() == [{"title": "Tiny"}]
    assert reader.sql(query.format(HIDDEN)).num_rows == 2  # SQL alone shows hidden captures


def test_errors_and_exit_codes():
    with pytest.raises(archiver.UsageError):
        archiver.open_archive("nowhere")
    reader = archiver.open_archive(unpack("finished"))
    with pytest.raises(archiver.UsageError):
        reader.sql("DELETE FROM captures")
    for url in (HIDDEN, NEWS + "never"):
        with pytest.raises(archiver.MissingError):
            reader.capture(url)
    call("ls", "--no-such-flag", code=2)
    call("ls", "-s", "ARCHIVER_NO_SUCH_SETTING=1", code=2)

    capture = reader.capture(TINY)
    with Path("archive", capture.object).open("r+b") as file:
        file.seek(capture.offset + capture.length // 2)
        file.write(b"damage")
    with pytest.raises(archiver.DamageError) as caught:
        reader.read(capture)
    assert isinstance(caught.value, archiver.ArchiverError)
    assert capture.object in caught.value.source and caught.value.problem
    assert caught.value.offset >= 0
    assert call_json("verify", code=1)["ok"] is False


def test_cold_storage_and_its_exit_codes(s3):
    questions.write_foreign_warc()
    call("import", "foreign.warc.gz")
    assert call_json("lifecycle").keys() >= {"installed", "rules", "dropped", "others", "warnings"}
    s3.freeze("web/raw/")
    reader = archiver.open_archive(s3.location)
    with pytest.raises(archiver.ColdError):
        reader.read(reader.capture(questions.IMPORTED))
    call("export", "-o", "out.warc.gz", "--max-restore", "1", code=3)
    call("export", "-o", "out.warc.gz", code=4)


def test_the_three_kinds_of_plugin(site):
    site["/"] = page("Home", "/list.m3u", "/print/1")
    site["/list.m3u"] = Reply("track.mp3\nnotes\n", mime="audio/x-mpegurl")
    site["/track.mp3"], site["/notes"] = Reply(b"ID3", mime="audio/mpeg"), page("Notes")
    run(
        *("crawl", site.url(), "memo://desk/", "memo://desk/lost", "--delay", "0"),
        *("--resolve", "desk=127.0.0.1"),
        *("-s", "ARCHIVER_EXTRACTORS=audio/x-mpegurl=user_parts.playlist"),
        *("-s", "ARCHIVER_SCOPE_RULES=user_parts.no_print_views"),
        *("-s", "ARCHIVER_PROTOCOLS=memo=user_parts.MemoClient"),
        env=PROJECT,
    )
    paths = "/", "/list.m3u", "/track.mp3", "/notes"
    assert stored() == {"memo://desk/", *map(site.url, paths)}
    assert logged() == {
        site.url("/print/1"): ("skipped", "print-view"),
        "memo://desk/lost": ("failed", "bad-response"),
    }
    reader = archiver.open_archive()
    rows = {row.url: row for row in reader.captures()}
    memo = rows["memo://desk/"]
    assert (memo.type, reader.read(memo)) == ("resource", b"memo://desk/")
    assert rows[site.url("/track.mp3")].kind == "embed"
    assert rows[site.url("/list.m3u")].title == "A playlist"
    assert Path("closed.txt").exists()


def test_a_middleware_and_a_pipeline(site):
    site["/"] = page("Home", "/ignored", "/dropped", "/proxied")
    site["/dropped"], site["/proxied"] = page("Dropped"), page("Proxied")
    with Proxy() as proxy:
        run(
            *("crawl", site.url(), "--delay", "0"),
            *("-s", 'DOWNLOADER_MIDDLEWARES={"user_parts.Middleware": 550}'),
            *("-s", 'ITEM_PIPELINES={"user_parts.Pipeline": 500}'),
            env=PROJECT | {"USER_PROXY": proxy.url()},
        )
    assert [asked.target for asked in proxy.log] == [site.url("/proxied")]
    assert set(site.targets()) == {"/robots.txt", "/", "/dropped", "/proxied"}
    assert {hit.headers.get("x-mine") for hit in site.hits} == {"yes"}
    assert stored() == {site.url(), site.url("/proxied")}
    dropped = map(site.url, ["/ignored", "/dropped"])
    assert logged() == dict.fromkeys(dropped, ("skipped", "dropped"))
    html = "text/html; charset=utf-8"
    assert [site.url(), 200, html] in json_lines(Path("responses.jsonl").read_text())
    items = {item["url"]: item for item in json_lines(Path("items.jsonl").read_text())}
    assert items.keys() == {site.url(), site.url("/proxied"), site.url("/robots.txt")}
    home = items[site.url()]
    assert (home["status"], home["type"], home["mime"]) == (200, html, "text/html")
    assert home["body"] == site["/"].body.decode()
    assert "X-Mine: yes" in home["request"]


def test_the_archive_spider_with_a_component_switched_off(site, small_site):
    off = json.dumps({"archiver.middlewares.cookies.CookiesMiddleware": None})
    arguments = "-a", f"seeds={site.url()}", "-a", "collection=mine", "-a", "crawl_id=first"
    scrapy("archive", *arguments, "-s", f"DOWNLOADER_MIDDLEWARES={off}")
    assert stored(collection="mine", crawl="first") == small_site
    assert not any("cookie" in hit.headers for hit in site.hits)


def test_a_subclass_with_its_own_name_and_settings(site, small_site):
    scrapy("renamed", "-a", f"seeds={site.url()}")
    assert stored(collection="mine") == small_site
    assert {hit.headers["user-agent"] for hit in site.hits} == {"Renamed/1.0"}
    assert site.hits[-1].headers["cookie"] == "flavour=plain"


def test_a_subclass_whose_parse_calls_ours(site, small_site):
    scrapy("watching", "-a", f"seeds={site.url()}")
    assert stored() == small_site
    assert len([*archiver.open_archive().captures(mime="text/html")]) == len(small_site)
    watched = Path("watched.txt").read_text().splitlines()
    assert sorted(watched) == sorted(f"200 {url}" for url in small_site)


def test_the_feed_spider(site, small_site, redis_server):
    redis_server.client.lpush("archive_feed:start_urls", site.url())
    options = "-s", f"REDIS_URL={redis_server.url}", "-s", "MAX_IDLE_TIME_BEFORE_CLOSE=1"
    scrapy("archive_feed", *options)
    assert stored() == small_site


def test_the_addon(site, small_site):
    scrapy("ordinary", "-a", f"url={site.url()}", "-O", "out.jl", settings="addon_settings")
    titles = [item["title"] for item in json_lines(Path("out.jl").read_text())]
    assert titles == ["Home", "A", "B"]
    assert stored() == small_site
    reader = archiver.open_archive()
    home = reader.capture(site.url())
    assert (reader.read(home), home.reconstructed) == (site["/"].body, False)


def test_tick_runs_a_collection_of_the_configuration_file(site, small_site):
    Path("archiver.toml").write_text(
        f'contact = "me@library.test"\n[collections.mine]\nseeds = ["{site.url()}"]\n'
        'delay = 0\nschedule = "0 3 * * *"\nheaders = { Accept-Language = "de" }\n'
        '[[collections.mine.overrides]]\nmatch = "/b"\nmax_depth = 1\n'
        f'[[collections.mine.credentials]]\norigin = "{site.url("")}"\n'
        'user = "me"\npassword = "pw"\n'
    )
    events = json_lines(run("tick", "--json").stdout)
    assert events and all(event.keys() >= {"job", "text", "failed"} for event in events)
    assert stored(collection="mine") == small_site - {site.url("/b")}
    sent = site.hits[-1].headers
    assert (sent["accept-language"], sent["authorization"]) == ("de", "Basic bWU6cHc=")
    assert "me@library.test" in sent["user-agent"]


def test_the_status_of_a_running_crawl_and_a_clean_stop(site):
    def running():
        return [crawl for crawl in call_json("status")["crawls"] if crawl["largest"]]

    site["/"], site["/slow"] = page("Home", "/slow", "/next"), Raw(3600)
    process = start("crawl", site.url(), "--delay", "0")
    try:
        wait_for(lambda: "/slow" in site.targets())
        (new,) = wait_for(running)
    finally:
        process.send_signal(signal.SIGINT)
        finish(process)
    (old,) = recorded("expected")["sqlite"]["status"]["crawls"]
    assert new["state"] == old["state"]
    assert new.keys() >= old.keys()
    for name in ("workers", "largest"):
        assert new[name][0].keys() >= old[name][0].keys()
