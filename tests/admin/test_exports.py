"""Exports show their price first, and keep to the budget of the command."""

import fcntl
import gzip
import json
import re
import zipfile
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for
from tests.support.in_process import call_json
from tests.support.librarian import Client, at_work
from tests.support.serving import Served

PAGES = [
    Page("https://town.example/", b"<title>Town</title><p>The tide is high"),
    Page("https://town.example/bins", b"<title>Bins</title><p>Bins go out on Monday"),
    Page("https://port.example/", b"<title>Port</title><p>The tide is low"),
]


def test_a_site_is_exported_from_its_page(librarian, archive):
    add_segment(archive, PAGES)
    librarian.open("/search", domain="town.example")
    librarian.checks_page()
    librarian.press("Export this site")
    librarian.checks_page()
    librarian.press("Show the price")
    librarian.sees(re.compile(r"Price\s*Free\s*Captures\s*2"))
    librarian.checks_page()
    librarian.press("Start the export")
    librarian.sees("ready", "#exports")
    librarian.checks_page()
    with zipfile.ZipFile(file := librarian.download()) as package:
        lines = package.read("pages/pages.jsonl").splitlines()[1:]
    assert file.name == "town-example.wacz"
    assert {json.loads(line)["url"] for line in lines} == {page.url for page in PAGES[:2]}
    librarian.press(re.compile("Delete"))
    assert not [*Path("archive").rglob("*.wacz")]


def test_a_search_is_exported_with_its_filters(librarian, archive):
    add_segment(archive, PAGES)
    add_segment(archive, [Page("https://sea.example/", b"<p>No tide")], "other")
    librarian.open("/search", q="tide", collection="default")
    librarian.press("Export this search")
    librarian.choose("Text as JSON Lines")
    librarian.press("Show the price")
    librarian.press("Start the export")
    rows = map(json.loads, librarian.download().read_text().splitlines())
    assert {row["url"] for row in rows} == {"https://town.example/", "https://port.example/"}


def test_nothing_and_nonsense_are_not_exported(librarian, archive):
    add_segment(archive, PAGES)
    librarian.open("/admin/export/price", site="none.example")
    librarian.sees("No capture matches")
    librarian.press("Change what is exported")
    librarian.fill("From", "last week")
    librarian.press("Show the price")
    librarian.sees("'last week' is not a time")


@pytest.fixture
def cold(s3):
    archive = Archive.open(s3.location, create=True)
    add_segment(archive, PAGES[:1])
    add_segment(archive, PAGES[1:])
    s3.freeze("web/raw/")
    return s3


def test_a_cold_site_is_priced_restored_and_exported_across_a_restart(tab, cold):
    options = ("-s", "restore_poll=0.2")
    planned = call_json("export", "--domain", "port.example", "--dry-run")
    with at_work(tab, *options, archive=cold.location) as librarian:
        librarian.open("/web/20260115120000ns_/https://port.example/")
        librarian.press("Restore and export it")
        period = [tab.get_by_label(end, exact=True).input_value() for end in ("From", "To")]
        assert period == [f"{call_json('ls', PAGES[2].url)['time'][:19]}Z"] * 2  # as was priced
        librarian.choose("WARC")
        librarian.press("Show the price")
        librarian.sees("1 file must first be restored")
        librarian.checks_page()
        assert cold.restores() == [] and planned["cost_usd"] > 0
        price = librarian.tab.locator("[name=price]").input_value()
        assert float(price) == pytest.approx(planned["cost_usd"])
        librarian.press("Export for under 1¢")
        librarian.sees("restoring from cold storage")
        wait_for(cold.restores)
        librarian.press(re.compile("Cancel"))
        librarian.sees("cut off")
        librarian.press(re.compile("Try again"))
    cold.finish_restores()
    wait_for(lambda: [*Path("state-home").glob("*/*/admin/jobs/*/export.warc.gz")])
    with at_work(tab, archive=cold.location) as librarian:
        librarian.open("/admin/exports")
        assert b"The tide is low" in gzip.decompress(librarian.download().read_bytes())
    assert len(cold.restores()) == 1


def test_an_erasure_cancels_an_export_that_waits_for_its_captures(cold):
    with Served(cold.location, "--admin") as server:
        client = Client(server)
        client.post("/admin/export/start", {"site": "port.example", "price": "1"})
        wait_for(cold.restores)
        (group,) = Path("state-home").glob("*/*/admin/jobs/*/group")
        with group.with_name("lock").open("rb") as lock:
            cold.finish_restores()
            assert call_json("erase", "port.example", "--yes")["state"] == "done"
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # so no process of it is left
        assert not group.parent.exists()
        assert "deleted exports (1)" in client.get("/admin/log").text


def test_the_budget_holds_whatever_the_form_says(tab, cold):
    with at_work(tab, "-s", "max_objects=1", archive=cold.location) as librarian:
        librarian.open("/admin/export/price")
        librarian.sees("2 objects are over the limit of 1.")
        assert librarian.tab.get_by_role("button", name="Export for").count() == 0
        librarian.checks_page()

        librarian.open("/admin/export/price", site="port.example")
        librarian.tab.evaluate("""() => {
            const form = document.querySelector("[action='/admin/export/start']");
            Object.assign(form.elements.site, {name: "max_objects", value: "99"});
            form.elements.price.value = 1000;
        }""")
        librarian.press(re.compile("Export for"))
        librarian.sees("2 objects are over the limit of 1", "#exports")
    assert cold.restores() == []


def test_a_list_of_one_kind_offers_no_export_of_others(client):
    def offered(**query):
        return re.findall(r'href="/admin/exports\?([^"]*)"', client.get("/search", **query).text)

    assert offered(kind="images") == ["type=image%2F%2A"]
    assert offered(kind="documents") == []
    assert offered(kind="documents", type="pdf") == ["type=application%2Fpdf"]
