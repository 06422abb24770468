import gzip
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import pytest

import archiver

NEWS = "https://example.org/news"


@pytest.fixture
def reader(library):
    return archiver.open_archive(Path(library.archive.store.location))


def test_importing_the_package_loads_nothing_else():
    script = "import archiver, sys; print([m for m in sys.modules if m.startswith('archiver')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['archiver']\n"


def test_every_public_name_exists():
    assert all(getattr(archiver, name).__name__ == name for name in archiver.__all__)
    assert not hasattr(archiver, "nothing")


def test_captures_are_listed_by_filters(reader):
    assert [c.time.day for c in reader.captures(NEWS)] == [1, 10, 15, 20]
    assert [c.time.day for c in reader.captures(NEWS, start="20260110", end=date(2026, 1, 15))] == [
        10,
        15,
    ]
    assert [c.title for c in reader.captures(domain="blog.example.org")] == ["Bridge blog"]
    assert [c.mime for c in reader.captures(mime="video/*")] == ["video/mp4"]


def test_payloads_and_headers_are_read_through_revisits(reader, library):
    assert reader.read(reader.capture(NEWS)) == library.second
    unchanged = reader.capture(NEWS, datetime.fromisoformat("2026-01-15T10:00"))
    assert (unchanged.status, reader.read(unchanged)) == (304, library.first)
    assert dict(reader.headers(unchanged))["X-V"] == "3"
    zipped = reader.capture("example.org/zipped")
    assert gzip.decompress(reader.read(zipped, raw=True)) == reader.read(zipped) == library.first
    assert b"".join(reader.stream(reader.capture("example.org/film"))) == library.film


def test_hidden_captures_are_left_out(reader, library):
    assert [*reader.captures("https://example.org/private/*")] == []
    with pytest.raises(archiver.MissingError, match="hidden"):
        reader.capture(library.secret.url)
    with pytest.raises(archiver.MissingError, match="hidden"):
        reader.read(library.secret)


def test_sql(reader):
    table = reader.sql(
        "SELECT crawl, count(*) AS n FROM captures WHERE type = 'revisit' GROUP BY 1"
    )
    assert table.to_pylist() == [{"crawl": "c2", "n": 3}]
    for query in (
        "SELECT nothing FROM captures",
        "DELETE FROM captures",
        "SELECT 1; COPY captures TO 'out.csv'",
        "WITH c AS (SELECT * FROM captures) INSERT INTO captures SELECT * FROM c",
    ):
        with pytest.raises(archiver.UsageError):
            reader.sql(query)


def test_bad_input_raises_a_named_error(reader):
    with pytest.raises(archiver.UsageError, match="no archive"):
        archiver.open_archive("nowhere")
    with pytest.raises(archiver.UsageError, match="not a time"):
        reader.captures(start="soon")
    with pytest.raises(archiver.MissingError):
        reader.capture("https://example.org/never")
