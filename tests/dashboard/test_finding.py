"""Searching with filters, browsing the sites, and pasting an address."""

from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from archiver.reasons import Reason
from archiver.server.dashboard.labels import explanation
from tests.dashboard.conftest import JAPANESE
from tests.support.archives import Page, add_segment
from tests.support.serving import Served, words

PERSON = {"Accept": "text/html"}


def find(tab, text):
    with tab.expect_navigation():
        tab.get_by_role("searchbox").fill(text)
        tab.keyboard.press("Enter")


def titles(tab):
    return sorted(tab.locator("main .title").all_inner_texts())


def test_a_new_query_keeps_the_filters(town, tab):
    tab.goto(town.server.url)
    find(tab, "harbour")
    assert "6 pages" in tab.inner_text(".heading") and tab.locator("mark").count() >= 6
    today = datetime.now(UTC).date()
    chosen = {"Site": "town.test", "From": f"{today - timedelta(1)}", "To": f"{today}"}
    for label, value in chosen.items():
        tab.get_by_label(label, exact=True).fill(value)
    picked = {"Collection": "default", "Crawl": "first", "Language": "de", "Type": "html"}
    for label, value in picked.items():
        tab.get_by_label(label, exact=True).select_option(value)
    with tab.expect_navigation():
        tab.get_by_role("button", name="Apply").click()
    assert titles(tab) == ["Der Hafen"] and "1 page" in tab.inner_text(".heading")

    find(tab, "ferry")
    assert titles(tab) == [] and "with these filters" in tab.inner_text("main")
    for label, value in (chosen | picked).items():
        assert tab.get_by_label(label, exact=True).input_value() == value
    tab.get_by_label("Language", exact=True).select_option(label="English")  # and not applied
    find(tab, "nine")
    assert titles(tab) == ["Ferry times"]
    with tab.expect_navigation():
        tab.get_by_role("link", name="Clear").click()
    assert parse_qs(urlsplit(tab.url).query) == {"q": ["nine"]}


def test_a_tab_is_kept_too(town, tab):
    tab.goto(f"{town.server.url}/search?kind=images")
    find(tab, "town")
    assert titles(tab) == ["crest.png"]
    find(tab, town.url("/hafen"))
    assert tab.inner_text("h1") == "Der Hafen"


@pytest.mark.parametrize("kind", [{"q": "harbour"}, {"kind": "all"}], ids=["text", "addresses"])
@pytest.mark.parametrize(
    ("chosen", "kept", "dropped"),
    [
        ({"site": "bücher.test"}, "Bücher", "Der Hafen"),
        ({"site": "http://www.town.test/hafen"}, "Der Hafen", "Tide table"),
        ({"domain": "town.test"}, "Der Hafen", "Bücher"),
        ({"collection": "books"}, "Bücher", "Der Hafen"),
        ({"crawl": "second"}, "Der Hafen", "Ferry times"),
        ({"type": "pdf"}, "Jahresbericht 2025.pdf", "Der Hafen"),
        ({"from": "2020-01-01"}, "Der Hafen", "Nothing"),
        ({"to": "2020-01-01"}, "Nothing", "Der Hafen"),
        ({"from": "2999"}, "Nothing", "Der Hafen"),
    ],
)
def test_each_filter_narrows_texts_and_addresses(town, kind, chosen, kept, dropped):
    found = words(town.server.get("/search", **kind, **chosen), "main .card:not(.filters, aside)")
    assert kept in found and dropped not in found


def test_a_language_alone_lists_its_pages(town):
    found = words(town.server.get("/search", language="ja"))
    assert "1 page" in found and "港のお知らせ" in found


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ({"from": "2027", "to": "2026"}, "first date is later"),
        ({"to": "yesterday"}, "is not a time"),
        ({"site": "two words"}, "is not a site"),
    ],
)
def test_a_bad_filter_is_named_beside_the_form(town, bad, complaint):
    answer = town.server.get("/search", **bad)
    assert answer.status == 400 and complaint in answer.text and 'id="site"' in answer.text


@pytest.mark.parametrize("typed", ["日本語", "jahresbericht 2025", "BÜCHER robots"])
def test_an_address_is_found_as_it_is_shown(town, typed):
    assert town.server.get("/search", q=typed, kind="all").text.count('class="title"') == 1


@pytest.mark.parametrize(
    ("pasted", "expected"),
    [
        ("{town}/hafen#top", "2 captures"),
        (" <{town}/hafen> ", "2 captures"),
        ("town.test:{port}/hafen", "2 captures"),
        ("{town}/日本語", "港のお知らせ"),
        ("{town}" + JAPANESE.lower(), "港のお知らせ"),
        ("{town}/Jahresbericht 2025.pdf", "2 captures"),
        ("https://web.archive.org/web/2019/{town}/hafen", "2 captures"),
        ("{town}/drafts/plan", "Forbidden by robots.txt"),
        ("{town}/drafts/plan", "It was linked from http://www.town.test"),
        ("town.test:{port}/drafts/plan/", "Forbidden by robots.txt"),
        ("{town}/never-linked", "no crawl is known to have met a link to it"),
        ("https://unknown.test/a", "The archive has nothing from unknown.test"),
        ("unknown.test/a", "Did you mean the address"),
    ],
)
def test_a_pasted_address_gets_an_answer(town, pasted, expected):
    answer = town.server.get("/search", PERSON, q=pasted.format(town=town.url(""), port=town.port))
    if answer.status == 302:
        answer = town.server.get(answer.headers["Location"], PERSON)
    assert expected in words(answer, status=answer.status)


def test_a_filter_is_not_taken_for_a_host_and_a_port(town):
    assert "Did you mean" not in words(town.server.get("/search", q="year:2026"))


def test_every_site_can_be_browsed(archive, tab):
    pages = [Page(f"https://site{n:03}.test/", b"x", title=f"Site {n}") for n in range(120)]
    add_segment(archive, [*pages, Page("https://www.site077.test/more", b"y", title="More")])
    with Served() as server:
        tab.goto(server.url)
        tab.get_by_role("link", name="All 120 sites").click()
        listed = []
        for number in (1, 2, 3):
            tab.get_by_text(f"Page {number}").wait_for()
            listed += titles(tab)
            if number < 3:
                tab.get_by_role("link", name="Next").click()
        assert listed == [f"site{n:03}.test" for n in range(120)]
        with tab.expect_navigation():
            tab.get_by_role("link", name="Most captures").click()
        assert tab.locator("tbody td").all_inner_texts()[:2] == ["site077.test", "2"]
        for typed in ("E077", "https://www.site077.test/more"):
            with tab.expect_navigation():
                tab.get_by_label("Part of a site's name").fill(typed)
                tab.keyboard.press("Enter")
            assert titles(tab) == ["site077.test"]
        with tab.expect_navigation():
            tab.get_by_role("link", name="site077.test").click()
        assert titles(tab) == ["More", "Site 77"]


def test_no_reason_sends_a_reader_to_an_option_or_a_command():
    sentences = [*map(explanation, Reason)]
    assert all(sentences) and not [s for s in sentences if "--" in s or "archiver " in s]


def test_dates_that_are_refused_stay_in_the_form(town):
    answer = town.server.get("/search", **{"q": "harbour", "from": "2027", "to": "2026-03"})
    assert answer.status == 400
    assert 'value="2027-01-01"' in answer.text and 'value="2026-03-31"' in answer.text
