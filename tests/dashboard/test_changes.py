"""Pages that have changed or gone, and how the timeline and the diff tell of it."""

import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from archiver.archive.choice import lost_since
from archiver.server.dashboard import labels
from archiver.server.dashboard.difference import difference
from tests.dashboard.conftest import JAPANESE
from tests.support.accessibility import PHONE
from tests.support.archives import Page, add_segment
from tests.support.serving import Served, words


@pytest.mark.parametrize("path", ["/search", "/search?kind=all", "/search?q=nine"])
def test_a_deleted_page_opens_as_it_was_saved_and_says_that_it_has_gone(town, tab, path):
    tab.goto(town.server.url + path)
    assert "Error response" not in tab.inner_text("main")
    row = tab.locator("tr, .hits li").filter(has_text="Ferry times")
    assert "Gone from its site" in row.inner_text()
    row.get_by_role("link", name="Ferry times").click()
    assert "at nine" in tab.frame_locator("#page").locator("p").inner_text()
    assert "has gone from its site" in tab.locator("archiver-banner .note").inner_text()


@pytest.mark.parametrize(
    ("path", "title", "told"),
    [("/ferry", "Ferry times", "has gone"), ("/moved", "Opening hours", "has been a redirect")],
)
def test_a_timeline_leads_to_the_saved_page(town, tab, path, title, told):
    tab.goto(f"{town.server.url}/url?url={town.url(path)}")
    assert tab.inner_text("h1") == title and told in tab.inner_text(".notice")
    with tab.expect_navigation():
        tab.get_by_role("link", name="Read the saved page").click()
    assert tab.title() == title


@pytest.mark.parametrize(
    ("statuses", "since"),
    [
        ([200, 304], None),
        ([404, 404], None),
        ([200, 404, 200], None),
        ([200, 404, 404], 1),
        ([200, 503, 410, 410], 2),
        ([None, 301], 1),
    ],
)
def test_a_page_is_lost_from_the_first_of_its_last_answers(statuses, since):
    rows = [SimpleNamespace(status=s, method="GET", at=n) for n, s in enumerate(statuses)]
    assert getattr(lost_since(rows), "at", None) == since


def test_a_phone_shows_the_status_and_downloads(town, tab):
    tab.set_viewport_size(PHONE)
    tab.goto(f"{town.server.url}/url?url={town.url('/ferry')}")
    assert tab.get_by_role("table").get_by_text("Not found (404)").is_visible()
    with tab.expect_download() as started:
        tab.get_by_role("link", name="Download").last.click()
    assert b"at nine" in started.value.path().read_bytes()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("/old", "{town}/ferry", "{town}/tides"), (JAPANESE, "月", "火")],
)
def test_a_diff_marks_what_changed(town, tab, path, old, new):
    tab.goto(f"{town.server.url}/search")
    tab.get_by_role("searchbox").fill(town.url(path))
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="changed").click()
    assert [tab.inner_text("del"), tab.inner_text("ins")] == [
        text.format(town=town.url("")) for text in (old, new)
    ]
    assert "byte for byte" not in tab.inner_text("main")


def test_the_timeline_and_the_diff_agree(archive):
    answers = [(301, "/a"), (301, "http://a.test/a"), (301, "/a#b"), (302, "/a#b"), (302, "/c")]
    answers += [(200, None), (404, None), (404, None)]
    pages = [
        Page("http://a.test/", b"x", datetime(2026, 1, day, tzinfo=UTC), status=status)
        for day, (status, _) in enumerate(answers, 1)
    ]
    for page, (_, location) in zip(pages, answers, strict=True):
        page.headers = {"Location": location} if location else {}
    ids = [row.record_id for row in add_segment(archive, pages)]
    with Served() as server:
        assert "8 captures, 5 changes" in words(server.get("/url", url="http://a.test/"))
        diffs = [
            server.get("/diff", url="http://a.test/", a=ids[n], b=ids[n + 1]) for n in range(7)
        ]
    same = ["byte for byte" in words(diff) for diff in diffs]
    assert same == [True, False, False, False, False, False, True]
    assert ["<ins>" not in diff.text for diff in diffs] == same


def marked(old, new):
    lines = difference([old], [new])
    return ["".join(text for text, stands_out in line.parts if stands_out) for line in lines]


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("图书馆星期{}闭馆。", "一", "二"),
        ("コ{}ヒーとケーキ", "ー", "ォ"),
        ("ห้องสมุดปิดวัน{}นทร์", "จั", "จิ"),
        ("Python{}を使う", "の", "が"),
        ("पुस्तकालय {} को बंद", "सोमवार ", "मंगलवार "),
        ("It opens in {}.", "May", "June"),
        ("長い文章です。" * 9000 + "{}" + "終わり。" * 9000, "月", "火"),
    ],
    ids=range(7),
)
def test_one_edit_is_marked_in_any_script(line, old, new):
    line = line.replace("{} ", "{}")
    assert marked(line.format(old), line.format(new)) == [old, new]


def test_a_diff_loses_no_character():
    chance, signs = random.Random(1), "ab 日本ーกิ\u0301\u200d👩.\u3000"
    for _ in range(300):
        old, new = ("".join(chance.choices(signs, k=12)) for _ in range(2))
        lines = difference([old], [new])
        assert ["".join(text for text, _ in line.parts) for line in lines] == [old, new]


@pytest.mark.parametrize(
    ("url", "address", "name"),
    [
        ("http://a.test/%E6%97%A5/", "http://a.test/日/", "日"),
        ("http://a.test/J%202025.pdf?a=b/c", "http://a.test/J%202025.pdf?a=b/c", "J 2025.pdf"),
        ("http://xn--bcher-kva.test/?xn--tda", "http://bücher.test/?xn--tda", "bücher.test"),
        ("http://xn--a-.test/%93%FA", "http://xn--a-.test/%93%FA", "%93%FA"),
        ("urn:x", "urn:x", "urn:x"),
    ],
)
def test_addresses_are_shown_as_people_write_them(url, address, name):
    assert (labels.address(url), labels.file_name(url)) == (address, name)
