"""A short run of `benchmarks.faults`, and proof that each of its checks can fail."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from archiver import open_archive
from archiver.archive.core import Archive
from benchmarks.faults import checks
from benchmarks.faults.injectors import KINDS
from tests.support.archives import Page, add_segment
from tests.support.cli import ROOT
from tests.support.in_process import call

A, B = "http://a.test/a", "http://a.test/b"
SERVED = {"c1": {A: b"<p>one", B: b"<p>two"}, "c2": {A: b"<p>one"}}


@pytest.mark.timeout(600)
def test_a_short_soak_injects_every_kind_of_fault_and_finds_no_problem(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "benchmarks.faults", "--short", "--faults", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for kind in KINDS:
        assert f"| {kind.name} |" in done.stdout
        assert f"| {kind.name} | 0 |" not in done.stdout
    assert "revisits after a 304" in done.stdout
    assert "restores" in done.stdout


@pytest.fixture
def rows(archive):
    """The captures of A and B, and a revisit of A."""
    first = add_segment(archive, [Page(*page) for page in SERVED["c1"].items()], crawl="c1")
    return first + add_segment(archive, [Page(A, b"<p>one", original=first[0])], crawl="c2")


def only(breaches):
    [breach] = breaches
    return breach


def test_a_url_that_is_missing_cut_or_an_error_page_is_lost(rows):
    a, b, revisit = rows
    assert not [*checks.lost_urls(rows, SERVED)]
    assert only(checks.lost_urls([a, b], SERVED)) == f"Lost URL: {A} of c2"
    for spoilt in (replace(b, status=503), replace(b, truncated="disconnect")):
        assert B in only(checks.lost_urls([a, spoilt, revisit], SERVED))


def test_a_row_that_goes_is_found(rows):
    assert not [*checks.lost_rows(rows, rows[:1])]
    assert A in only(checks.lost_rows(rows[1:], rows))


def test_a_doubled_row_is_found(rows):
    assert not [*checks.doubled_rows(rows)]
    Archive.open("archive").catalog.append(rows[:1])
    assert rows[0].record_id in only(checks.doubled_rows([*open_archive().captures()]))
    assert A in only(checks.doubled_rows([replace(row, collection="imported") for row in rows]))


def test_a_dangling_revisit_is_found(rows):
    a, b, revisit = rows
    assert not [*checks.dangling_revisits(rows)]
    for other in (b, replace(a, digest=b.digest), replace(a, truncated="time")):
        assert A in only(checks.dangling_revisits([other, revisit]))


def test_a_page_with_no_text_is_found(rows, archive):
    call("extract")
    assert not [*checks.wrong_texts(open_archive(), rows)]
    later = add_segment(archive, [Page("http://a.test/c", b"<p>three")])
    assert "/c has 0 rows" in only(checks.wrong_texts(open_archive(), rows + later))


def test_a_payload_that_differs_or_is_missing_is_found(rows):
    export = Path("all.warc.gz")
    call("export", "-o", export)
    assert not [*checks.wrong_payloads(export, rows, SERVED)]
    changed = SERVED | {"c2": {A: b"<p>new"}}
    assert f"{A} of c2" in only(checks.wrong_payloads(export, rows, changed))
    call("export", A, "-o", export)
    assert B in only(checks.wrong_payloads(export, rows, SERVED))


def test_an_unapproved_restore_is_found():
    assert not [*checks.unapproved_restores(["pack"], allowed=["pack"], charged=["pack"])]
    assert "budget" in only(checks.unapproved_restores(["pack"], allowed=[], charged=["pack"]))
    assert "ledger" in only(checks.unapproved_restores(["pack"], allowed=["pack"], charged=[]))
