import gzip
import random
from contextlib import closing

import psutil
import pytest

from archiver.search.pdf import PdfReader
from tests.support.archives import Page, add_segment
from tests.support.cli import run_json
from tests.support.pdf import lines, pdf

STORY = "Die Brücke über die Donau wird im Mai eröffnet, und die Stadt lädt alle dazu ein."
GOOD = pdf(lines("Zum Plan", STORY), lines(STORY, "ein Dampf-", "schiff"), title="Brücke 橋")


@pytest.fixture
def reader():
    with closing(PdfReader(seconds=1, memory=400 << 20)) as limited:
        yield limited


def test_a_damaged_or_encrypted_file_gets_a_problem_and_stops_nothing(archive):
    bodies = {
        "cut": GOOD[:200],
        "locked": pdf(lines("Secret"), encrypted=True),
        "page": b"<html>Not found",
        "scan": pdf(b""),
        "whole": GOOD,
    }
    pages = [Page(f"http://a.test/{n}", body, mime="application/pdf") for n, body in bodies.items()]
    linking = gzip.compress(pdf(lines("Zum Plan"), link="../plan?a=1#top"))
    zipped = {"Content-Encoding": "gzip"}
    pages.append(Page("http://a.test/z/z.PDF", linking, mime="binary/octet-stream", headers=zipped))
    add_segment(archive, pages)
    assert run_json("extract")["extracted"] == 6
    rows = sorted(archive.text.select(("url", "problem", "title", "language", "text"), "true"))
    assert [row[1] for row in rows] == ["damaged", "encrypted", "damaged", "no-text", None, None]
    assert rows[4][2:] == ("Brücke 橋", "de", f"Zum Plan\n{STORY}\n\n{STORY}\nein Dampfschiff")
    links = archive.links.select(("target", "anchor"), "true")
    assert [*links] == [("http://a.test/plan?a=1", "Zum Plan")]


def test_at_the_time_limit_the_pages_so_far_are_kept(reader):
    endless = pdf(lines("First"), b"/X Do " * 30_000, forms=[b"q Q " * 500_000])
    found = reader.read([endless])
    assert (found.pages, found.problem) == (["First"], "time-limit")
    assert reader.read([GOOD]).problem is None


def test_at_the_memory_limit_too():
    with closing(PdfReader(memory=200 << 20)) as reader:
        found = reader.read([pdf(lines("First"), lines(*["x" * 80]) * 1_000_000)])
        assert (found.pages, found.problem) == (["First"], "memory-limit")
        assert reader.read([GOOD]).problem is None


def test_no_damage_raises_or_reaches_the_next_file(reader):
    chance, whole = random.Random(1), reader.read([GOOD])
    problems = set()
    for _ in range(200):
        data = bytearray(GOOD)
        for _ in range(chance.randrange(1, 30)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        problems.add(reader.read([data]).problem)
        assert reader.read([GOOD]) == whole
    assert problems == {None, "damaged"}


def test_one_process_serves_many_files_and_is_replaced_if_it_dies(reader):
    before = set(psutil.Process().children())
    assert reader.read([GOOD]) == reader.read([GOOD])
    [process] = set(psutil.Process().children()) - before
    process.kill()
    process.wait()
    assert reader.read([GOOD]).title == "Brücke 橋"
    reader.close()
    assert set(psutil.Process().children()) <= before  # another test's may have ended
