import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet
import pytest

from archiver.catalog.text import TextTable
from archiver.config.settings import Settings
from archiver.search.extract import extract, upkeep
from archiver.search.text import page_text
from tests.support.archives import Page, add_segment
from tests.support.cli import run, run_json

STORY = (
    "Die Brücke über die Donau wird im Mai eröffnet, und die Stadt lädt alle Bürgerinnen und "
    "Bürger zu einem großen Fest ein, das bis in die späten Abendstunden dauern soll. "
) * 4
ARTICLE = (
    '<html lang="en"><meta charset="latin1"><title>Brücke</title>'
    '<meta name="description" content="Über die Brücke"><nav><a href="/">Startseite</a></nav>'
    f"<main><p>{STORY}</p></main><script>hidden()</script><footer>Impressum</footer>"
).encode("latin-1")
NOTHING = dict.fromkeys(["extracted", "cold", "damaged", "updated", "outdated", "incomplete"], 0)


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def texts(archive, columns=("url", "text")):
    return sorted(TextTable(archive.store).select(columns, "true"))


def many(archive, count, number=1):
    pages = (
        Page(f"http://a.test/{n}", b"<p>%d %d" % (n, number), day(number)) for n in range(count)
    )
    return add_segment(archive, pages)


def test_each_distinct_payload_is_extracted_once(archive):
    zipped = {"Content-Encoding": "gzip"}
    first, *_ = add_segment(
        archive,
        [
            Page("http://a.test/", ARTICLE, day(1)),
            Page("http://a.test/copy", ARTICLE, day(2)),
            Page("http://a.test/logo", b"PNG", day(1), mime="image/png"),
            Page("http://a.test/moved", b"", day(1), status=301),
        ],
    )
    assert run_json("extract") == NOTHING | {"extracted": 1}
    assert texts(archive, ("url", "digest", "title", "description", "language", "text")) == [
        (first.url, first.digest, "Brücke", "Über die Brücke", "de", STORY.strip())
    ]
    add_segment(
        archive,
        [
            Page("http://a.test/", ARTICLE, day(3), original=first),
            Page("http://a.test/z", gzip.compress(b"<p>Zipped"), day(3), headers=zipped),
        ],
    )
    assert "1 new page." in run("extract").stdout
    assert texts(archive)[1:] == [("http://a.test/z", "Zipped")]


def test_upkeep_is_silent_when_nothing_is_new(archive):
    assert upkeep(archive, Settings()) is None
    many(archive, 2)
    assert upkeep(archive, Settings(extract_text=False)) is None
    assert upkeep(archive, Settings()) == "Extracted the text of 2 new pages."
    with archive.store.lock("extract"):  # it does not even ask for the lock
        assert upkeep(archive, Settings()) is None
        assert "lock" in run("extract", code=1).stderr


def test_a_lost_object_is_named_and_another_copy_is_used(archive):
    lost = many(archive, 3)[0].object
    add_segment(archive, [Page("http://a.test/again", b"<p>0 1", day(2))])
    Path("archive", lost).unlink()
    done = run("extract", "--json", code=1)
    assert json.loads(done.stdout) == NOTHING | {"extracted": 1, "damaged": 2, "incomplete": 3}
    assert lost in done.stderr and texts(archive) == [("http://a.test/again", "0 1")]


def test_small_files_are_merged(archive):
    for number in range(17):
        add_segment(archive, [Page(f"http://a.test/{number}", b"<p>%d" % number)])
        extract(archive, Settings())
    assert len(TextTable(archive.store).delta().file_uris()) < 5
    assert sorted(int(text) for _, text in texts(archive)) == [*range(17)]


def test_processes_and_dask_give_the_same_rows(archive):
    from distributed import LocalCluster

    many(archive, 250, 1)
    assert run_json("extract", "--processes", 2)["extracted"] == 250
    many(archive, 250, 2)
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as cluster:
        assert run_json("extract", "--dask", cluster.scheduler_address)["extracted"] == 250
    assert texts(archive) == sorted(
        (f"http://a.test/{n}", f"{n} {number}") for n in range(250) for number in (1, 2)
    )


@pytest.mark.parametrize(
    ("html", "text", "problem"),
    [
        ('<html lang="fr-CA"><nav><a href="/">Ok</a></nav>', "Ok", None),
        ("<title/><script/><p>1", "1", None),
        ("<div>" * 50_000 + "1", "1", "nesting"),
        ("".join(f"<p><b id={n}>" for n in range(20_000)) + "1", "1", None),
        ("", "", None),
    ],
    ids=["only navigation", "xhtml", "deep", "misnested", "empty"],
)
def test_odd_pages(html, text, problem):
    assert page_text(html) == (text, problem, None)


def test_text_exports_have_a_row_for_each_matching_capture(archive):
    [first] = add_segment(archive, [Page("http://a.test/", ARTICLE, day(1))])
    run("extract")
    add_segment(
        archive,
        [
            Page("http://a.test/", ARTICLE, day(2), original=first),
            Page("http://a.test/new", "<p>Not\u2028yet".encode(), day(2)),
            Page("http://a.test/logo", b"PNG", day(2), mime="image/png"),
        ],
    )
    Path("archive", first.object).unlink()  # its text is in the table, so nothing reads it
    for name in ("out.jsonl", "out.parquet"):
        run("export", "--from", "2026-01-02", "-o", name)
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert sorted((row["url"], row["time"][:10], row["text"]) for row in rows) == [
        ("http://a.test/", "2026-01-02", STORY.strip()),
        ("http://a.test/new", "2026-01-02", "Not\u2028yet"),
    ]
    table = pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert table == [row | {"time": day(2)} for row in rows]
