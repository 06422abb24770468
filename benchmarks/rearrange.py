"""Times `archiver rearrange --all` on one core, and reads its peak memory.

The time is the whole command's: start-up, checksums, shuffle, fsync, sidecars, catalog, and the
check and deletion of the sources. It needs three times the input in free disk space.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.synthetic_archive import Web


def build(location: Path, size: float, options: argparse.Namespace) -> None:
    from archiver.archive.core import Archive

    archive, web = Archive.open(str(location), create=True), Web(options.domains, options.body)
    for day in range(options.days):
        web.crawl_day(archive, day, size / options.days, 300e6)


def measure(location: Path, more: list[str]) -> tuple[dict[str, int], float, float, float]:
    """The command's own figures, its seconds on the clock and of CPU, and its peak in bytes."""
    core = {max(os.sched_getaffinity(0))}
    words = ["rearrange", "--all", "--json", "--archive", str(location), "-s", "grace=0", *more]
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "archiver", *words],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, core),
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status or process.stdout is None:
            raise SystemExit("rearrange failed")
        figures = json.load(process.stdout)
    return figures, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gb", type=float, nargs="+", default=[1, 10], help="sizes of input")
    parser.add_argument("--body", type=int, default=9000, help="mean bytes of a stored payload")
    parser.add_argument("--domains", type=int, default=1000)
    parser.add_argument("--days", type=int, default=3)
    parser.add_argument("--dense", action="store_true")
    parser.add_argument("--folder", help="where to build the archive (the temporary folder)")
    options = parser.parse_args()
    for gigabytes in options.gb:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            location = Path(folder, "archive")
            # A child starts with its parent's peak memory, so the building happens elsewhere.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(build, location, gigabytes * 1e9, options).result()
            figures, seconds, cpu, peak = measure(location, ["--dense"] * options.dense)
        moved = figures["bytes_read"] / 1e6
        print(
            f"{moved:,.0f} MB, {figures['records']:,} captures, {figures['packs']:,} packs: "
            f"{moved / seconds:.0f} MB/s ({seconds:.1f} s, {cpu:.1f} s of CPU), "
            f"peak {peak / 1e6:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
