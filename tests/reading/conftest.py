import gzip
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from archiver.archive.blocks import add_block
from archiver.archive.core import Archive
from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for
from tests.support.serving import Served

SITE = "https://example.org"
FIRST = b'<title>News</title><p>The bridge opens in May.</p><a href="/about#us">About</a>'
SECOND = FIRST.replace(b"May", b"June")
FILM = bytes(range(256)) * 12_000
NASTY = '<script>alert("title")</script>\u202e'


def day(number):
    return datetime(2026, 1, number, 12, tzinfo=UTC)


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """One served archive, for the tests that only read."""
    folder = tmp_path_factory.mktemp("library")
    archive = Archive.open(str(folder / "archive"), create=True)
    hostile = {"Set-Cookie": "a=b", "Link": "<https://live.test/>; rel=preconnect", "X-V": "1"}

    def page(path, body=b"", number=1, **more):
        return Page(path if "://" in path else SITE + path, body, day(number), **more)

    news, secret, *_ = add_segment(
        archive,
        [
            page("/news", FIRST, headers=hostile, title="News"),
            page("/private/a", b"<p>classified</p>", title="Classified"),
            page("/zipped", gzip.compress(FIRST, mtime=0), headers={"Content-Encoding": "gzip"}),
            page("/broken", gzip.compress(FIRST)[:-9], headers={"Content-Encoding": "gzip"}),
            page("/film", FILM, mime="video/mp4"),
            page("/s.css", b"a{background:url(i.png)}\xe9", mime="text/css; charset=latin1"),
            page("/dir", status=301, headers={"Location": "/dir/#top"}),
            page("/dir/", b"<p>a folder</p>"),
            page("/loop", status=301, headers={"Location": "/loop/"}),
            page("/gone", b"<p>gone</p>", status=410),
            page("/untyped", b'<html><a href="https://live.test/">', mime=""),
            page("/q?b=%2F&a='%25", b"query", mime="text/plain"),
            page("/a|b?", b"odd", mime="text/plain"),
            page("/nasty?<b>", b"<p>x</p>", title=NASTY),
            page("https://blog.example.org/", b"<p>blog</p>", title="Bridge blog"),
            page("https://example.organic/", b"<p>other</p>"),
        ],
    )
    add_segment(
        archive,
        [
            page("/news", FIRST, 10, original=news, headers={"X-V": "2"}),
            page("/news", b"", 15, original=news, status=304, headers={"X-V": "3"}),
            page("/news", SECOND, 20, title="News"),
            page("/copy", b"<p>classified</p>", 20, original=secret),
        ],
        crawl="c2",
    )
    add_block(archive.store, "example.org/private/", hide=True)
    with Served(folder / "archive", "--name", "Archive.Example", cwd=folder) as server:
        wait_for(lambda: "Growth" in server.get("/").text)
        yield SimpleNamespace(
            archive=archive, server=server, first=FIRST, second=SECOND, film=FILM, secret=secret
        )


@pytest.fixture
def server(library):
    return library.server
