"""Renderings and a browser's requests, from the writer through every job that moves them."""

import base64
import json
import random
import shutil
import subprocess
import zipfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

import archiver
from archiver.archive.blocks import add_block
from archiver.archive.crawls import CrawlRecord
from archiver.catalog.captures import Query
from archiver.config.settings import Settings
from archiver.recording.item import Fetched
from archiver.recording.recording import Recording
from archiver.rendering import Rendering
from archiver.state.history import History
from archiver.state.locate import open_state
from archiver.warc.compose import Original
from archiver.warc.rendering import decode, encode
from archiver.warc.segment import repair
from tests.release.fixture import unpack
from tests.support.archives import Page, add_segment, exchange_of
from tests.support.audits import flip
from tests.support.cli import BIN, get
from tests.support.exports import exported
from tests.support.in_process import call, call_json
from tests.support.serving import ask
from tests.support.tools import pywb, run_tool

SITE = "http://a.test"
SHELL = b"<title>App</title><div id=root></div>" + b"<!-- padding -->" * 40
JPEG = b"\xff\xd8" + random.Random(1).randbytes(5000)
HOME = Rendering("Home", "Caf\xe9\r\n\n\t日本語 " * 200, ((f"{SITE}/news", "The news"),), JPEG)
NEWS = Rendering("News", "Monday's news. " * 100)
LATER_NEWS = replace(NEWS, text="Tuesday's news. " * 100)
SHOWN = {("/", 1): HOME, ("/news", 1): NEWS, ("/", 2): HOME, ("/news", 2): LATER_NEWS}


def item(path, day, body=SHELL, post=None, status=200, **more):
    mime = "text/html" if body in (SHELL, b"") else "application/json"
    exchange = exchange_of(
        Page(SITE + path, body, datetime(2026, 1, day, tzinfo=UTC), mime, status)
    )
    if post:
        head = f"POST {path} HTTP/1.1\r\nContent-Type: application/json\r\n"
        exchange.method = "POST"
        exchange.request = f"{head}Content-Length: {len(post)}\r\n\r\n{post}".encode()
    return Fetched(exchange, "a.test", "page 1", rendering=SHOWN.get((path, day)), **more)


def record(archive, crawl, items, clean=False):
    settings, failures = Settings(), []
    with open_state(settings, archive.id) as state:
        about = CrawlRecord("default", crawl, "2026-01-01T00:00:00Z", clean, None, "", 0)
        parts = archive, state, History(state), settings, about
        recording = Recording(*parts, lambda *news: None, failures.append)
        for each in items:
            recording.hash(each)
            if each.original:
                each.digest = each.original.digest
            recording.write(recording.find_originals([each])[0])
        recording.writer.close()
        assert recording.committer.close(None) and not failures
        recording.folder.remove()
    return [*archive.catalog.find(Query(crawl=crawl))]


def answer(word):
    return json.dumps({"answer": word * 100}).encode()


@pytest.fixture
def crawled(archive):
    """Two crawls of an app whose pages share one shell. The second gets a 304 for the news."""
    asked = {"caused_by": f"{SITE}/"}
    requests = [
        item("/api", 1, answer("first"), post='{"q": 1}', **asked),
        item("/api", 1, answer("second"), post='{"q": 2}', **asked),
        item("/api", 1, answer("first"), **asked),
    ]
    home, *_ = record(archive, "one", [item("/", 1, title="App"), item("/news", 1), *requests])
    shell = Original(home.record_id, home.url, home.time, home.digest)
    unchanged = item("/news", 2, b"", status=304, original=shell, unchanged=(home.mime, home.size))
    record(archive, "two", [item("/", 2), unchanged])
    return archive


def shown(location="archive"):
    """Each rendering, and all that a row says apart from its place."""
    api = archiver.open_archive(location)
    rows = [*api.captures()]
    assert all(api.read(row) == SHELL for row in rows if row.rendered)
    found = {(r.url.removeprefix(SITE), r.time.day): api.rendering(r) for r in rows if r.rendered}
    names = ("surt", "status", "title", "caused_by", "rendered_digest", "screenshot_digest")
    return found, [[getattr(row, name) for name in (*names, "rendering_refers_to")] for row in rows]


def test_each_page_has_one_row_and_its_own_rendering(crawled):
    assert shown()[0] == SHOWN
    rows = [json.loads(line) for line in call("ls", "--json").stdout.splitlines()]
    pages = [(r["type"], r["status"], r["title"]) for r in rows if r["rendered"]]
    assert len(rows) == 7 and pages == [
        ("response", 200, "Home"),
        ("revisit", 200, "Home"),
        ("revisit", 200, "News"),
        ("revisit", 304, "News"),
    ]
    api = archiver.open_archive()
    counts = "count(DISTINCT rendered_digest) AS texts, count(caused_by) AS caused"
    assert api.sql(f"SELECT {counts} FROM captures").to_pylist() == [{"texts": 3, "caused": 3}]
    page, data = api.capture(f"{SITE}/news"), api.capture(f"{SITE}/api")
    assert (page.text_digest, data.text_digest) == (page.rendered_digest, data.digest)
    assert api.rendering(data) is None


def test_an_unchanged_rendering_is_a_reference_unless_the_crawl_is_clean(crawled):
    first, second = crawled.catalog.find(Query(f"{SITE}/"))
    assert second.rendering_refers_to == first.record_id
    assert second.span_length < len(JPEG) < first.span_length
    again, other = item("/", 3), item("/", 4)
    again.rendering, other.rendering = HOME, replace(HOME, screenshot=JPEG + b"!")
    rows = record(crawled, "three", [again], clean=True) + record(crawled, "four", [other])
    assert [row.rendering_refers_to for row in rows] == [None, None]


def test_posts_have_keys_of_their_own_and_are_never_originals(crawled):
    api = archiver.open_archive()
    assert {row.surt: (row.type, api.read(row)) for row in api.captures(f"{SITE}/api")} == {
        "test,a)/api": ("response", answer("first")),
        "test,a)/api?__wb_method=post&q=1": ("response", answer("first")),
        "test,a)/api?__wb_method=post&q=2": ("response", answer("second")),
    }
    assert api.capture(f"{SITE}/api").method == "GET"


def test_get_prints_the_text_and_the_screenshot(crawled):
    assert call("get", f"{SITE}/news", "--text").stdout == LATER_NEWS.text + "\n"
    assert call("get", f"{SITE}/news", "--text", "--at", "2025").stdout == NEWS.text + "\n"
    assert get(f"{SITE}/", "--screenshot") == JPEG
    assert base64.b64decode(call_json("get", f"{SITE}/", "--screenshot")["base64"]) == JPEG
    found = call_json("get", f"{SITE}/", "--text")
    assert found["text"] == HOME.text
    assert found["links"] == [{"url": f"{SITE}/news", "text": "The news"}]
    assert "no screenshot" in call("get", f"{SITE}/news", "--screenshot", code=1).stderr
    assert "not rendered" in call("get", f"{SITE}/api", "--text", code=1).stderr


@pytest.mark.parametrize("packing", [(), ("--all",), ("--all", "--dense")], ids=str)
def test_renderings_survive_regrouping_and_the_loss_of_every_index(crawled, packing):
    before = shown()
    if packing:
        call("rearrange", *packing)
    assert shown() == before and call_json("verify")["ok"]
    assert call_json("reindex")["rows_corrected"] == 0
    for folder in ("catalog", "index"):
        shutil.rmtree(f"archive/{folder}")
    call("reindex")
    assert shown() == before and call_json("verify")["ok"]


@pytest.mark.parametrize("name", ["out.warc.gz", "out.wacz"])
def test_an_export_of_one_crawl_stands_alone(crawled, name):
    call("rearrange", "--all", "--dense")
    call("export", "-o", name)
    call("import", name, "--archive", "whole")
    assert shown("whole") == shown()
    if name.endswith(".wacz"):
        pages = zipfile.ZipFile(name).read("pages/pages.jsonl").splitlines()[1:]
        assert sorted(json.loads(page)["title"] for page in pages) == ["Home"] * 2 + ["News"] * 2
    else:
        checked = subprocess.run([BIN / "warcio", "check", "-v", name], capture_output=True)
        assert checked.returncode == 0 and b"fail" not in checked.stdout


def test_an_export_brings_the_capture_that_holds_an_unchanged_rendering(crawled):
    unchanged = item("/news", 3)
    unchanged.rendering = LATER_NEWS
    record(crawled, "three", [unchanged])
    plan = call_json("export", "--crawl", "three", "-o", "out.warc.gz")
    assert (plan["captures"], plan["originals"], plan["unresolved"]) == (3, 2, 0)
    call("import", "out.warc.gz", "--archive", "copy")
    assert shown("copy")[0]["/news", 3] == LATER_NEWS


def test_increments_in_shards_carry_the_renderings_between_them(crawled):
    call("rearrange", "--all", "--dense")
    first = call_json("export", "-o", "1.warc.gz", "--shard-size", "2kB")
    unchanged = item("/", 3)
    unchanged.rendering = HOME
    record(crawled, "three", [unchanged])
    second = call_json("export", "--since", first["cursor"], "-o", "2.warc.gz")
    assert len(first["shards"]) > 2 and second["captures"] == 1
    call("import", "2.warc.gz", *first["shards"], "--archive", "copy")
    assert shown("copy") == shown() and shown()[0]["/", 3] == HOME
    assert [row[3] for row in shown("copy")[1]].count(f"{SITE}/") == 3  # `caused_by`


def test_a_text_export_has_what_the_browser_showed(crawled):
    call("rearrange", "--all", "--dense")
    for _ in ("read on the spot", "extracted"):
        rows = exported("--mime", "text/html")[0]
        found = {(r["url"].removeprefix(SITE), int(r["time"][8:10])): r["text"] for r in rows}
        assert found == {key: rendering.text for key, rendering in SHOWN.items()}
        assert len(exported("--mime", "text/html", "--unique", "exact")[0]) == 3  # of one shell
        call("extract")


def test_pywb_replays_the_pages_and_the_posts_and_not_the_renderings(crawled):
    call("export", "-o", "out.warc.gz")
    run_tool("pywb", "wb-manager", "init", "c")
    run_tool("pywb", "wb-manager", "add", "c", "out.warc.gz")
    index = Path("collections/c/indexes/index.cdxj").read_text().splitlines()
    keys = sorted(row.surt for row in crawled.catalog.find(Query()))
    assert [line.split()[0] for line in index] == keys
    with pywb(".") as port:
        for path, day in SHOWN:
            assert ask(port, f"/c/2026010{day}000000id_/{SITE}{path}").body == SHELL


def test_a_page_that_was_cut_from_its_rendering_is_not_recovered(crawled):
    rows = sorted(crawled.catalog.find(Query(crawl="two")), key=lambda row: row.offset)
    data, key = Path("archive", rows[0].object).read_bytes(), rows[0].object
    for size in range(rows[0].span_offset, len(data) + 1):
        if size % 23 and size != len(data) and all(size != r.offset + r.length for r in rows):
            continue
        Path("cut.warc.gz").write_bytes(data[:size])
        whole = [row for row in rows if row.span_offset + row.span_length <= size]
        assert repair(Path("cut.warc.gz"), key)[0] == [replace(r, segment=None) for r in whole]


def test_a_damaged_rendering_is_found_and_then_stored_whole_again(crawled):
    first, second = crawled.catalog.find(Query(f"{SITE}/"))
    flip(first.object, first.span_offset + first.span_length - 100)
    with pytest.raises(archiver.DamageError):
        archiver.open_archive().rendering(second)
    damage = call_json("verify", "--repair", code=1)["damage"]
    assert {each["object"] for each in damage} == {first.object, second.object}
    again = item("/", 3)
    again.rendering = HOME
    assert record(crawled, "three", [again])[0].rendering_refers_to is None
    assert archiver.open_archive().rendering(second) == HOME


def test_a_hidden_page_has_no_rendering_and_is_not_named_by_its_requests(archive):
    pages = [Page(f"{SITE}/secret", b"x", rendering=NEWS)]
    page, _ = add_segment(archive, [*pages, Page(f"{SITE}/a.js", b"y", caused_by=pages[0].url)])
    add_block(archive.store, "a.test/secret", hide=True)
    api = archiver.open_archive()
    with pytest.raises(archiver.MissingError, match="hidden"):
        api.rendering(page)
    assert "hidden" in call("get", page.url, "--text", code=1).stderr
    assert [row.caused_by for row in api.captures()] == [None]


def test_a_catalog_of_the_first_release_is_read_as_it_is_and_widened_by_a_write():
    unpack("finished")
    api, log = archiver.open_archive(), [*Path("archive/catalog/_delta_log").iterdir()]
    count = "SELECT count(*) AS n FROM captures WHERE rendered AND caused_by IS NULL"
    before = [*api.captures()]
    assert api.sql(count).to_pylist() == [{"n": 0}] and not any(row.rendered for row in before)
    assert [*Path("archive/catalog/_delta_log").iterdir()] == log
    add_segment(api._archive, [Page(f"{SITE}/", SHELL, rendering=HOME)])
    call("rearrange", "--all")
    assert api.sql(count).to_pylist() == [{"n": 1}] and len([*api.captures()]) == len(before) + 1
    assert api.rendering(api.capture(f"{SITE}/")) == HOME and call_json("verify")["ok"]


@pytest.mark.parametrize("seed", range(20))
def test_any_text_comes_back_as_it_was(seed):
    chance = random.Random(seed)
    pieces = ["\r\n", "\n", '"', "\\", "\0", "\x85", "\u2028", "same-as: ", "é", "😀", " ", ": "]

    def text():
        return "".join(chance.choices(pieces, k=chance.randrange(12)))

    links = tuple((text(), text()) for _ in range(chance.randrange(3)))
    rendering = Rendering(text(), text(), links, chance.choice((None, JPEG)))
    assert decode(encode(rendering).data) == rendering


def test_half_of_a_surrogate_pair_is_replaced():
    assert decode(encode(Rendering("a\ud83d", "\ude00b")).data) == Rendering("a?", "?b")
