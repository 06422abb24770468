"""The CPU and the memory that `--render always` takes."""

import sys
from datetime import datetime
from pathlib import Path
from statistics import median

from archiver import open_archive
from benchmarks import harness
from benchmarks.render.watching import Watched, watch

_ROOT = Path(__file__).parents[2]
_PARTS = 5


def _crawl(seeds: list[str], pages: int, *, memory: bool) -> tuple[Watched, dict[str, datetime]]:
    """Also gives when each rendered page was fetched, in that order."""
    with harness.scratch() as folder:
        command = harness.fast_crawl(seeds, "--render", "always", "--max-pages", pages)
        run = watch(command, folder, memory=memory)
        captures = sorted(open_archive(folder / "archive").captures(), key=lambda c: c.time)
    return run, {capture.url: capture.time for capture in captures if capture.rendered}


def run_cpu(names: list[str], pages: int) -> None:
    with harness.documentation(names) as (_, seeds), harness.scratch() as folder:
        ours, rendered = _crawl(seeds, pages, memory=False)
        (folder / "urls").write_text("\n".join(rendered))
        bare = watch([sys.executable, "-m", "benchmarks.render.bare", folder / "urls"], _ROOT)
    print(f"| {len(rendered):,} pages | Browser (s) | Worker (s) | A page (ms) | Against bare |")
    print("|---" * 5 + "|")
    # What drives the bare browser is not counted.
    for name, browser, worker in (
        ("The bare browser", bare.browser_cpu, 0),
        ("`always`", ours.browser_cpu, ours.own_cpu),
    ):
        total = browser + worker
        print(
            f"| {name} | {browser:.1f} | {worker:.1f} | {1000 * total / len(rendered):.0f} "
            f"| {total / bare.browser_cpu:.2f} |"
        )
    print(flush=True)


def run_memory(names: list[str], pages: int) -> None:
    with harness.documentation(names) as (_, seeds):
        run, rendered = _crawl(seeds, pages, memory=True)
    times = [*rendered.values()]
    print("| Pages | Median (MB) | Peak (MB) |\n|---|---|---|")
    for part in range(_PARTS):
        first, end = part * len(times) // _PARTS, (part + 1) * len(times) // _PARTS
        until = times[end] if end < len(times) else run.memory[-1][0]
        if sizes := [size / 1e6 for at, size in run.memory if times[first] <= at <= until]:
            print(f"| {first + 1:,} to {end:,} | {median(sizes):.0f} | {max(sizes):.0f} |")
    print(f"\nThe peak of the whole run was {max(size for _, size in run.memory) / 1e6:.0f} MB.")
