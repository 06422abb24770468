"""WACZ and CDXJ exports, held against the tools of the people who made those formats."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

from tests.support.archives import Page, add_segment
from tests.support.cli import run
from tests.support.tools import run_tool

URLS = [
    "https://www.Example.org/Path/?b=2&a=1",
    "http://www2.example.org:8080/a//b/../c%2Fd%20e",
    "https://example.org/?PHPSESSID=0123456789abcdef0123456789abcdef&x",
    "https://xn--bcher-kva.example/%C3%BC?q=%E2%82%AC",
    "http://127.0.0.1:8000/index.html",
    "http://[::1]:8000/",
    *(f"https://example.org/{number}" for number in range(1100)),
]


@pytest.fixture
def rows(archive):
    rows = add_segment(archive, [Page(url, url.encode(), title=f"Page {url}") for url in URLS])
    later = rows[0].time.replace(day=20)
    repeats = [
        Page(URLS[0], URLS[0].encode(), later, original=rows[0]),
        Page(URLS[1], b"", later, status=304, original=rows[1]),
        Page("https://example.org/logo", b"PNG", later, mime="image/png"),
    ]
    return rows + add_segment(archive, repeats)


def parsed(text):
    lines = (line.split(" ", 2) for line in text.splitlines())
    return [(key, stamp, json.loads(rest)) for key, stamp, rest in lines]


def test_a_cdxj_export_equals_what_cdxj_indexer_writes(rows):
    run("export", "-o", "out.cdxj")
    files = sorted({f"archive/{row.object}" for row in rows})
    theirs = run_tool("wacz", "cdxj-indexer", "--sort", "--dir-root", "archive", *files)
    ours = Path("out.cdxj").read_text()
    assert len(ours.splitlines()) == len(rows)
    assert parsed(ours) == parsed(theirs)


def test_a_wacz_export_is_valid_and_its_index_is_right(rows):
    run("rearrange", "--all", "--dense")
    run("export", "-o", "out.wacz")
    assert "Validation succeeded" in run_tool("wacz", "wacz", "validate", "-f", "out.wacz")
    with zipfile.ZipFile("out.wacz") as package:
        package.extractall("parts")
        stored = {i.filename for i in package.infolist() if i.compress_type == zipfile.ZIP_STORED}
    assert stored == {"archive/data.warc.gz", "indexes/index.cdx.gz"}
    index = Path("parts/indexes/index.cdx.gz").read_bytes()
    theirs = run_tool("wacz", "cdxj-indexer", "--sort", "parts/archive/data.warc.gz")
    assert parsed(gzip.decompress(index).decode()) == parsed(theirs)
    assert len(theirs.splitlines()) == len(rows)

    _, *blocks = parsed(Path("parts/indexes/index.idx").read_text())
    assert len(blocks) == 2
    for key, stamp, place in blocks:
        block = gzip.decompress(index[place["offset"] :][: place["length"]])
        assert block.startswith(f"{key} {stamp} ".encode())
    _, *pages = map(json.loads, Path("parts/pages/pages.jsonl").read_text().splitlines())
    assert sorted(page["url"] for page in pages) == sorted(URLS + URLS[:2])


def test_a_wacz_with_no_pages_is_valid(archive):
    add_segment(archive, [Page("https://example.org/logo", b"PNG", mime="image/png")])
    run("export", "-o", "out.wacz")
    assert "Validation succeeded" in run_tool("wacz", "wacz", "validate", "-f", "out.wacz")
