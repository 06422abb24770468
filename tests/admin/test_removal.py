"""Captures are hidden and erased only after a preview, and an erasure only when confirmed."""

import json
import re
from pathlib import Path

import pytest

import archiver
from archiver.archive.core import Archive
from archiver.config.load import load
from archiver.upkeep.jobs import Jobs
from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for
from tests.support.in_process import call, call_json
from tests.support.librarian import Client, at_work
from tests.support.serving import words

ADA = "https://town.example/people/ada-lovelace"
PAGES = [
    Page(ADA, b"<p>Ada lives at number 7"),
    Page(f"{ADA}/cat", b"<p>A cat"),
    Page("https://mirror.example/print", b"<p>Ada lives at number 7"),
    Page("https://town.example/", b"<p>Town"),
]


def urls():
    return {row.url for row in archiver.open_archive(load({}).settings.archive).captures()}


@pytest.fixture
def town(archive):
    add_segment(archive, PAGES)
    return archive


def preview_erasing(librarian, address=ADA):
    librarian.open("/admin/removal")
    librarian.fill("Address", address)
    librarian.fill("Reason", "Request 12")
    librarian.press("Preview erasing")


def confirm(librarian, word="erase"):
    librarian.fill("Type “erase” to confirm", word)
    librarian.press("Erase for good")


def test_a_page_is_hidden_with_its_copy_and_shown_again(town, librarian):
    librarian.open("/url", url=ADA)
    librarian.checks_page()
    librarian.press("Hide or erase it")
    librarian.fill("Reason", "She asked")
    librarian.press("Preview hiding")
    librarian.sees("Hide 1 capture?")
    librarian.sees("https://mirror.example/print")
    librarian.checks_page()
    assert len(urls()) == 4
    librarian.choose("Hide these too")
    librarian.press("Hide them")
    librarian.sees("She asked", "#blocks")
    librarian.checks_page()
    assert urls() == {f"{ADA}/cat", "https://town.example/"}
    wait_for(lambda: librarian.server.get(f"/web/2026/{ADA}").status == 451)
    librarian.press(f"Show again {ADA}")
    assert len(urls()) == 4


def test_a_whole_site_is_hidden(town, librarian):
    librarian.open("/admin/removal")
    librarian.fill("Address", "town.example")
    librarian.choose("Every address that begins with it")
    librarian.press("Preview hiding")
    librarian.sees("Hide 3 captures?")
    librarian.press("Hide them")
    assert urls() == {"https://mirror.example/print"}


def test_an_erasure_needs_its_word_and_leaves_no_trace_in_the_controls(town, librarian):
    preview_erasing(librarian)
    librarian.sees("Erase 1 capture for good?")
    librarian.sees("https://mirror.example/print", "#copies")
    librarian.checks_page()
    confirm(librarian, "yes")
    librarian.sees("Nothing was erased")
    assert len(urls()) == 4
    confirm(librarian)
    librarian.sees(re.compile(r"1 capture\s+erased"), "#erasures")
    librarian.sees(re.compile(r"prevents that\.\s*Hide and erase"))  # the page has updated itself
    (erasure,) = call_json("erase", "--list")
    assert (erasure["state"], erasure["reason"]) == ("done", "Request 12")
    assert urls() == {page.url for page in PAGES[1:]}
    files = [path for path in Path("archive/.work/admin").rglob("*") if path.is_file()]
    assert len(files) > 3 and not [path for path in files if b"lovelace" in path.read_bytes()]


def test_an_erasure_by_command_clears_the_log_and_the_exports_that_it_concerns(town, client):
    admin = Path("archive/.work/admin")
    jobs = Jobs(admin / "jobs")
    for fields in ({"url": ADA}, {"site": "https://Town.example"}, {"site": "mirror.example"}):
        client.post("/admin/export/start", fields | {"format": ".cdxj", "price": "0"})
        wait_for(lambda: jobs.listed()[0].exit_code is not None)
    client.post("/admin/removal/hide", {"address": ADA})
    client.post("/admin/removal/erase", {"address": "lovelace(", "extent": "pattern"})
    preview = client.post("/admin/removal/preview", {"address": ADA, "action": "erase"})
    assert "https-town-example.cdxj export.cdxj They" in words(preview, "#exports")

    def holding():
        files = filter(Path.is_file, admin.rglob("*"))
        return {path.name for path in files if b"lovelace" in path.read_bytes()}

    assert holding() >= {"actions.jsonl", "job.json", "export.cdxj", "https-town-example.cdxj"}
    assert "export.cdxj" in call("erase", ADA, "--yes").stdout
    assert holding() == set()
    assert [job.about["file"] for job in jobs.listed()] == ["mirror-example.cdxj"]
    entries = [*map(json.loads, (admin / "actions.jsonl").read_text().splitlines())]
    assert [entry["action"] for entry in entries] == [
        *("sign-in", *["export/start"] * 3, "removal/hide", "removal/erase", "removal/erase")
    ]
    log = words(client.get("/admin/log"))
    assert "Signed in." in log and "removal/hide: The details went with the erasure" in log


def test_the_preview_names_other_spellings_mere_copies_and_a_mistyped_collection(town, client):
    other = ADA.replace("//", "//www.")
    add_segment(town, [Page(other, b"<p>Ada has moved")])
    fields = {"address": ADA, "action": "erase", "copies": "yes"}
    preview = client.post("/admin/removal/preview", fields)
    assert other in words(preview, "#spellings")
    assert "https://mirror.example/print" in words(preview, "#beyond")
    mistyped = client.post("/admin/removal/preview", fields | {"collection": "defualt"})
    assert "No capture is in a collection 'defualt'" in words(mistyped, status=400)


def test_no_more_is_erased_than_the_preview_showed(town, librarian):
    preview_erasing(librarian)
    add_segment(town, [Page(ADA, b"<p>Another version")], crawl="c2")
    confirm(librarian)
    librarian.sees("The archive has changed since the preview")
    librarian.sees("Erase 2 captures for good?")
    assert call_json("erase", "--list") == []


def test_a_pattern_for_everything_is_refused(town, client):
    fields = {"address": ".*", "extent": "pattern", "confirmation": "erase"}
    for path in ("preview", "hide", "erase"):
        answer = client.post(f"/admin/removal/{path}", fields)
        assert answer.status == 400 and "every URL" in answer.text
    assert len(urls()) == 4


def test_a_cold_capture_is_priced_hidden_at_once_and_erased_after_its_restore(tab, s3):
    add_segment(Archive.open(s3.location, create=True), PAGES)
    s3.freeze("web/raw/")
    with at_work(tab, "-s", "max_restore=1", archive=s3.location) as librarian:
        preview_erasing(librarian)
        librarian.sees("This is over the budget")
        assert librarian.tab.get_by_role("button", name="Erase for good").count() == 0
    with at_work(tab, archive=s3.location) as librarian:
        preview_erasing(librarian)
        librarian.sees(re.compile(r"Price\s*Under 1¢.*48 h", re.S))
        assert s3.restores() == []
        confirm(librarian)
        assert ADA not in urls()
        librarian.sees("It waits for the restore of 1 object", "#erasures")
        s3.finish_restores()
        librarian.press("Carry on")
        librarian.sees(re.compile(r"1 capture\s+erased"), "#erasures")
    assert len(s3.restores()) == 1 and call_json("erase", "--list")[0]["state"] == "done"


@pytest.mark.parametrize(
    ("refusal", "text"), [(None, "Hide 1 capture?"), ("403 AccessDenied", "That did not work")]
)
def test_a_slow_preview_is_waited_for_without_its_address_in_the_history(tab, s3, refusal, text):
    add_segment(Archive.open(s3.location, create=True), PAGES)
    with at_work(tab, "-s", "lookup_index=false", archive=s3.location) as librarian:
        librarian.open("/admin/removal")
        librarian.fill("Address", ADA)
        s3.fail(r"GET .*catalog/.*\.parquet", refusal, 999, 1)
        librarian.press("Preview hiding")
        librarian.sees(text)
        assert "/admin/answer?" in tab.url and "lovelace" not in tab.url
        other = Client(librarian.server)
        assert other.get(tab.url.removeprefix(librarian.server.url)).status == 404
