"""The format's number rises only when it must, and then for good."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.errors import UsageError
from tests.support.archives import Page, add_segment

MARKER = Path("archive/archive.json")


def marker():
    return json.loads(MARKER.read_text())


def test_plain_captures_leave_the_format_at_1(archive):
    add_segment(archive, [Page("http://a.test/", b"plain")])
    assert marker()["format"] == 1


def test_many_workers_raise_the_format_and_change_nothing_else(archive):
    before, workers = marker(), [Archive.open("archive") for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        [*pool.map(Archive.raise_format, workers)]
    assert marker() == before | {"format": 2}
    assert Archive.open("archive", create=True).id == archive.id
    assert marker()["format"] == 2


def test_a_format_that_a_later_release_has_raised_is_not_lowered(archive):
    MARKER.write_text(json.dumps(marker() | {"format": 3}))
    with pytest.raises(UsageError, match="upgrade"):
        archive.raise_format()
    assert marker()["format"] == 3
