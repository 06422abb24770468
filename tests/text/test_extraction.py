"""What `extract` writes besides the text, and how it keeps up with the archive."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import archiver
from archiver.archive.core import Archive
from archiver.catalog.extraction import Captures
from archiver.catalog.table import TEXT, TIME, Table
from archiver.catalog.text import TextRow, TextTable
from archiver.config.settings import Settings
from archiver.rendering import Rendering
from archiver.search import extract as extract_module
from archiver.search.extract import extract, upkeep
from archiver.search.fingerprint import fingerprint
from tests.release.fixture import unpack
from tests.support.archives import Page, add_segment
from tests.support.cli import ROOT, run, run_json
from tests.support.crawls import crawl, links, setting
from tests.support.exports import exported
from tests.support.in_process import call, call_json
from tests.support.site import Reply

SITE = "http://a.test"
STORY = "Die Brücke über die Donau wird im Mai eröffnet, und die Stadt lädt alle dazu ein. " * 3
LINKING = f'<meta name=robots content=noai><p>{STORY}<a href="/plan">Plan</a>'.encode()
NO_GPT = b"User-agent: GPTBot\nDisallow: /\n"


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def rows(table, *columns):
    return sorted(table.select(columns, "true"), key=str)


def write_as_the_first_release(archive, captures, language="de"):
    names = ("digest", "url", "domain", "time", "title", "description", "language", "text")
    table = Table(archive.store, "text", dict.fromkeys((*names, "problem"), TEXT) | {"time": TIME})
    known = ((row.digest, row.url, row.domain, row.time) for row in captures)
    table.append([TextRow(*values, None, None, language, STORY, None) for values in known])


def test_links_and_the_canonical_url_can_be_queried(archive):
    page = """<base href="/docs/"><link rel="Canonical" href="start?x=1&amp;y=2">
        <a href="a#part">The <b>first</b>&nbsp;one</a> <a href=a>The first one</a>
        <a href="//b.test/é" rel="NoFollow ugc"><img alt="Logo"></a> <a href="/">Here</a>
        <a href="mailto:a@b.test">Mail</a> <area href="map" alt="Map"><!-- <a href=no> -->"""
    add_segment(archive, [Page(SITE + "/", page.encode())])
    extract(archive, Settings())
    reader = archiver.open_archive("archive")
    found = reader.sql("SELECT url, target, anchor, rel FROM links ORDER BY target").to_pylist()
    assert [tuple(row.values()) for row in found] == [
        (SITE + "/", SITE + "/docs/a", "The first one", None),
        (SITE + "/", SITE + "/docs/map", "Map", None),
        (SITE + "/", "http://b.test/%C3%A9", "Logo", "nofollow ugc"),
    ]
    assert rows(archive.text, "canonical") == [(SITE + "/docs/start?x=1&y=2",)]


def test_plain_text_is_read_in_its_encoding_but_robots_txt_and_errors_are_not(archive):
    plain = "text/plain"
    pages = [
        Page(SITE + "/1", f"{STORY}\r\n<b>1".encode("latin-1"), mime=plain + "; charset=latin1"),
        Page(SITE + "/2", f"{STORY}\n<b>1\n".encode("utf-16"), mime=plain),
        Page(SITE + "/3", b"\x7fELF\0\0", mime=plain),
        Page(SITE + "/robots.txt", NO_GPT, mime=plain),
        Page(SITE + "/gone", b"Not found", mime=plain, status=404),
    ]
    add_segment(archive, pages)
    extract(archive, Settings())
    assert rows(archive.text, "url", "source", "text", "language", "problem") == [
        (SITE + "/1", "plain", f"{STORY}\n<b>1", "de", None),
        (SITE + "/2", "plain", f"{STORY}\n<b>1", "de", None),
        (SITE + "/3", "plain", "", None, "binary"),
    ]


def test_each_rendering_of_one_shell_has_its_own_text_and_links(archive):
    shell = b"<link rel=canonical href=/app><p>Loading"
    shown = Rendering("Brücke", STORY, ((SITE + "/next", " Weiter\n"),))
    [first] = add_segment(archive, [Page(SITE + "/", shell, day(1), rendering=shown)])
    later = Page(SITE + "/", shell, day(2), original=first, rendering=Rendering("", "Changed"))
    [second] = add_segment(archive, [later])
    assert extract(archive, Settings()).extracted == 3
    found = {key: rest for key, *rest in rows(archive.text, "digest", "source", "title", "text")}
    assert found == {
        first.digest: ["html", None, "Loading"],
        first.rendered_digest: ["rendering", "Brücke", STORY],
        second.rendered_digest: ["rendering", None, "Changed"],
    }
    assert set(rows(archive.text, "canonical")) == {(SITE + "/app",)}
    link = (first.rendered_digest, SITE + "/next", "Weiter")
    assert rows(archive.links, "digest", "target", "anchor") == [link]


def test_a_run_looks_only_at_what_was_committed_since_the_last(archive, monkeypatch):
    add_segment(archive, [Page(SITE + "/1", b"<p>1", day(5))])
    extract(archive, Settings())
    seen, real = [], Captures.on
    monkeypatch.setattr(Captures, "on", lambda *a: (seen.append(r.url) or r for r in real(*a)))
    add_segment(archive, [Page(SITE + "/2", b"<p>2", day(5)), Page(SITE + "/old", b"<p>3", day(1))])
    assert upkeep(archive, Settings()) == "Extracted the text of 2 new pages."
    assert extract(archive, Settings()).extracted == 0
    assert sorted(seen) == [SITE + "/2", SITE + "/old"]


def test_a_robots_txt_that_is_committed_late_still_counts(archive):
    add_segment(archive, [Page(SITE + "/", LINKING, day(n)) for n in (1, 5)])
    upkeep(archive, Settings())
    add_segment(archive, [Page(SITE + "/robots.txt", NO_GPT, day(3), "text/plain")])
    upkeep(archive, Settings())
    assert rows(archive.opt_outs, "time", "opt_outs", "ai_crawlers") == [
        (day(1), "noai", ""),
        (day(3), "", ""),
        (day(5), "ai-crawlers,noai", "gptbot"),
    ]


def test_tick_tries_a_lost_page_again_after_a_day(archive, monkeypatch):
    [row] = add_segment(archive, [Page(SITE + "/", LINKING)])
    Path("archive", row.object).rename("aside")
    assert "Could not read 1 page" in upkeep(archive, Settings())
    assert rows(archive.opt_outs, "opt_outs") == [(None,)]
    Path("aside").rename(Path("archive", row.object))
    assert upkeep(archive, Settings()) is None
    monkeypatch.setattr(extract_module, "now", lambda: datetime.now(UTC) + timedelta(hours=25))
    assert upkeep(archive, Settings()) == "Extracted the text of 1 new page."
    assert rows(archive.opt_outs, "opt_outs") == [("noai",)]


@pytest.mark.parametrize("table", ["links", "text", "opt_outs"])
def test_a_run_that_stops_at_any_table_or_loses_it_is_made_good(archive, monkeypatch, table):
    def check():
        extract(Archive.open("archive"), Settings())
        assert rows(archive.text, "url", "source") == [(SITE + "/", "html"), (SITE + "/0", "html")]
        assert rows(archive.links, "target") == [(SITE + "/plan",)]
        assert rows(archive.opt_outs, "opt_outs") == [("",), ("noai",)]

    add_segment(archive, [Page(SITE + "/0", b"<p>0")])
    extract(archive, Settings())
    add_segment(archive, [Page(SITE + "/", LINKING)])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(getattr(archive, table), "append", lambda rows: 1 / 0)
        extract(archive, Settings())
    check()
    shutil.rmtree(f"archive/{table}")
    check()


def test_an_archive_of_the_first_release_gets_it_all_from_one_run():
    unpack("finished")
    archive = Archive.open("archive")
    before = rows(archive.text, "digest", "url", "time", "title", "text")
    outcome = extract(archive, Settings())
    assert (outcome.updated, outcome.outdated, outcome.incomplete) == (len(before), 0, 0)
    after = rows(archive.text, "digest", "url", "time", "title", "text")
    assert set(before) <= set(after) and len(after) == len(before) + outcome.extracted
    for text, found, source in rows(archive.text, "text", "fingerprint", "source"):
        assert (found, source) == (fingerprint(text), "html")
    assert ("http://news.test/tagged", "http://news.test/behind") in rows(
        archive.links, "url", "target"
    )
    assert len(rows(archive.opt_outs, "record_id")) == len([*archive.catalog.rows()])
    assert json.loads(Path("archive/archive.json").read_text())["format"] == 2
    assert extract(archive, Settings()).summary() == "Extracted the text of 0 new pages."


def test_cold_pages_get_what_needs_no_restore_and_the_rest_when_asked_for(s3):
    archive = Archive.open(s3.location, create=True)
    pages = add_segment(archive, [Page(SITE + "/", LINKING)])
    write_as_the_first_release(archive, pages, language="mt")
    s3.freeze("web/raw/")
    left = run_json("extract")
    assert (left["outdated"], left["incomplete"], left["objects_to_restore"]) == (1, 1, 1)
    table = TextTable(archive.store)
    assert rows(table, "language", "fingerprint") == [("de", fingerprint(STORY))]
    assert "--max-restore" in run("extract", "--restore", "--max-restore", "1", code=3).stderr
    assert left["cost_usd"] > 0 and not s3.restores()
    run("extract", "--restore", code=4)
    assert len(s3.restores()) == 1
    s3.finish_restores()
    done = extract(archive, Settings())
    assert (done.updated, done.outdated, done.incomplete) == (1, 0, 0)
    assert rows(archive.links, "target") == [(SITE + "/plan",)]
    assert rows(archive.opt_outs, "opt_outs") == [("noai",)]


def test_neighbouring_records_on_s3_are_fetched_together(s3):
    archive = Archive.open(s3.location, create=True)
    first = add_segment(archive, [Page(f"{SITE}/{n}", b"<p>%d" % n, day(1)) for n in range(30)])
    noai = {"X-Robots-Tag": "noai"}
    again = [Page(r.url, b"", day(2), status=304, headers=noai, original=r) for r in first]
    add_segment(archive, again)
    assert extract(archive, Settings()).extracted == 30
    assert len(s3.requests(r"^GET web/raw/")) == 2
    assert rows(archive.opt_outs, "opt_outs") == [("",)] * 30 + [("noai",)] * 30


def test_a_setting_has_a_crawl_fetch_tdmrep_json(site):
    site["/"], site["/news/1"] = links("/news/1"), "<p>News"
    rules = '[{"location": "/news/", "tdm-reservation": 1}]'
    site["/.well-known/tdmrep.json"] = Reply(rules, mime="application/json")
    crawl(site.url(), *setting(fetch_tdmrep=True, media_types="text/html"), "--max-pages", "2")
    assert site.targets() == ["/robots.txt", "/", "/.well-known/tdmrep.json", "/news/1"]
    archive = Archive.open("archive")
    extract(archive, Settings())
    opted_out = archive.opt_outs.select(("url", "opt_outs"), "opt_outs <> ''")
    assert [*opted_out] == [(site.url("/news/1"), "tdm-reservation")]


def test_the_manual_s_queries_run(archive):
    add_segment(archive, [Page(SITE + "/", LINKING)])
    extract(archive, Settings())
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/text.md").read_text(), re.S)
    found = [archiver.open_archive("archive").sql(query).to_pylist() for query in queries]
    assert [[*row.values()] for [row] in found] == [
        [SITE + "/", "html", "de"],
        [SITE + "/plan", 1, "Plan"],
        ["a.test", "noai", 1],
    ]


def test_other_tools_records_are_read_by_what_they_stand_for(archive):
    def record(kind, url, number, block, more=""):
        head = (
            f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n{more}"
            f"WARC-Record-ID: <urn:x:{number}>\r\nWARC-Date: 2020-01-0{number}T00:00:00Z\r\n"
        )
        return f"{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"

    page = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nX-Robots-Tag: noindex\r\n\r\n" + LINKING
    records = [
        record("response", SITE + "/", 1, page),
        record("response", SITE + "/", 2, b"HTTP/1.1 304 Not Modified\r\n\r\n"),
        record("revisit", SITE + "/twin", 3, b"", "WARC-Refers-To: <urn:x:1>\r\n"),
        record("revisit", SITE + "/orphan", 4, b"", "WARC-Refers-To: <urn:x:0>\r\n"),
        record("response", "dns:a.test", 5, b"a.test. 60 IN A 192.0.2.1"),
        record("resource", "urn:note", 6, b"A note", "Content-Type: text/plain\r\n"),
    ]
    Path("other.warc").write_bytes(b"".join(records))
    run("import", "other.warc")
    assert extract(archive, Settings()).extracted == 2
    found = [names for _, names in rows(archive.opt_outs, "record_id", "opt_outs")]
    assert found == ["noai,noindex", "noai,noindex", "noai,noindex", None, "", ""]


def test_glacier_instant_retrieval_is_read_again_only_within_the_budget(s3):
    archive = Archive.open(s3.location, create=True)
    others = [Page(SITE + "/a.txt", b"Ebb", mime="text/plain"), Page(SITE + "/i", b"i", mime="a/b")]
    pages = add_segment(archive, [Page(SITE + "/", LINKING), *others])
    write_as_the_first_release(archive, pages[:1])
    s3.freeze("web/raw/", "GLACIER_IR")
    upkeep(archive, Settings())
    assert "Not searched: 1 capture" in call("search", "ebb", "-s", "search_folder=index").stderr
    left = call_json("extract")
    assert (left["cold"], left["outdated"], left["incomplete"]) == (1, 1, 3) and left[
        "cost_usd"
    ] > 0
    call("extract", "--restore", "--max-cost", "0.000001", code=3)
    assert not s3.requests(r"^GET web/raw/")

    done = call_json("extract", "--restore")
    counts = {"extracted": 1, "updated": 1, "cold": 0, "damaged": 0, "outdated": 0, "incomplete": 0}
    assert done == counts | {"objects_to_restore": 0, "cost_usd": left["cost_usd"]}
    assert rows(archive.opt_outs, "opt_outs") == [("",), ("",), ("noai",)]
    assert not s3.restores()


def test_html_with_no_text_is_read_from_glacier_instant_retrieval_as_it_always_was(s3):
    archive = Archive.open(s3.location, create=True)
    add_segment(archive, [Page(SITE + "/", LINKING)])
    s3.freeze("web/raw/", "GLACIER_IR")
    done = call_json("extract")
    assert (done["extracted"], done["incomplete"]) == (1, 0) and "cost_usd" not in done


def test_a_cold_file_that_the_first_release_never_read_does_not_stop_its_export(s3):
    archive = Archive.open(s3.location, create=True)
    files = [Page(SITE + "/", LINKING), Page(SITE + "/a", b"%PDF-", mime="application/pdf")]
    write_as_the_first_release(archive, add_segment(archive, files)[:1])
    s3.freeze("web/raw/")
    found, result = exported()
    assert {row["problem"]: row["text"] for row in found} == {None: STORY, "cold": None}
    assert result["cold"] == 1
    assert "cold storage" in call("export", "--language", "de", "-o", "de.jsonl", code=1).stderr
