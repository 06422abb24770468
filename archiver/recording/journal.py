"""The journal beside an open segment: what becomes true once the segment is committed.

Each line says how long the segment was when it was written, and counts only if that much of the
segment survived. So a URL is never taken for done without its record.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from archiver.catalog.crawl_log import LogEntry
from archiver.files import naming
from archiver.times import from_micros

SUFFIX = ".journal"


class Skip(NamedTuple):
    """An entry for the crawl log."""

    url: str
    domain: str
    time: int  # in microseconds
    outcome: str
    reason: str
    detail: str | None
    referrer: str | None
    kind: str | None = None


class Settlement(NamedTuple):
    """Leases whose outlinks are in the frontier, as of a session's call."""

    worker: str
    calls: int
    tickets: list[int]


Title = tuple[int, str | None, str | None]  # a record's offset, its title and description


class Journal:
    def __init__(self, path: Path, collection: str, crawl: str) -> None:
        self.path = path
        self._file = path.open("xb", buffering=0)
        self._write([collection, crawl])

    def add(
        self, size: int, settled: Settlement | None, skips: list[Skip], titles: list[Title]
    ) -> None:
        """Appends a line that counts once `size` bytes of the segment are committed."""
        self._write([size, settled, skips, titles])

    def _write(self, line: object) -> None:
        data = memoryview(json.dumps(line, separators=(",", ":")).encode() + b"\n")
        while data:
            with naming(self._file.name):
                data = data[self._file.write(data) :]

    def close(self) -> None:
        """It is not synced, since a lost line only has its URLs fetched again."""
        self._file.close()


@dataclass
class Journalled:
    size: int = 0  # of the segment, at the last line that counts
    settled: list[Settlement] = field(default_factory=list)
    log: list[LogEntry] = field(default_factory=list)
    titles: list[Title] = field(default_factory=list)


def read_journal(path: Path, size: float) -> Journalled:
    """The lines that count for a segment of `size` bytes. A torn line ends the journal."""
    found = Journalled()
    if not path.exists():
        return found
    with path.open("rb") as file:
        try:
            origin = (*json.loads(file.readline()), path.name.removesuffix(SUFFIX))
            for line in file:
                needed, settled, skips, titles = json.loads(line)
                if needed > size:
                    break
                found.size = needed
                found.settled += [Settlement(*settled)] if settled else []
                found.titles += titles
                for url, domain, time, *why in skips:
                    facts = (*why[:4], *origin, *why[4:])  # release 0.1.0 wrote no kind
                    found.log.append(LogEntry(url, domain, from_micros(time), *facts))
        except ValueError:
            pass
    return found
