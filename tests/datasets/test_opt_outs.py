"""Opt-outs in exports: counted, in a column, or left out."""

import pytest

from archiver.archive.core import Archive
from archiver.transfer.dataset import opt_outs
from tests.support.archives import Page, add_segment
from tests.support.exports import exported, listed
from tests.support.in_process import call, call_json

SKIP = "--skip-opt-outs"


def fill(archive):
    """The first two share a payload, and only the first has opted out."""
    (first,) = add_segment(
        archive, [Page("http://a.test/header", b"<p>Same", headers={"X-Robots-Tag": "noai"})]
    )
    add_segment(
        archive,
        [
            Page("http://a.test/free", b"<p>Same", original=first),
            Page("http://a.test/meta", b'<meta name="robots" content="noindex"><p>Other'),
        ],
    )


def paths(rows):
    return [row["url"].removeprefix("http://a.test") for row in rows]


@pytest.mark.parametrize("extracted", [False, True])
def test_they_are_counted_or_left_out(archive, monkeypatch, extracted):
    monkeypatch.setattr(opt_outs, "_BATCH", 2)
    fill(archive)
    if extracted:
        call("extract")
    rows, result = exported()
    assert [row["opt_outs"] for row in rows] == ["", "noai", "noindex"]
    assert (result["opted_out"], result["opt_outs_unknown"]) == (2, 0)
    assert "2 captures that opted out" in call("export", "-o", "out.parquet").stdout
    # The copy that may be used is kept, though the other came first.
    rows, result = exported(SKIP, "--unique", "exact")
    assert paths(rows) == paths(listed(SKIP)) == ["/free"]
    assert (result["opted_out"], result["left_out"]["skip_opt_outs"]) == (0, 2)


def test_what_cannot_be_checked_is_left_out_and_counted(s3):
    archive = Archive.open(s3.location, create=True)
    add_segment(archive, [Page("http://a.test/cold", b"<p>Cold")])
    s3.freeze("web/raw/")
    assert "1 capture with unknown opt-outs" in call("ls", SKIP).stderr
    fill(archive)
    assert call_json("export", "-o", "out.cdxj")["opt_outs_unknown"] == 4
    plan = call_json("export", SKIP, "-o", "out.cdxj", "--dry-run")
    assert plan["unjudged"] == 4 and plan["cost_usd"] > 0
    call("export", SKIP, "-o", "out.cdxj", "--max-cost", "0.000000001", code=3)
    rows, result = exported(SKIP)
    assert (paths(rows), result["opt_outs_unknown"]) == (["/free"], 1) and not s3.restores()
