"""`tick` applies a collection's retention, and keeps every original that is still needed."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.config.retention import retention
from archiver.times import now
from tests.erasure.scene import assert_whole, readings
from tests.support.archives import Page, add_segment
from tests.support.foreign import text
from tests.support.in_process import call, call_json
from tests.support.traces import files_with

URL = "http://a.test/"


def configure(value):
    Path("archiver.toml").write_text(f"[collections.news]\nretention = {value}\n")


def on(month, day):
    return datetime(2020, month, day, tzinfo=UTC)


def test_thinning_keeps_the_first_good_version_of_each_month(archive):
    recent = [now() - timedelta(days=n) for n in (3, 2)]
    times = [on(1, 5), on(1, 20), on(2, 2), on(2, 3), *recent]
    pages = [Page(URL, text(str(time)), time) for time in times]
    pages += [Page(URL, b"marmaladecrime", on(2, 1), status=503), Page(f"{URL}x", b"x", on(1, 30))]
    add_segment(archive, pages, "news")
    add_segment(archive, [Page(URL, b"theirs", on(1, n)) for n in (21, 22)], "other")
    configure('{ 1y = "month" }')
    kept = readings()
    for time in (on(1, 20), on(2, 1), on(2, 3)):
        del kept[URL, time]
    assert len(call_json("erase", "--retention", "--collection", "news")["captures"]) == 3
    assert "3 captures erased" in call("tick").stdout
    assert readings() == kept and files_with(["marmaladecrime"]) == []
    assert_whole()

    add_segment(archive, [Page(URL, b"late", on(1, 25))], "news")
    assert "erase" not in call("tick").stdout
    assert "1 capture erased" in call("tick", "-s", "retention_every=0").stdout
    assert "one version a month" in call("erase", "--list").stdout


def test_a_revisit_with_no_original_is_not_the_version_that_is_kept(archive):
    elsewhere = Archive.open("elsewhere", create=True)
    (original,) = add_segment(elsewhere, [Page(URL, text("old"), on(1, 1))])
    pages = [Page(URL, text("old"), on(2, 1), original=original), Page(URL, b"whole", on(2, 9))]
    add_segment(archive, pages, "news")
    configure('{ 1y = "month" }')
    call("tick")
    assert [*readings()] == [(URL, on(2, 9))]


def test_an_original_stays_for_as_long_as_any_collection_needs_it(archive):
    names = "needed", "shared", "alone"
    firsts = add_segment(archive, [Page(URL + n, text(n), on(1, 1)) for n in names], "news")
    repeats = [
        Page(r.url, text(n), on(2, 1), original=r) for n, r in zip(names, firsts, strict=True)
    ]
    add_segment(
        archive, [*repeats, Page(firsts[0].url, b"", now(), status=304, original=firsts[0])], "news"
    )
    add_segment(
        archive, [Page(f"{URL}copy", text("shared"), on(3, 1), original=firsts[1])], "other"
    )
    configure('"2y"')
    before = readings()
    assert "4 captures erased" in call("tick").stdout
    gone = {(firsts[2].url, on(1, 1)), *((page.url, page.time) for page in repeats)}
    assert readings() == {key: value for key, value in before.items() if key not in gone}
    assert_whole()


@pytest.mark.parametrize(
    ("value", "rules"),
    [
        ("90d", ((90, "none"),)),
        (" 5 Years", ((1830, "none"),)),
        ({"10y": "none", "6mo": "Week"}, ((186, "week"), (3660, "none"))),
    ],
)
def test_rules_as_people_write_them(value, rules):
    assert retention(value) == rules


@pytest.mark.parametrize(
    "value",
    [
        "5",
        '"6m"',
        '"6ms"',
        '"0d"',
        '"1.5y"',
        '""',
        "{}",
        '{ 1y = "often" }',
        '"9999y"',
        "true",
        '{ 1y = "none", 2y = "month" }',
    ],
)
def test_a_rule_that_could_be_misread_is_refused(archive, value):
    configure(value)
    assert "retention (archiver.toml, line 2)" in call("tick", code=2).stderr
