"""What a commit costs as a day fills, and when many processes commit at once."""

import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from archiver.archive.core import Archive
from archiver.catalog.crawl_log import LogEntry
from archiver.catalog.log_writer import LogWriter
from archiver.recording.committer import commit
from archiver.recording.journal import Journalled
from archiver.recording.writer import Sealed
from archiver.warc.compose import payload_digest
from archiver.warc.ids import new_object_id
from archiver.warc.segment import Segment
from benchmarks.harness import scratch
from benchmarks.seaweed import seaweed
from benchmarks.synthetic_archive import Web

_ROWS = 20  # few, so that the rows' own cost hides nothing
_EACH = 10


def _commit_some(archive: Archive, count: int) -> list[tuple[float, float]]:
    """Commits as a worker does: a segment, its rows and a log entry. Gives CPU and wall seconds."""
    exchanges, taken = Web(100, 500).exchanges(0), []
    for _ in range(count):
        with tempfile.TemporaryDirectory() as folder:
            segment = Segment(Path(folder), new_object_id(), {}, 1)
            for exchange in (next(exchanges) for _ in range(_ROWS)):
                row = segment.write(exchange, payload_digest(exchange.body), {}, None)
            sealed = Sealed(segment.id, segment.path, segment.size, segment.seal(), segment.rows)
            about = "skipped", "robots", None, None, "default", "c1", segment.id
            journalled = Journalled(log=[LogEntry(row.url, row.domain, row.time, *about)])
            cpu, wall = time.process_time(), time.perf_counter()
            commit(archive, sealed, journalled, is_first_try=True)
            taken.append((time.process_time() - cpu, time.perf_counter() - wall))
    return taken


def growth(commits: int) -> None:
    """The late window is long, so that it has its share of checkpoints."""
    with scratch() as folder:
        taken = _commit_some(Archive.open(str(folder / "archive"), create=True), commits + 300)
    print("| Commits in the day | Mean CPU of one (ms) |")
    for middle, reach in ((100, 50), (commits, 300)):
        window = [cpu for cpu, _ in taken[middle - reach : middle + reach]]
        print(f"| {middle:,} | {statistics.mean(window) * 1000:.1f} |", flush=True)


def _writer(location: str, barrier, results) -> None:
    archive = Archive.open(location)
    _commit_some(archive, 1)  # the first opens the tables
    barrier.wait()
    with patch.object(LogWriter, "_put", autospec=True, side_effect=LogWriter._put) as put:
        taken = _commit_some(archive, _EACH)
    results.put(([wall for _, wall in taken], put.call_count - 2 * _EACH))


def _race(name: str, location: str, writers: int) -> None:
    archive, context = Archive.open(location, create=True), multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(writers + 1), context.Queue()
    for _ in range(writers):
        context.Process(target=_writer, args=(location, barrier, results)).start()
    barrier.wait(600)
    started = time.perf_counter()
    walls, lost = zip(*(results.get(timeout=600) for _ in range(writers)), strict=True)
    rate = writers * _EACH / (time.perf_counter() - started)
    ((rows,),) = archive.catalog.select("count(*)", "true")
    if rows != writers * (_EACH + 1) * _ROWS:
        raise SystemExit(f"{writers} writers left {rows} rows")
    figures = f"{rate:.1f} | {sum(lost) / (2 * _EACH * writers):.2f} | {max(map(max, walls)):.1f}"
    print(f"| {name} | {writers} | {figures} |", flush=True)


def contention(counts: list[int]) -> None:
    """Each writer commits without a pause, where a crawl's does so every half minute at most."""
    print("| Store | Writers | Commits a second | Collisions an entry | Slowest commit (s) |")
    with scratch() as folder, seaweed() as bucket:
        for name, place in (("Folder", folder), ("SeaweedFS", bucket)):
            for writers in counts:
                _race(name, f"{place}/archive-{writers}", writers)
