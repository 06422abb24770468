"""Measures what daily crawls of pages that change a little take on disk, and prices five years.

Debian's Sphinx manual is crawled on 30 days, with a new dated line on each page. Each day's
segments are then committed to fresh archives, and the real `rearrange` runs after each day, with
no grace period. Sizes are the bytes of files.
"""

import argparse
import hashlib
import math
import os
import shutil
import sys
import time
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.layout import DATA_PREFIXES
from archiver.archive.records import Records
from archiver.catalog.captures import Query
from archiver.catalog.sidecar import Sidecar, read_sidecar
from archiver.config.settings import Settings
from archiver.display import human_size
from archiver.store.prices import dollars
from archiver.times import now
from archiver.upkeep.dense_saving import estimate_dense_saving
from archiver.upkeep.rearrange.job import rearrange
from archiver.warc.dense import serialized
from benchmarks import harness
from benchmarks.fidelity import NO_VALIDATORS
from benchmarks.layouts import COLD, DEFAULTS, MONTHS, PRICES, hot_cost
from benchmarks.other_day import move_calendar
from tests.support.ports import free_port

MANUAL = Path("/usr/share/doc/sphinx-doc/html")
DAYS = 30
A_DAY = 1e9  # of gzip WARC, for the price
# The name of each way, whether it is dense, and whether each run packs everything.
WAYS = (("gzip", False, True), ("dense, frozen daily", True, True), ("dense", True, False))


@dataclass(frozen=True)
class Day:
    """An archive after one more crawl and its `rearrange`."""

    objects: int
    sidecars: int
    catalog: int  # its data files
    commits: int  # its Delta log, which forgets a commit after 30 days
    fetched: int  # this day's segments
    decoded: int
    cpu: float

    @property
    def indexed(self) -> int:
        return self.objects + self.sidecars + self.catalog


def crawl_daily(folder: Path, days: int, *, changing: bool, more: str = "") -> Archive:
    """Crawls the manual into a new archive on each of so many days, unless that has been done."""
    port, unfinished = free_port(), folder.with_suffix(".part")
    if folder.exists():
        return Archive.open(str(folder))
    shutil.rmtree(unfinished, ignore_errors=True)
    with harness.scratch() as site:
        shutil.copytree(MANUAL, site, ignore_dangling_symlinks=True, dirs_exist_ok=True)
        servers = f"""server {{ listen 127.0.0.1:{port}; return 404; }}
            server {{ listen 127.0.0.2:{port}; root {site}; {more} }}"""
        _, *crawl = harness.fast_crawl([f"http://127.0.0.2:{port}/index.html"])
        with harness.nginx(servers, port):
            for day in range(-DAYS, days - DAYS):
                when = now() + timedelta(days=day)
                line = f"<p>Last updated on {when:%A, %d %B %Y at %H:%M:%S}.</p></body>".encode()
                for page in MANUAL.rglob("*.html") if changing else ():
                    copy = site / page.relative_to(MANUAL)
                    copy.write_bytes(page.read_bytes().replace(b"</body>", line))
                    os.utime(copy, (when.timestamp(), when.timestamp()))
                program = [sys.executable, "-m", "benchmarks.other_day", day]
                harness.measure([*program, *crawl, "--archive", unfinished], Path.cwd())
    return Archive.open(str(unfinished.rename(folder)))


def size_of(archive: Archive, *prefixes: str) -> int:
    return sum(info.size for prefix in prefixes for info in archive.store.list(prefix))


def segments_by_day(source: Archive) -> list[list[Sidecar]]:
    sidecars = (read_sidecar(source.store, info.key) for info in source.store.list("raw/"))
    return [[*same] for _, same in groupby(sidecars, lambda sidecar: sidecar.rows[0].day)]


def contents(archive: Archive) -> dict[str, bytes]:
    """A digest of each exchange as it reads back."""
    records = Records(archive)
    return {
        row.record_id: hashlib.sha256(b"".join(serialized(records.exchange(row)))).digest()
        for row in archive.catalog.rows('true ORDER BY "object", "offset"')
    }


def operate(source: Archive, dense: bool, flush: bool, level: int) -> list[Day]:
    """Lives through the source's days in a new archive, and checks that it holds the same."""
    days = []
    with harness.scratch() as folder:
        archive = Archive.open(str(folder), create=True)
        settings = Settings(archive=str(folder), dense=dense, dense_level=level, grace=0)
        for day, segments in enumerate(segments_by_day(source), -DAYS):
            move_calendar(day)
            for each in segments:
                path, name = Path(source.store.location, each.object), each.rows[0].segment
                archive.commit_segment(name or "", each.object, path, each.sha256, each.rows)
            started = time.process_time()
            if problems := rearrange(archive, settings, flush=flush).problems:
                sys.exit(problems[0])
            cpu, commits = time.process_time() - started, size_of(archive, "catalog/_delta_log/")
            sizes = size_of(archive, *DATA_PREFIXES), size_of(archive, "index/")
            catalog, fetched = size_of(archive, "catalog/") - commits, sum(s.size for s in segments)
            decoded = sum(row.inner_length or 0 for row in archive.catalog.rows())
            days.append(Day(*sizes, catalog, commits, fetched, decoded, cpu))
        move_calendar(0)
        if contents(archive) != contents(source):
            sys.exit("The records are not the ones that were crawled")
    return days


def five_years(days: list[Day], flush: bool) -> tuple[float, float, float]:
    """Dollars for objects and for what describes them, if these days repeat, and the bytes cold."""
    scale, last = A_DAY * len(days) / sum(day.fetched for day in days), days[-1]
    grace, kept = DEFAULTS.grace / 86400, MONTHS / 2  # the months for which the mean byte is kept

    def count(weight: float) -> int:
        return math.ceil(weight * scale / DEFAULTS.pack_size)

    def hot(size: int, objects: int, lifetime: float) -> float:
        return objects * hot_cost(round(size * scale / objects), lifetime)

    cost = sum(hot(day.fetched, count(day.fetched), 1 + grace) for day in days)
    if flush:
        packs = sum(count(day.fetched) for day in days)
    else:
        packs = count(last.decoded)
        cost += sum(hot(day.objects, count(day.decoded), 1 + grace) for day in days[:-1])
    cost += hot(last.objects, packs, DEFAULTS.cold_days) + packs * PRICES.of(COLD).put_1000 / 1000
    cost += PRICES.monthly(COLD, last.objects * scale, packs) * kept
    index = PRICES.monthly("STANDARD", (last.sidecars + last.catalog) * scale, 0) * kept
    periods = MONTHS * 30 / len(days)
    return cost * periods, index * periods, last.objects * scale * periods


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def changing_pages(source: Archive, level: int) -> None:
    lives = {name: operate(source, dense, flush, level) for name, dense, flush in WAYS}
    print("| Versions | Way | Objects | Sidecars | Catalog | Its log | Times smaller | With both |")
    for count in (10, DAYS):
        base = lives["gzip"][count - 1]
        for name, days in lives.items():
            day = days[count - 1]
            sizes = map(human_size, (day.objects, day.sidecars, day.catalog, day.commits))
            ratios = base.objects / day.objects, base.indexed / day.indexed
            row(count, name, *sizes, *(f"{ratio:.2f}" for ratio in ratios))
    print(f"\nThe first crawl, with no revisits, is {human_size(lives['gzip'][0].objects)}.")
    print(f"The crawl log takes {human_size(size_of(source, 'log/') // DAYS)} a crawl.")
    if saving := estimate_dense_saving(source, DEFAULTS, Query(), []):
        print(f"`report` expects dense packs to take {human_size(saving.bytes_dense)}.")
    print("\n| Five years | Cold at the end | Objects | Sidecars and catalog | Total | CPU (s) |")
    for name, _, flush in WAYS:
        *costs, cold = five_years(lives[name], flush)
        cpu = f"{sum(day.cpu for day in lives[name]):.1f}"
        row(name, human_size(round(cold)), *map(dollars, (*costs, sum(costs))), cpu)


def unchanged_pages(folder: Path, level: int) -> None:
    print("\n| Validators | Way | Objects | Sidecars | Catalog | Of the first crawl | With both |")
    for validators, more in (("yes", ""), ("no", NO_VALIDATORS)):
        source = crawl_daily(folder / f"validators-{validators}", 2, changing=False, more=more)
        lives = {name: operate(source, dense, flush, level) for name, dense, flush in WAYS[::2]}
        base = lives["gzip"][0]
        for name, (one, two) in lives.items():
            added = [getattr(two, n) - getattr(one, n) for n in ("objects", "sidecars", "catalog")]
            shares = added[0] / base.objects, sum(added) / base.indexed
            row(validators, name, *map(human_size, added), *(f"{share:.1%}" for share in shares))
        print(f"The first crawl takes {human_size(lives['dense'][0].objects)} when dense.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="keeps the crawls here, for the next run")
    parser.add_argument("--only", choices=["changing", "unchanged"])
    parser.add_argument("--level", type=int, default=DEFAULTS.dense_level, help="`dense_level`")
    options = parser.parse_args()
    if not MANUAL.is_dir():
        sys.exit("This benchmark needs Debian's sphinx-doc: run `make benchmark-setup`")
    with harness.scratch() as scratch:
        folder = (options.keep or scratch).absolute()
        if options.only != "unchanged":
            changing_pages(crawl_daily(folder / "changing", DAYS, changing=True), options.level)
        if options.only != "changing":
            unchanged_pages(folder, options.level)


if __name__ == "__main__":
    main()
