"""An archive that the release wrote opens whole, and can be kept up."""

import re
from base64 import b64decode
from pathlib import Path

import pytest

import archiver
from tests.release import origin, questions
from tests.release.command import call, call_json
from tests.release.fixture import cut_to, fields_of, json_lines, recorded, sha256, unpack
from tests.release.origin import DOCS, HIDDEN, NEWS, TINY
from tests.support.cli import run_json
from tests.support.serving import Served

EXPECTED = recorded("expected")
ROWS = [row for row in EXPECTED["facts"]["ls"] if row["url"] != HIDDEN]
PLACE = {"object", "offset", "length", "span_offset", "span_length", "inner_offset", "inner_length"}
# Among the output of questions.OTHERS, the values that neither time nor prices can change.
COUNTS = {
    "report": ["captures", "revisits", "bytes_fetched", "bytes_stored"],
    "verify": ["ok", "captures", "revisits", "objects", "objects_read", "unresolved_revisits"],
    "export -o out.warc.gz": ["captures", "hidden", "unresolved", "lost", "state"],
    "import foreign.warc.gz": ["records", "added", "already_held"],
    "extract": ["extracted", "cold", "damaged"],
    "reindex": ["captures", "rows_added", "rows_corrected", "duplicates_removed", "unread"],
    "rearrange --all": ["sources", "records", "problems"],
    "status": ["collections"],
}


@pytest.fixture(autouse=True)
def _finished_archive(_own_folder):
    unpack("finished")


def served_digests(row):
    """Of the payload that the site sent for this capture: as sent, and decoded."""
    crawl = "imported" if row["collection"] == "imported" else row["crawl"]
    return EXPECTED["served"][crawl][row["url"]]


def assert_whole(moved=False):
    """Every capture of the release is still there, and reads as the site sent it."""
    reader = archiver.open_archive("archive")
    captures = {capture.record_id: capture for capture in reader.captures()}
    for row in ROWS:
        capture = captures[row["record_id"]]
        wanted = {name: value for name, value in row.items() if not (moved and name in PLACE)}
        assert cut_to(wanted, capture.to_json()) == wanted
        payloads = reader.read(capture, raw=True), reader.read(capture)
        assert [*map(sha256, payloads)] == served_digests(row), row["url"]
    assert HIDDEN not in {capture.url for capture in captures.values()}


def test_the_fixture_has_every_kind_of_object_and_capture():
    kinds = {(row["object"].split("/")[0], row["object"].split(".")[-1]) for row in ROWS}
    assert kinds == {("raw", "gz"), ("staging", "gz"), ("packs", "gz"), ("packs", "zst")}
    assert {row["status"] for row in ROWS if row["type"] == "revisit"} == {200, 304}
    asked = {(crawl, url) for crawl, urls in EXPECTED["served"].items() for url in urls}
    assert len(ROWS) == len([url for _, url in asked if url != HIDDEN])


def test_every_payload_is_what_the_site_sent():
    assert_whole()


@pytest.mark.parametrize("command", questions.FACTS)
def test_commands_print_what_the_release_printed(command):
    old = EXPECTED["facts"][command]
    assert old
    assert cut_to(old, json_lines(call(*command.split(), "--json"))) == old


def test_get_chooses_by_time_and_withholds_what_is_hidden():
    first = next(row for row in ROWS if row["url"] == NEWS + "today")
    assert sha256(call("get", first["url"], "--at", first["time"])) == served_digests(first)[1]
    as_sent, decoded = EXPECTED["served"]["docs-2"][DOCS + "zipped"]
    assert sha256(call("get", DOCS + "zipped", "--raw")) == as_sent
    assert sha256(b64decode(call_json("get", DOCS + "zipped")["base64"])) == decoded
    assert call("get", HIDDEN, code=1) == b""


@pytest.mark.parametrize("url", questions.WHY)
def test_why_gives_the_same_answer(url):
    old, new = EXPECTED["why"][url], call_json("why", url)
    assert fields_of(old) <= fields_of(new)
    old = {name: value for name, value in old.items() if name != "detail"}  # a sentence
    assert cut_to(old, new) == old


@pytest.mark.parametrize("name", questions.EXPORTS)
def test_exports_hold_the_same(name):
    call("export", "-o", name)
    old = EXPECTED["exports"][name]
    assert cut_to(old, questions.read_export(name)) == old


def test_upkeep_keeps_its_fields_and_counts_and_loses_nothing():
    questions.write_foreign_warc(number=2)
    for command in questions.OTHERS:
        (old,), new = EXPECTED["others"][command], call_json(*command.split())
        assert fields_of(old) - fields_of(new) == set(), command
        if command in COUNTS:
            counts = {name: old[name] for name in COUNTS[command]}
            assert cut_to(counts, new) == counts, command
    assert_whole(moved=True)
    assert call_json("verify")["ok"]


def test_a_lost_catalog_is_rebuilt_from_the_old_sidecars():
    Path("archive/catalog").rename("lost")
    call("reindex")
    assert_whole()


def test_an_old_import_is_known_and_old_segments_go_into_dense_packs():
    questions.write_foreign_warc()
    assert call_json("import", "foreign.warc.gz")["already_held"] == 1
    call("rearrange", "--all", "--dense", "-s", "ARCHIVER_GRACE=0")
    assert_whole(moved=True)
    assert {row["object"].split("/")[0] for row in json_lines(call("ls", "--json"))} == {"packs"}


def test_routes_answer_as_they_did():
    with Served() as served:
        for path, old in EXPECTED["routes"].items():
            assert cut_to(old, questions.ask_route(served, path)) == old, path
        for row in ROWS:
            stamp = re.sub(r"\D", "", row["time"])[:14]
            answer = served.get(f"/web/{stamp}id_/{row['url']}")
            assert sha256(answer.body) == served_digests(row)[0], row["url"]
        first, second = (row["record_id"] for row in ROWS if row["url"] == NEWS + "today")
        difference = served.get("/diff", url=NEWS + "today", a=first, b=second)
        assert difference.status == 200 and "Edition" in difference.text
        row = next(row for row in ROWS if row["url"] == TINY)
        start, end = row["offset"], row["offset"] + row["length"]
        part = served.get(f"/objects/{row['object']}", {"Range": f"bytes={start}-{end - 1}"})
        assert part.body == Path("archive", row["object"]).read_bytes()[start:end]


@pytest.mark.parametrize(("root", "name"), [(NEWS, "news"), (DOCS, "docs")])
def test_a_recrawl_refers_to_the_old_originals(site, root, name):
    pages = origin.finished_sites(edition=3)
    # However old the fixture is, this must not be a clean crawl.
    options = "--collection", name, "--crawl-id", "new", "-s", "ARCHIVER_CLEAN_DAYS=0"
    summary = run_json("crawl", root, *options, *origin.serve(site, pages))
    assert fields_of(EXPECTED["sqlite"]["summary"]) - fields_of(summary) == set()
    assert (summary["outcome"], summary["failed"]) == ("finished", {})
    reader = archiver.open_archive("archive")
    new = {capture.url: capture for capture in reader.captures(crawl="new")}
    old = {row["url"]: row for row in ROWS if row["crawl"] == f"{name}-2"}
    assert new.keys() == old.keys()
    assert HIDDEN not in site.targets()
    for url, row in old.items():
        assert (new[url].type, new[url].status) == (row["type"], row["status"]), url
        assert new[url].refers_to == row["refers_to"], url
    assert b"Edition 3" in reader.read(new[root + "today"])
    assert reader.read(new[root + "tagged"]) == pages[root + "tagged"].body
