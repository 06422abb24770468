"""What is packed tightly for the state reads back the same."""

import pytest

from archiver.frontier.target import Target
from archiver.state.history import Past
from archiver.web.links import Kind
from archiver.web.urls import domain_of

LONG = "https://a.test/" + "folder/" * 30
URLS = ["https://www.a.test/a.test?x=1", "http://www.test/", "ftp://[::1]:21/", LONG, LONG + "b"]


@pytest.mark.parametrize("referrer", [None, *URLS])
@pytest.mark.parametrize("url", URLS)
def test_a_queued_url(url, referrer):
    for counts in ((), (2,), (0, 3, 0, 2**32 - 1), (1, 0, 2)):
        target, domain = Target(url, Kind.EMBED, 12, referrer, *counts), domain_of(url)
        assert Target.unpack(target.pack(domain), domain) == target


def test_a_queued_embed_keeps_its_pages_encoding():
    target = Target(URLS[0], Kind.EMBED, 1, URLS[1], 1, page_encoding="cp1251")
    assert Target.unpack(target.pack("a.test"), "a.test") == target


@pytest.mark.parametrize(
    "date", ["", "Mon, 05 Jan 2026 10:00:00 GMT", "Tue, 05 Jan 2026 10:00:00 GMT", "5 Jän 2026"]
)
@pytest.mark.parametrize("etag", ["", 'W/"é"'])
def test_a_urls_history(date, etag):
    past = Past(
        "http://a.test/?to=https://b.test/", -5, 1_800_000_000, 60, Kind.SEED, 3, etag, date, 7
    )
    assert Past.unpack(past.pack()) == past
