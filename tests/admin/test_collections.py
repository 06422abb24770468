"""Collections are made and changed through the page, and are those of archiver.toml and `tick`."""

import io
import re
import tomllib
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from openpyxl import Workbook

from archiver.config.file import read_config
from tests.support.cli import run, wait_for
from tests.support.crawls import captures
from tests.support.in_process import call_json
from tests.support.serving import words
from tests.support.site import Reply

FILE = Path("archiver.toml")
BY_HAND = """\
# The library's archive.
contact = "web@library.example"  # sent to every site

[collections.town]  # since 2019
title = "The town"
seeds = [
    "town.example/council/",  # minutes
    "https://town.example/old/",
]
max_bytes   = '2GB'  # agreed with IT
exclude = ['/cal/\\d+', "/print/"]
schedule = "*/30 6 * * 1-5"
headers = { Accept-Language = "de" }

[[collections.town.overrides]]  # they asked for this
domain = "cdn.example"
delay = 5

# Not before the election.
[collections.parties]
seeds = ["https://parties.example/"]
"""


def table(name):
    return tomllib.loads(FILE.read_text())["collections"][name]


def test_a_newcomer_reads_a_first_capture(librarian, site):
    site["/"] = '<title>Harbour</title><h1>High water at noon</h1><a href="/other">Other</a>'
    librarian.sees("Archive your first page")
    assert "token" not in librarian.tab.url
    librarian.checks_page()
    librarian.fill("Address to archive", f" 127.0.0.1:{site.port} ")
    librarian.press("Archive it")
    librarian.sees_phase("finished")
    librarian.checks_page()
    librarian.press("Read the capture")
    assert librarian.tab.frame_locator("iframe").locator("h1").inner_text() == "High water at noon"
    assert "/other" not in site.targets()

    librarian.open("/admin")  # the same address again is a second crawl of that collection
    librarian.checks_page()
    librarian.fill("Address to archive", site.url())
    librarian.press("Archive it")
    librarian.sees_phase("finished")
    assert len({(row.collection, row.crawl) for row in captures()}) == 2
    assert len(read_config(FILE).collections) == 1


def test_a_first_page_can_be_read_while_the_rest_of_its_site_is_crawled(librarian, site):
    site["/"] = "<h1>Front</h1>" + "".join(f'<a href="/{n}">a</a>' for n in range(300))
    librarian.open("/")  # the overview of an empty archive asks too
    librarian.checks_page()
    librarian.fill("Address to archive", site.url())
    librarian.choose("Also the pages under it")
    librarian.press("Archive it")
    librarian.sees("Read the capture")
    librarian.sees_phase("running")


def test_a_first_crawl_that_fails_says_why(librarian, site):
    site["/robots.txt"] = Reply("User-agent: *\nDisallow: /", mime="text/plain")
    librarian.fill("Address to archive", "not an address")
    librarian.press("Archive it")
    librarian.sees("is not a URL")
    librarian.checks_page()
    librarian.press("Go back")
    librarian.fill("Address to archive", site.url())
    librarian.press("Archive it")
    librarian.sees_phase("failed")
    librarian.sees("Forbidden by robots.txt")


def test_a_collection_is_made_in_plain_words_and_tick_crawls_it(librarian, site):
    site["/news/"] = '<a href="/shop/">a</a><a href="/print/1">b</a><a href="/日記/1">c</a>'
    site["/shop/"] = site["/about"] = "text"
    librarian.press("make a collection")
    librarian.fill("Title", "Zürich's Gazette")
    librarian.fill("Description", 'The "daily".\nSince 1890.')
    librarian.fill("Seeds", f"{site.url('/news/')}\n\n  {site.url('/about')}")
    librarian.choose("The whole site of each seed")
    librarian.fill("Leave out addresses that contain", "/print/\n日記")
    librarian.choose("When a page needs it")
    librarian.fill("Most pages", "1,000")
    librarian.fill("Most data", "2 GB")
    librarian.fill("Longest time", "6 hours")
    librarian.fill("Seconds between requests", "0,05")
    librarian.tab.get_by_label("Repeat").select_option("Every week")
    librarian.tab.get_by_label("Day of the week").select_option("Friday")
    librarian.fill("Time of day", "22:30")
    librarian.tab.get_by_label("Time zone").select_option("Europe/Zurich")
    assert not librarian.tab.get_by_label("Day of the month").is_visible()
    librarian.checks_page()
    librarian.press("Save the collection")

    made = table("zurichs-gazette")
    assert len(made.pop("exclude")) == 2
    assert made == {
        "title": "Zürich's Gazette",
        "description": 'The "daily".\nSince 1890.',
        "seeds": [site.url("/news/"), site.url("/about")],
        "scope": "host",
        "render": "auto",
        "delay": 0.05,
        "max_pages": 1000,
        "max_bytes": "2 GB",
        "max_time": "6 hours",
        "schedule": "30 22 * * 5",
        "timezone": "Europe/Zurich",
    }
    librarian.sees("due now")
    librarian.checks_page()
    assert "finished" in run("tick").stdout
    assert {*site.targets()} == {"/robots.txt", "/news/", "/about", "/shop/"}

    librarian.tab.reload()
    due = datetime.fromisoformat(call_json("status")["collections"][0]["next_run"])
    first = due.astimezone(ZoneInfo("Europe/Zurich"))
    days = [first + timedelta(weeks=n) for n in range(4)]
    expected = [f"Fri {day.day} {day:%b %Y}, 22:30 {day:%Z}" for day in days]
    assert librarian.tab.locator(".runs li").all_inner_texts() == expected
    librarian.open("/")
    librarian.sees("Zürich's Gazette")


def test_an_edit_keeps_the_comments_and_what_no_form_shows(librarian):
    FILE.write_text(BY_HAND)
    librarian.open("/admin/collection", name="town")
    librarian.sees("The operator has also set: headers, overrides")
    librarian.press("Edit")
    librarian.press("Save the collection")
    assert FILE.read_text() == BY_HAND

    librarian.press("Edit")
    librarian.fill("Seeds", "town.example/council/\nhttps://town.example/new/")
    librarian.fill("Most data", "3GB")
    librarian.press("Save the collection")
    assert FILE.read_text() == BY_HAND.replace("/old/", "/new/").replace("2GB", "3GB")


def test_an_edit_does_not_undo_somebody_elses(librarian):
    FILE.write_text(BY_HAND)
    librarian.open("/admin/collection/edit", name="town")
    FILE.write_text(theirs := BY_HAND.replace("2GB", "9GB"))
    librarian.fill("Title", "Mine")
    librarian.press("Save the collection")
    librarian.sees("Somebody else has changed this collection")
    assert FILE.read_text() == theirs


def test_mistakes_are_named_and_what_was_typed_stays(librarian):
    librarian.open("/admin/collection/edit")
    typed = {"Title": "<b>Town</b>", "Seeds": "town.example\nthe council", "Most data": "500"}
    for label, text in typed.items():
        librarian.fill(label, text)
    librarian.press("Save the collection")
    librarian.sees("Line 2: 'the council' is not a URL", "#seeds-hint")
    librarian.sees("a size with its unit", "#max_bytes-hint")
    shown = {label: librarian.tab.get_by_label(label, exact=True).input_value() for label in typed}
    assert shown == typed and not FILE.exists()
    librarian.checks_page()


def test_an_uploaded_workbook_gives_seeds_their_own_settings(librarian, site):
    site["/a/"] = '<a href="/a/1">1</a>'
    site["/b/"] = '<a href="/b/1">1</a>'
    book, data = Workbook(), io.BytesIO()
    rows = [("Website", "Scope", "Owner", "Password"), (site.url("/a/"), "page", "Ada", "hunter2")]
    for row in [*rows, (site.url("/b/"), "", "Bob"), ("ask Carl", "", "Carl")]:
        book.active.append(row)
    book.save(data)
    librarian.open("/admin/collection/edit")
    librarian.fill("Title", "Clubs")
    librarian.fill("Seconds between requests", "0")
    file = {"name": "clubs.xlsx", "mimeType": "application/zip", "buffer": data.getvalue()}
    librarian.tab.get_by_label("Or upload a list").set_input_files(file)
    librarian.press("Save the collection")
    librarian.sees("Left out clubs.xlsx, line 4")
    librarian.sees("2 seeds")
    assert "hunter2" not in Path(table("clubs")["seeds_file"]).read_text()

    librarian.press("Start a crawl")
    librarian.sees_phase(re.compile("finished"))
    assert {*site.targets()} == {"/robots.txt", "/a/", "/b/", "/b/1"}
    assert call_json("qa")["seeds"][0]["description"] == {"Owner": "Ada"}

    librarian.open("/admin/collection/edit", name="clubs")
    librarian.choose("Stop using the list")
    librarian.fill("Seeds", site.url("/a/"))
    librarian.press("Save the collection")
    assert "seeds_file" not in table("clubs")


def test_a_collection_from_the_command_line_is_set_up_and_removed(librarian, site):
    site["/"] = "home"
    limits = ("--max-pages", 50, "--max-bytes", "2GB", "--max-time", "30d")
    rules = ("--scope", "any", "--exclude", "/shop/", "--exclude", "=\\d+", "--no-offsite-embeds")
    run("crawl", site.url(), "--delay", 0, *limits, *rules)
    librarian.open("/admin")
    librarian.press("default")
    librarian.press("Set it up here")
    librarian.press("Save the collection")
    assert table("default")["seeds"] == [site.url()]
    assert read_config(FILE).collections["default"].values == {
        "delay": 0,
        "max_pages": 50,
        "max_bytes": 2e9,
        "max_time": 30 * 86400,
        "scope": "any",
        "exclude": ("/shop/", "=\\d+"),
        "offsite_embeds": False,
    }
    librarian.unfold("Remove this collection")
    librarian.press("Remove its settings")
    assert read_config(FILE).collections == {} and len(captures()) == 2


def test_a_seed_with_a_comma_survives_an_edit(client):
    seed = "https://town.example/map/,48.2"
    FILE.write_text(f'[collections.town]\nseeds = ["{seed}"]')
    client.save(name="town", seeds=f"{seed}\r\ntown.example/news/")
    assert table("town")["seeds"] == [seed, "https://town.example/news/"]


def test_a_broken_file_is_named_and_never_overwritten(client):
    FILE.write_text("[collections.town\n")
    assert "archiver.toml is not TOML" in client.get("/admin").text
    assert client.save(seeds="https://town.example/").status == 400
    assert FILE.read_text() == "[collections.town\n" and client.get("/").status == 200


BAD_VALUES = [
    ({"seeds": ""}, "at least one address"),
    ({"seeds": "file:///etc/passwd"}, "cannot be crawled"),
    ({"seeds": "https://ada:secret@town.example/"}, "user name or password"),
    ({"exclude_patterns": ".*"}, "would leave every address out"),
    ({"exclude_patterns": "("}, "not a regular expression"),
    ({"repeat": "daily", "at": "25:00"}, "time of day"),
    ({"repeat": "cron", "cron": "often"}, "expected a cron line"),
    ({"timezone": "../../etc/passwd"}, "expected a time zone"),
    ({"max_pages": "0"}, "above zero"),
    ({"upload": ("list.pdf", b"%PDF-1.7\n")}, "not plain text"),
]


def test_bad_values_are_refused_by_name(client):
    for fields, said in BAD_VALUES:
        answer = client.save(**{"seeds": "https://town.example/"} | fields)
        assert (answer.status, said in answer.text, FILE.exists()) == (400, True, False), fields


def test_a_description_of_two_lines_reads_as_text_and_warnings_stand_apart(client):
    upload = "list.txt", b"https://town.example/\nnot an address\n"
    client.save(upload, description="Minutes\r\nand notices")
    saved = client.get("/admin/collection", name="town")
    assert words(saved, ".notice.good") == "Made the collection town."
    assert "line 2" in words(saved, ".notice:not(.good)")
    wait_for(lambda: "Minutes and notices" in client.get("/").text)
