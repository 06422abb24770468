"""`archiver search`, and what is particular to the local index."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import archiver
from archiver.archive.core import Archive
from archiver.config.settings import Settings
from archiver.search.extract import extract
from archiver.search.fulltext.searcher import Searcher
from tests.search.pages import SITE, page, paths
from tests.support.archives import Page, add_segment
from tests.support.cli import ROOT, finish, run, start
from tests.support.in_process import call
from tests.support.ports import free_port


@pytest.fixture
def filled(archive):
    pages = [page(f"/{n}", f"The tide number {n}", title=f"Table {n}") for n in range(3)]
    add_segment(archive, [*pages, page("/spam", "tide spam \x1b[2J \u202e")])
    return archive


def lines(*arguments):
    return [json.loads(line) for line in call("search", *arguments, "--json").stdout.splitlines()]


def index_files(pattern="*"):
    return [path for path in Path("cache-home").glob(f"*/search-*/**/{pattern}") if path.is_file()]


def test_json_has_a_result_a_line_which_leads_to_the_capture(filled):
    (hit,) = map(json.loads, run("search", '"number 1"', "--json").stdout.splitlines())
    assert (hit["url"], hit["title"], hit["snippet"]) == (
        f"{SITE}/1",
        "Table 1",
        "The tide number 1",
    )
    assert (hit["highlights"], hit["rank"], hit["total"]) == ([[9, 17]], 1, 1)
    assert "tide number 1" in run("get", hit["url"], "--at", hit["time"]).stdout


def test_the_listing_pages_counts_and_prints_no_control_character(filled):
    first = call("search", "tide", "--limit", 3)
    assert "1 to 3 of 4 results. For more, add --page 2." in first.stderr
    assert [hit["rank"] for hit in lines("tide", "--limit", 3, "--page", 2)] == [4]
    assert not {"\x1b", "\u202e"} & set(call("search", "spam").stdout)
    assert "Nothing matches" in call("search", "ebb").stderr
    assert lines("tide", "--facets")[0]["facets"]["site"] == {"example.org": 4}
    assert re.search(r"site +example.org +4", call("search", "tide", "--facets").stdout)


@pytest.mark.parametrize(
    "words", [["tide", "-spam"], ["-spam", "tide"], ["tide -spam"], ["--errors", "-spam", "tide"]]
)
def test_an_excluded_word_is_no_option(filled, words):
    assert len(lines(*words)) == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Say what to search for"),
        (["tide", "--language", "German"], "such as de"),
        (["tide", "--from", "soon"], "soon"),
        (["tide", "--page", "0"], "numbered from 1"),
        (["tide", "--page", "501"], "first 10,000 results"),
        (["tide " * 500], "2,000 characters"),
        ([*map(str, range(65))], "64 words"),
        (["tide", "-s", "opensearch=localhost:9200"], "expected a URL"),
        (["tide", "-s", "search_folder=archive/archive.json"], "setting search_folder"),
    ],
)
def test_bad_input_is_refused_with_its_cause(filled, words, cause):
    assert cause in call("search", *words, code=2).stderr


def test_a_cluster_that_is_down_is_named_without_its_password(filled):
    place = f"127.0.0.1:{free_port()}"
    said = call("search", "tide", "-s", f"opensearch=http://me:hunter2@{place}", code=1).stderr
    assert f"Cannot reach OpenSearch at {place}" in said and "hunter2" not in said


def test_a_terminal_sees_a_bar_while_the_index_is_built(filled):
    ours, theirs = pty.openpty()
    search, shown = start("search", "tide", stderr=theirs, env={"TERM": "xterm"}), b""
    os.close(theirs)
    # A terminal holds little, and the slower the build, the more often the bar is drawn.
    with suppress(OSError):  # which is how Linux ends it
        while piece := os.read(ours, 65536):
            shown += piece
    os.close(ours)
    finish(search)
    assert b"Indexing" in shown


def test_searching_writes_nothing_to_the_archive(filled):
    def files():
        return {path: path.stat().st_mtime_ns for path in Path("archive").rglob("*")}

    before = files()
    assert len(lines("tide")) == 4 and files() == before


def garble(path):
    """A thread of tantivy may still read the old file's mapping, and a cut one is a bus error."""
    path.unlink()
    path.write_bytes(b"x" * 99)


@pytest.mark.parametrize("pattern", ["*", "index.sqlite", "meta.json", "*.idx", "*.term", "*.fast"])
@pytest.mark.parametrize("harm", [Path.unlink, garble])
def test_a_harmed_index_is_built_again(filled, pattern, harm):
    lines("tide")
    assert index_files(pattern)
    for path in index_files(pattern):
        harm(path)
    assert len(lines("tide")) == 4


def test_a_damaged_text_table_is_named_and_not_blamed_on_the_index(filled):
    extract(filled, Settings())
    (file,) = Path("archive/text").glob("day=*/*.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    said = call("search", "tide", code=1).stderr
    assert file.name in said and "search index" not in said


def test_the_index_can_be_deleted_under_a_reader(filled):
    search = archiver.open_archive().search
    search("tide")
    shutil.rmtree("cache-home")
    add_segment(filled, [page("/new", "tide")])
    assert search("tide").total == 5


def test_processes_share_one_build(filled):
    searches = [start("search", "tide", "--json") for _ in range(3)]
    assert [len(finish(one).stdout.splitlines()) for one in searches] == [4, 4, 4]


def test_tick_updates_an_index_and_begins_none(filled):
    Path("archiver.toml").write_text("")
    call("tick")
    assert not index_files()
    lines("tide")
    add_segment(filled, [page("/new", "qjxzvkwyfmbg", title="qjxzvkwyfmbg")])
    call("tick")
    assert any(b"qjxzvkwyfmbg" in path.read_bytes() for path in index_files())


def test_another_machine_drops_its_index_after_a_discard(filled):
    lines("tide")
    old = set(index_files("meta.json"))
    Searcher(filled, Settings(search_folder="elsewhere")).discard()
    assert len(lines("tide")) == 4 and not old & set(index_files("meta.json"))


def test_cold_pages_are_searched_by_their_text_or_else_counted(s3):
    archive = Archive.open(s3.location, create=True)
    add_segment(archive, [page("/early", "tide")])
    extract(archive, Settings())
    add_segment(archive, [page("/late", "tide too")])
    s3.freeze("web/raw/")
    done = call("search", "tide")
    assert "/early" in done.stdout and "/late" not in done.stdout
    assert "Not searched: 1 capture" in done.stderr and not s3.restores()


def test_when_very_many_match_counts_are_estimates_and_pages_are_whole(archive, monkeypatch):
    limits = {"MOST_COUNTED": 50, "SAMPLE": 400, "FEWEST_IN_SAMPLE": 30, "_FIRST_FETCH": 1}
    for name, value in (limits | {"_MOST_LISTED": 5}).items():
        monkeypatch.setattr(f"archiver.search.fulltext.local.matching.{name}", value)
    pages = [page(f"/{n}", f"tide {n % 500}", lang="de" if n % 100 else "fr") for n in range(600)]
    add_segment(archive, [*pages, page("/0", "tide anew", 2)])
    search = archiver.open_archive(archive.store.location).search
    first = search("tide")
    assert not first.exact and 450 < first.total < 750
    hits = [hit for number in range(1, 8) for hit in search("tide", limit=100, page=number)]
    assert sorted(paths(hits)) == sorted(f"/{n}" for n in range(600))
    assert [hit.time.day for hit in hits if hit.url == f"{SITE}/0"] == [2]
    rare = search("tide language:fr")
    assert (rare.total, rare.exact, len(rare)) == (6, True, 6)


def test_the_python_example_runs(archive):
    add_segment(archive, [Page("http://127.0.0.1:8000/", b"<p>Of tides</p>")])
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/search.md").read_text(), re.S)
    printed = subprocess.check_output([sys.executable, "-c", example], text=True)
    assert printed == "1 {'2026': 1}\nhttp://127.0.0.1:8000/ Of tides 15\n"
