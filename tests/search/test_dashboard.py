"""The dashboard's page of results."""

import html
import re
from pathlib import Path

import pytest

from archiver.archive.blocks import add_block
from archiver.archive.core import Archive
from archiver.files import try_lock
from tests.search.pages import SITE, page
from tests.support.archives import Page, add_segment
from tests.support.cli import wait_for
from tests.support.in_process import call
from tests.support.serving import Served

MARKUP = "&lt;script&gt;alert(1)&lt;/script&gt;"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    place = tmp_path_factory.mktemp("served") / "archive"
    pages = [page(f"/{n}", f"The tide table {n}", lang="en" if n else "de") for n in range(25)]
    pages += [
        page("/news", "The bridge opens in May"),
        page("/news", "The bridge opens in June", 2),
        page("/markup", f"{MARKUP} kelp", title=MARKUP),
        page("/gone", "No such tide", status=404),
        Page(f"{SITE}/bridge.png", b"png", mime="image/png"),
    ]
    add_segment(Archive.open(str(place), create=True), pages)
    with Served(place, cwd=place.parent) as served:
        wait_for(lambda: "being built" not in served.get("/search", q="tide").text)
        yield served


def hits(answer):
    return re.findall(r'class="title" href="(/web/[^"]+)"', answer.text)


def follow(server, answer, label):
    (href,) = re.findall(rf'href="([^"]+)"[^>]*>{label}', answer.text)
    return server.get(html.unescape(href))


def test_a_result_leads_to_the_version_that_matched(server):
    answer = server.get("/search", q="bridge may")
    assert "The <mark>bridge</mark> opens in <mark>May</mark>" in answer.text
    (path,) = hits(answer)
    assert "opens in May" in server.get(path).text


def test_paging_facets_and_error_pages(server):
    first = server.get("/search", q="tide")
    assert "25 pages" in first.text
    assert len({*hits(first), *hits(follow(server, first, "Next"))}) == 25
    german = follow(server, first, "German<")
    assert hits(german) == [f"/web/20260101120000/{SITE}/0"]
    assert "25 pages" in follow(server, german, "Clear").text
    assert "26 pages" in follow(server, first, "Include error pages").text
    assert "25 pages" in follow(server, first, "2026<").text


def test_what_has_no_text_is_found_by_its_address(server):
    assert f"{SITE}/bridge.png" in server.get("/search", q="bridge").text


def test_captured_and_typed_markup_stays_text(server):
    answer = server.get("/search", q='kelp "><script>')
    assert len(hits(answer)) == 1 and "<script" not in answer.text
    assert "<script" not in server.get("/search", q="kelp", collection="<script>").text


@pytest.mark.parametrize("bad", [{"page": 9999}, {"year": "soon"}, {"language": "German"}])
def test_a_bad_parameter_is_refused(server, bad):
    assert server.get("/search", q="tide", **bad).status == 400


def test_while_the_index_is_behind_it_says_so_and_shows_nothing_hidden(archive):
    add_segment(archive, [page("/a", "tide"), page("/b", "tide zebra")])
    call("search", "tide", "-s", "search_folder=index")
    with Served("archive", "-s", "search_folder=index") as server:
        with try_lock(next(Path("index").glob("*.lock"))):  # as a long build would
            add_segment(archive, [page("/c", "tide")])
            answer = server.get("/search", q="tide")
            assert "2 pages so far" in answer.text and "being built" in answer.text
            add_block(archive.store, "example.org/b", hide=True)
            assert "zebra" not in server.get("/search", q="tide").text
        wait_for(lambda: f"{SITE}/c" in server.get("/search", q="tide").text)
        assert "zebra" not in server.get("/search", q="tide").text


def test_a_server_that_cannot_keep_an_index_still_finds_addresses(archive):
    add_segment(archive, [page("/tides", "ebb")])
    Path("file").touch()
    with Served("archive", "-s", "search_folder=file/index") as server:
        answer = server.get("/search", q="tide")
    assert answer.status == 200 and f"{SITE}/tides" in answer.text
    assert "search_folder" in answer.text
