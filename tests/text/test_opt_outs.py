import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from archiver.archive.reader import ArchiveReader
from archiver.policy.site_opt_outs import RobotsOptOuts, TdmRules
from archiver.search.opt_outs.finder import opt_outs_of
from archiver.web.opt_outs import declared
from tests.support.archives import Page, add_segment

SITE = "http://a.test"
NO_GPT = b"User-agent: GPTBot\nDisallow: /\n"


def hour(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)


def robots(body, at, url=SITE + "/robots.txt", **more):
    return Page(url, body, hour(at), "text/plain", **more)


def found(archive, rows):
    return [row.opt_outs for _, row in opt_outs_of(ArchiveReader(archive), rows)]


@pytest.mark.parametrize(
    ("name", "value", "names"),
    [
        ("X-Robots-Tag", "NoIndex,noarchive ; nofollow", {"noindex", "noarchive"}),
        ("robots", "none", {"noindex"}),
        ("robots", "index, follow, max-image-preview:none", set()),
        ("robots", "max-snippet:-1 noai noimageai", {"noai"}),
        ("robots", "noimageai", set()),
        ("robots", "unavailable_after: 25 Jun 2030 15:00:00 PST, noarchive", {"noarchive"}),
        ("x-robots-tag", "googlebot: noindex, noarchive", set()),
        ("x-robots-tag", "bingbot: noindex, CCBot: noarchive", {"noarchive"}),
        ("x-robots-tag", "otherbot: noai", {"noai"}),
        ("googlebot", "noindex", set()),
        ("GPTBot", "noindex", {"noindex"}),
        ("description", "noindex", set()),
        ("TDM-Reservation", " 1", {"tdm-reservation"}),
        ("tdm-reservation", "", set()),
        ("Content-Signal", "search=yes, AI-Train = No", {"ai-train=no"}),
    ],
)
def test_what_a_field_or_meta_element_declares(name, value, names):
    assert declared([(name, value)]) == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("User-agent: *\nDisallow: /", set()),
        ("User-agent: GPTBot\nDisallow: /private", set()),
        ("\ufeffUser-agent: a\r\nuser-agent: ccbot/2.0\r\nDisallow: /news", {"ai-crawlers"}),
        ("User-agent: GPTBot\nDisallow: /\nAllow: /news/", set()),
        ("# Content-Signal: ai-train=no", set()),
        ("Content-Signal: ai-train=no", {"ai-train=no"}),
        ("User-agent: *\nContent-Signal: search=no,ai-input=no", {"search=no", "ai-input=no"}),
        ("User-agent: bingbot\nContent-Signal: ai-train=no\nUser-agent: *\nAllow: /", set()),
        ("User-agent: *\nContent-Signal: /blog/ ai-train=no", set()),
        ("User-agent: *\nContent-Signal: /news/* ai-train=yes\nContent-Signal: ai-train=no", set()),
        ("Content-Signal: ai-train=yes\nContent-Signal: /news ai-train=no", {"ai-train=no"}),
    ],
)
def test_what_a_robots_txt_declares(text, names):
    assert RobotsOptOuts(text.encode()).of(SITE + "/news/1") == names


def test_the_first_rule_of_a_tdmrep_json_that_matches_decides():
    rules = [{"location": "/open/*.html$", "tdm-reservation": 0}, 7, {"location": None}]
    text = json.dumps([*rules, {"location": "/", "tdm-reservation": 1}])
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        tdm = TdmRules(text.encode(encoding))
        assert (tdm.of(SITE + "/open/a.html"), tdm.of(SITE + "/a")) == (set(), {"tdm-reservation"})
    for body in (b"<html>Not found", b"", b"[" * 100_000, b"null", b"\xff"):
        assert TdmRules(body).of(SITE + "/a") == set()


def test_captures_of_one_payload_differ_by_their_headers(archive):
    body = b'<meta name="ROBOTS" content="noarchive"><p>Text'
    [first] = add_segment(archive, [Page(SITE + "/", body, hour(0))])
    noai, tag = {"X-Robots-Tag": "noai"}, "X-Robots-Tag"
    video = random.Random(1).randbytes(600_000)
    rows = add_segment(
        archive,
        [
            Page(SITE + "/twin", body, hour(1), headers=noai, original=first),
            Page(SITE + "/twin", b"", hour(2), status=304, original=first),
            Page(SITE + "/twin", b"", hour(3), status=304, headers={tag: "all"}, original=first),
            Page(SITE + "/", b"", hour(4), status=304, original=first),
            Page(SITE + "/a.png", b"PNG", hour(4), "image/png", headers={tag: "noimageai"}),
            Page(SITE + "/a.mp4", video, hour(4), "video/mp4", headers={tag: "none"}),
            Page(SITE + "/a.css", b"p {}", hour(4), "text/css"),
        ],
    )
    both, one = "noai,noarchive", "noarchive"
    assert found(archive, [first, *rows]) == [one, both, both, one, one, "noai", "noindex", ""]


def test_the_robots_txt_of_that_time_holds(archive):
    add_segment(
        archive,
        [
            robots(NO_GPT, 100),
            robots(b"Busy", 150, status=503),
            robots(b"Gone", 200, status=404),
            robots(b"", 300, status=301, headers={"Location": "//b.test/rules"}),
            robots(b"Content-Signal: ai-train=no", 300, "http://b.test/rules"),
            robots(NO_GPT, 0, "https://a.test/robots.txt"),
        ],
    )
    pages = [Page(SITE + "/", b"<p>1", hour(at)) for at in (0, 99, 101, 151, 201, 301)]
    crawlers = "ai-crawlers"
    expected = ["", crawlers, crawlers, crawlers, "", "ai-train=no"]
    rows = add_segment(archive, pages)
    assert found(archive, rows) == expected
    assert [found(archive, [row])[0] for row in rows] == expected


def test_a_header_overrides_tdmrep_json_and_a_meta_element_overrides_both(archive):
    rules = b'[{"location": "/", "tdm-reservation": 1}]'
    meta, field = b'<meta name="tdm-reservation" content="%d">', "tdm-reservation"
    _, *rows = add_segment(
        archive,
        [
            Page(SITE + "/.well-known/tdmrep.json", rules, mime="application/json"),
            Page(SITE + "/1", b"<p>1"),
            Page(SITE + "/2", b"<p>1", headers={field: 0}),
            Page(SITE + "/3", meta % 1, headers={field: 0}),
            Page(SITE + "/4", meta % 0, headers={field: 1}),
        ],
    )
    assert found(archive, rows) == [field, "", field, ""]


def test_what_cannot_be_read_is_unknown_and_not_taken_for_consent(archive):
    [lost] = add_segment(archive, [robots(NO_GPT, 0)])
    pages = [Page(SITE + "/1", b"<p>1"), Page(SITE + "/2", b"<meta name=robots content=noai>")]
    rows = add_segment(archive, pages)
    archive.store.delete([lost.object])
    assert found(archive, rows) == [None, "noai"]
