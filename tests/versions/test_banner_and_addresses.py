"""The banner, the missing page, and addresses as people type them."""

import pytest

from archiver.catalog.crawl_log import LogEntry
from archiver.reasons import Reason
from tests.support.visitor import january


def test_the_banner_shows_a_readable_address_and_can_be_closed(visitor):
    v = visitor
    v.add(v.file("/%E6%97%A5%3Cb%3E", "<p>Day</p>"))
    v.open("/日%3Cb%3E")
    v.banner_says(f"{v.site}/日%3Cb%3E")
    v.reads("Day")
    v.banner.get_by_label("Close the banner").click()
    assert not v.banner.is_visible()
    v.reads("Day")


@pytest.mark.parametrize("head", ["", "<meta name=viewport content='width=device-width'>"])
def test_the_banner_can_be_read_on_a_phone(browser, visitor, head):
    v = visitor
    v.add(v.file("/a/long/path" * 9, f"{head}<p>Text</p>"))
    size = {"width": 360, "height": 640}
    with browser.new_context(viewport=size, screen=size, is_mobile=True) as phone:
        v.tab = phone.new_page()
        v.open("/a/long/path" * 9)
        v.reads("Text")
        measure = """nav => ({
            letters: parseFloat(getComputedStyle(nav).fontSize) * visualViewport.scale,
            height: nav.offsetHeight * visualViewport.scale,
            right: Math.max(...[...nav.querySelectorAll("a, time, label")]
                .map(part => part.getBoundingClientRect().right)) * visualViewport.scale,
        })"""
        shown = v.banner.evaluate(measure)
        assert shown["letters"] >= 12 and shown["height"] < 100 and shown["right"] <= 360


@pytest.mark.parametrize(
    ("stamp", "text"),
    [
        ("2026-01-02", "Second"),
        ("2026-01-02T09:30:00Z", "First"),
        ("2026-01-02 09:30", "First"),
        ("2026-01-02T18:30:00+09:00", "First"),
        ("2026-01", "Third"),
        ("0001-01-01", "First"),
    ],
)
def test_a_date_may_be_written_with_dashes(visitor, stamp, text):
    v = visitor
    times = {"First": january(2, 9), "Second": january(2, 20), "Third": january(25)}
    v.add(*(v.file("/?a=1", f"<p>{name}</p>", at) for name, at in times.items()))
    v.open("/?a=1", stamp)
    v.reads(text)


def test_a_star_leads_to_the_timeline_and_a_wrong_date_is_named(visitor):
    v = visitor
    v.add(v.file("/", "<p>Home</p>"))
    for stamp in ("2026*", "20260115*", "2026-01*", "*"):
        v.open("/", stamp)
        assert v.tab.url.startswith(f"{v.server.url}/url?") and "1 capture" in v.tab.inner_text(
            "main"
        )
    assert v.open("/", "2026-02-30").status == 400
    assert "'2026-02-30' is not a time" in v.tab.inner_text("main")


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        (Reason.EXCLUDED.value, "The crawl was told to leave out addresses like it."),
        (Reason.ERROR_PAGE.value, Reason.ERROR_PAGE.sentence),
        ("http-503", "Its server answered with the status 503."),
        ("my-rule", "A rule of that crawl's own decided so."),
    ],
)
def test_the_missing_page_gives_its_reason_in_words(visitor, reason, words):
    v = visitor
    url, domain = f"{v.site}/%E6%97%A5", v.site.removeprefix("https://")
    entry = LogEntry(url, domain, january(2), "skipped", reason, None, None, "default", "c1", "s")
    v.archive.log.append([entry])
    v.open("/日")
    assert words in v.tab.inner_text("main") and f"{v.site}/日" in v.tab.inner_text("main")


@pytest.mark.parametrize("visitor", ["plain"], indirect=True)
def test_a_period_before_the_star_narrows_the_timeline(visitor):
    v = visitor
    times = [january(2).replace(year=2025), january(2), january(25)]
    v.add(*(v.file("/%E6%97%A5", f"<p>{at}</p>", at) for at in times))
    for stamp, heading, note in (
        ("2026*", "2 captures, 2 changes", "Only 2026 is shown"),
        ("2026-01-25%2A", "1 capture", "Only 2026-01-25 is shown"),
        ("2026010*", "1 capture", "Only 2026010 is shown"),
        ("2019*", "3 captures, 2 changes", "no capture in 2019"),
        ("*", "3 captures, 2 changes", f"{v.site}/日"),
    ):
        v.open("/日", stamp)
        assert v.tab.inner_text("h2") == heading and note in v.tab.inner_text("main")
    v.open("/日", "2025*")
    v.tab.get_by_text("See all 3 captures").click()
    v.tab.get_by_text("3 captures, 2 changes").wait_for()
