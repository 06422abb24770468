"""What a capture stands for. "Not modified" stands for the page that it confirms.

The SQL view `versions`, in `catalog/views.py`, gives the same statuses.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from archiver.archive.reader import ArchiveReader
from archiver.archive.revisits import BATCH
from archiver.capture import Capture
from archiver.catalog.references import names_no_original
from archiver.catalog.scratch.database import SortedLines, scratch_database
from archiver.times import iso


class Version(NamedTuple):
    capture: Capture
    content: Capture  # the same, with what another tool's record leaves to its original filled in
    has_payload: bool = True  # false for a revisit whose original the archive lacks


def content_status(content: Capture) -> int | None:
    """The status of what a capture stands for: 200 for a page that a 304 confirms."""
    return 200 if content.status == 304 and not names_no_original(content) else content.status


def _says_too_little(row: Capture) -> bool:
    if row.type == "revisit" and not (row.status and row.mime and row.digest and row.size):
        return True
    return names_no_original(row)


def _version(row: Capture, original: Capture | None) -> Version:
    if original is None:
        return Version(row, row, has_payload=False)
    has_own_type = row.mime and row.status not in (None, 304)
    content = replace(
        row,
        type="revisit",
        status=row.status or original.status,
        mime=row.mime if has_own_type else original.mime,
        size=original.size,
        truncated=original.truncated,
        digest=original.digest,
        refers_to=original.record_id,
        refers_to_url=original.url,
        refers_to_time=original.time,
    )
    return Version(row, content)


def versions_of(reader: ArchiveReader, rows: Iterable[Capture]) -> Iterator[Version]:
    """The version of each row, in their order. It reads no object."""
    rest = iter(rows)
    while batch := [*islice(rest, BATCH)]:
        vague = [*filter(_says_too_little, batch)]
        found = iter(reader.originals(vague, known=batch) if vague else ())
        for row in batch:
            if _says_too_little(row):
                yield _version(row, next(found).original)
            else:
                yield Version(row, row)


def by_time(row: Capture) -> str:
    """A text that sorts as the captures' times do, with no ties."""
    return f"{iso(row.time)} {row.record_id}"


class SortedVersions:
    """Versions on disk, which can be walked more than once."""

    def __init__(self, lines: SortedLines) -> None:
        self._lines = lines

    def __iter__(self) -> Iterator[Version]:
        for line in self._lines:
            capture, content, has_payload = json.loads(line.rpartition(b"\0")[2])
            row = Capture.from_json(capture)
            yield Version(row, Capture.from_json(content) if content else row, has_payload)


@contextmanager
def sorted_versions(
    versions: Iterable[Version], key: Callable[[Capture], str]
) -> Iterator[SortedVersions]:
    """Sorts on disk, so that memory does not grow with their number."""

    def line(version: Version) -> bytes:
        capture, content, has_payload = version
        parts = capture.to_json(), None if content is capture else content.to_json(), has_payload
        return f"{key(capture)}\0{json.dumps(parts)}".encode()

    with scratch_database() as db:
        yield SortedVersions(SortedLines(db, map(line, versions)))
