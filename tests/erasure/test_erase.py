"""`archiver erase` leaves no trace of its captures, and every other capture reads as before."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from archiver.archive.blocks import add_block
from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, save_crawl
from archiver.archive.erasures import copy_erasures, list_erasures
from archiver.archive.feed import committed_after
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.catalog.erasing import replace_rows
from archiver.rendering import Rendering
from archiver.times import now
from archiver.warc.rendering import encode
from tests.erasure.scene import (
    PATTERN,
    SECRET,
    SHARED,
    WORDS,
    assert_whole,
    day,
    derive,
    fill,
    readings,
    without_secret,
)
from tests.support import archives
from tests.support.archives import Page, add_segment
from tests.support.audits import flip
from tests.support.foreign import http, members, record, response, sha1, text, write
from tests.support.in_process import call, call_json
from tests.support.mixed import FLAGS, add_day, assert_tidy, contents
from tests.support.traces import files_with

LAYOUTS = {"segments": (), "staged": ("--processes", 1), "packed": ("--all",)}
LAYOUTS |= {"dense": ("--all", "--dense"), "staged densely": ("--dense",)}


def snapshot():
    return {path: path.read_bytes() for path in Path("archive").rglob("*") if path.is_file()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_file_holds_the_words_and_all_else_reads_as_before(archive, layout):
    fill(archive)
    derive(archive, *LAYOUTS[layout])
    before, records = readings(), contents(archive)
    places = {"/".join(Path(path).parts[:2]) for path in files_with(WORDS)}
    folders = ("raw", "index", "catalog", "log", "text", "links", "opt_outs")
    assert places >= {"cache-home/scrapy-archiver", *(f"archive/{name}" for name in folders)}

    result = call_json("erase", PATTERN, "--yes", "--reason", "Order 7")

    assert result["state"] == "done" and files_with(WORDS) == []
    assert readings() == without_secret(before)
    assert_whole()
    changed = {row.url for key, (row, data) in contents(archive).items() if records[key][1] != data}
    assert changed == {f"http://a.test/{name}" for name in ("gone", "copy", "app.js")}
    assert call("search", "scriptedsecret", code=None).stdout.count("a.test") == 0
    assert "a.test/copy" in call("search", "stays").stdout
    shutil.rmtree("archive/catalog")
    call("reindex")
    assert readings() == without_secret(before)


def test_a_staging_file_that_the_page_has_left_but_others_still_use(archive):
    fill(archive)
    call("rearrange", *FLAGS, "-s", "grace=0")
    add_day(archive, 6, {"a.test": 14})
    call("rearrange", *FLAGS, "-s", "grace=0")
    assert next(archive.catalog.of_urls([SECRET])).object.startswith("packs/")
    assert files_with(WORDS, "archive/staging")
    kept = without_secret(readings())
    call("erase", PATTERN, "--yes")
    assert files_with(WORDS) == [] and readings() == kept
    assert_whole()


def test_the_plan_changes_nothing_and_names_what_it_would_do(archive):
    fill(archive)
    before = snapshot()
    plan = call_json("erase", PATTERN)
    assert [row["url"] for row in plan["captures"]] == [SECRET, SECRET, f"{SECRET}/shared"]
    assert plan["copies"] == ["http://a.test/copy"] and plan["captures_rewritten"] == 5
    assert (len(plan["objects_to_rewrite"]), plan["cost_usd"]) == (3, 0)
    shown = call("erase", PATTERN).stdout
    assert all(part in shown for part in ("3 captures", "a.test/copy", "Object Lock", "--yes"))
    assert snapshot() == before


def test_what_the_tables_keep(archive):
    fill(archive)
    call("extract")
    cursor = committed_after(archive, None).cursor
    call("erase", PATTERN, "--yes", "--reason", "Order 7")
    log = {entry.url[14:]: (entry.referrer, entry.detail) for entry in archive.log.rows()}
    assert log == {"broken": (None, None), "moved": (None, None), "other": ("http://a.test/", None)}
    reader = ArchiveReader(archive)
    assert "This stays" in reader.text(reader.history("http://a.test/copy")[0]).text
    assert [*archive.links.select("url, target", "true")] == [
        ("http://a.test/gone", "http://a.test/next")
    ]
    # One whole copy for the revisits with a head of their own, and one for the 304s.
    kinds = [row.type for row in reader.find(Query(match="gone|copy"))]
    assert sorted(kinds) == ["response", "response", "revisit", "revisit"]
    (audit,) = call_json("erase", "--list")
    assert (audit["reason"], audit["captures"], audit["pattern"]) == ("Order 7", 3, None)
    assert audit["finished"] > audit["ordered"] and "Order 7" in call("erase", "--list").stdout
    assert call("block", "--list").stdout == "Nothing is blocked.\n"
    assert json.loads(Path("archive/archive.json").read_text())["format"] == 2
    (new,) = add_segment(archive, [Page("http://b.test/", b"<p>new", day(0))])
    assert [*committed_after(archive, cursor).captures()] == [new]
    assert call_json("extract")["extracted"] == 1


def test_copies_and_a_whole_domain(archive):
    fill(archive)
    add_segment(archive, [Page(f"http://loneliness.test/{n}", text(n, 30_000)) for n in range(4)])
    call("rearrange", "--all", "-s", "own_pack_size=30000")
    assert any(Path(path).is_dir() for path in files_with(["loneliness"]))
    assert len(call_json("erase", "loneliness.test", "--yes")["captures"]) == 4
    call("erase", PATTERN, "--copies", "--yes")
    assert files_with(["loneliness", *WORDS]) == []
    left = {url for url, _ in readings() if "a.test" in url}
    assert left == {"http://a.test/", "http://a.test/app.js", "http://a.test/gone"}
    assert_whole()


def test_a_period_and_a_collection_with_a_rendering_that_others_share(archive, monkeypatch):
    shown, url = Rendering("T", "Seen", (("http://a.test/x", "x"),), b"jpeg"), "http://a.test/p"
    (first,) = add_segment(archive, [Page(url, SHARED, day(0), rendering=shown)], "news")
    add_segment(archive, [Page(url, b"elsewhere", day(0.1))], "other")
    reference = encode(shown).as_reference(first.record_id)
    monkeypatch.setattr(archives, "encode", lambda _: reference)
    later = [Page(url, SHARED, day(n), original=first, rendering=shown) for n in (1, 2)]
    add_segment(archive, later, "news")
    before = readings()
    call("erase", url, "--to", "2026-01-10", "--collection", "news", "--yes")
    del before[url, day(0)]
    assert readings() == before
    assert_whole()
    assert_tidy(archive)


def test_a_hidden_revisit_does_not_become_the_original_of_visible_ones(archive):
    fill(archive)
    add_block(archive.store, "a.test/gone", hide=True)
    before = readings()
    call("erase", PATTERN, "--yes")
    assert readings() == without_secret(before)


def test_import_brings_nothing_back(archive, tmp_path_factory):
    fill(archive)
    earlier = tmp_path_factory.mktemp("exports") / "all.warc.gz"
    call("export", "-o", earlier)
    call("erase", PATTERN, "--yes")
    before = readings()
    result = call_json("import", earlier)
    assert (result["captures"], result["erased"], result["already_held"]) == (0, 3, len(before))
    assert files_with(WORDS) == [] and readings() == before


def test_objects_that_come_back_from_a_backup_stay_hidden_and_go_again(archive, tmp_path_factory):
    fill(archive)
    backup = shutil.copytree("archive", tmp_path_factory.mktemp("backup") / "archive")
    call("erase", PATTERN, "--yes")
    before = readings()
    for folder in ("raw", "index"):
        shutil.copytree(backup / folder, f"archive/{folder}", dirs_exist_ok=True)
    assert call_json("reindex")["erased_records"] == 3 and readings() == before
    assert "is done" in call("tick").stdout
    assert files_with(WORDS) == [] and readings() == before
    assert_whole()

    assert copy_erasures(archive.store, Archive.open(str(backup))) == 1
    call("erase", "--resume", "--archive", backup)
    assert copy_erasures(archive.store, Archive.open(str(backup))) == 0
    assert readings(str(backup)) == before and files_with(WORDS[1:5], backup) == []


def test_other_tools_records(archive, tmp_path_factory):
    """They are chunked and coded, have no ids, and say "not modified" with no reference."""
    url, coded = "http://f.test/page", gzip.compress(b"<p>second", mtime=0)
    framed = b"%x\r\n%s\r\n0\r\n\r\n" % (len(coded), coded)
    head = "Transfer-Encoding: chunked", "Content-Encoding: gzip"
    unchanged = b"HTTP/1.1 304 Not Modified\r\n\r\n"

    def on(number):
        return {"Date": f"2015-06-0{number}T12:00:00Z"}

    records = [
        response(url, b"<p>first", **on(1)),
        record("response", url, http(framed, *head), Payload_Digest=sha1(coded), **on(2)),
        record("metadata", url, b"outlink: marmaladecrime", **on(2)),
        record("response", url, unchanged, Record_ID=None, **on(3)),
        record("response", url, unchanged, **on(4)),
        record("revisit", f"{url}2", http(b""), Payload_Digest=sha1(coded), **on(5)),
        record(
            "revisit", f"{url}3", http(b""), Payload_Digest=sha1(coded), Record_ID=None, **on(6)
        ),
    ]
    file = write(tmp_path_factory.mktemp("theirs") / "theirs.warc.gz", members(records))
    call("import", file, "--collection", "theirs")
    before = {key: (value[0], value[1][0], value[2]) for key, value in readings().items()}
    assert [body for *_, body in before.values()] == [b"<p>first", *[b"<p>second"] * 5]
    call("erase", "f.test", "--from", "2015-06-02", "--to", "2015-06-02", "--yes")
    del before[[*before][1]]
    for _ in range(2):
        assert {k: (v[0], v[1][0], v[2]) for k, v in readings().items()} == before
        assert files_with(WORDS) == []
        assert_whole()
        assert call_json("import", file)["added"] == {}


def test_a_damaged_object_is_not_rewritten(archive):
    fill(archive)
    row = next(archive.catalog.of_urls(["http://a.test/"]))
    path = Path("archive", row.object)
    sound = path.read_bytes()
    flip(row.object, -20)
    assert "damaged" in call("erase", PATTERN, "--yes", code=1).stdout
    assert SECRET not in call("ls").stdout
    path.write_bytes(sound)
    call("erase", PATTERN, "--yes")
    assert len(list_erasures(archive.store)) == 1 and files_with(WORDS) == []
    assert_whole()


def test_a_record_that_the_catalog_has_lost_is_not_deleted_with_its_object(archive):
    fill(archive)
    before = readings()
    row = next(archive.catalog.of_urls(["http://a.test/"]))
    replace_rows(archive.catalog, "record_id", [row.record_id], {}, lambda: None)
    assert "archiver reindex" in call("erase", PATTERN, "--yes", code=1).stdout
    call("reindex")
    call("erase", "--resume")
    assert readings() == without_secret(before) and files_with(WORDS) == []


def test_it_hides_at_once_while_another_job_runs(archive):
    fill(archive)
    before = readings()
    assert "a.test" in call("search", "scriptedsecret").stdout
    with archive.store.lock("catalog"):
        call("erase", PATTERN, "--yes", code=4)
    assert readings() == without_secret(before)
    assert "hidden" in call("get", SECRET, code=1).stderr
    assert "a.test" not in call("search", "scriptedsecret", code=None).stdout
    (block,) = call_json("block", "--list")
    assert "cannot be taken back" in call("block", block["pattern"], "--lift", code=2).stderr
    assert "pending" in call("erase", "--list").stdout


def test_what_a_crawl_commits_after_the_order_is_hidden_too(archive):
    fill(archive)
    with archive.store.lock("catalog"):
        call("erase", PATTERN, "--yes", "--from", "2026-01-09", code=4)
    times = {"early": day(-5), "uncommitted": day(1), "later": now()}
    pages = [Page(f"{SECRET}/{name}", b"<p>ferry " + text(name), t) for name, t in times.items()]
    add_segment(archive, pages)
    kept = {f"{SECRET}/early", f"{SECRET}/later"}
    assert {url for url, _ in readings() if PATTERN in url} == kept
    found = call("search", "ferry").stdout
    assert "/later" in found and "/uncommitted" not in found
    call("erase", "--resume")
    assert {url for url, _ in readings() if PATTERN in url} == kept


def test_the_plan_names_other_spellings_that_stay_and_what_copies_adds(archive):
    spellings = ["http://a.test/Page", "https://www.a.test/page"]
    pages = [Page(url, text(url)) for url in spellings]
    add_segment(archive, [*pages, *(Page(f"http://{h}.test/page", SHARED) for h in "ab")])
    arguments = "erase", r"^http://a\.test/page$", "--copies"
    plan = call_json(*arguments)
    assert (plan["other_spellings"], plan["beyond_pattern"]) == (spellings, ["http://b.test/page"])
    shown = call(*arguments).stdout
    assert "does not name:\n  http://b.test/page" in shown and spellings[1] in shown


def test_a_crawl_of_another_state_is_waited_for_until_somebody_says_that_it_is_lost(archive):
    add_segment(archive, [Page(SECRET, b"marmaladecrime")])
    save_crawl(
        archive.store, CrawlRecord("theirs", "c9", "2026-01-01", False, None, "2026-01-01", 0)
    )
    assert "theirs/c9" in call("erase", PATTERN, "--yes", code=4).stdout
    call("erase", "--resume", code=4)
    call("erase", "--resume", "--skip-lost-crawls")
    assert files_with(WORDS) == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Give one of"),
        ([".*"], "every URL"),
        ([" "], "every URL"),
        (["("], "neither a host"),
        (["a.test", "--from", "soon"], "not a time"),
        (["a.test", "--from", "2027", "--to", "2026"], "later than"),
        (["a.test", "--collection", "defualt"], "did you mean default"),
        (["--resume", "--collection", "x"], "go with a PATTERN"),
        (["--retention", "--collection", "x"], "has a `retention`"),
    ],
)
def test_bad_orders_are_refused(archive, arguments, complaint):
    add_segment(archive, [Page(SECRET)])
    assert complaint in call("erase", *arguments, "--yes", code=2).stderr
    assert list_erasures(archive.store) == []
