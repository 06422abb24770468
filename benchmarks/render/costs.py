"""The CPU and the memory that `--render always` takes."""

import sys
from pathlib import Path
from statistics import median

from archiver import open_archive
from benchmarks import harness
from benchmarks.render.watching import Watched, watch

_ROOT = Path(__file__).parents[2]
_PARTS = 5


def _crawl(seeds: list[str], pages: int, *, memory: bool) -> tuple[Watched, list[str]]:
    """Also gives the URLs of the rendered pages, in the order of their fetches."""
    with harness.scratch() as folder:
        command = harness.fast_crawl(seeds, "--render", "always", "--max-pages", pages)
        run = watch(command, folder, memory=memory)
        captures = sorted(open_archive(folder / "archive").captures(), key=lambda c: c.time)
    return run, [capture.url for capture in captures if capture.rendered]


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
    # By time and not by page, since pages are fetched long before their turn in the browser.
    print(f"| {len(rendered):,} pages, by fifth | Worker (MB) | Browser (MB) | Peak (MB) |")
    print("|---" * 4 + "|")
    count = len(run.memory)
    for part in range(_PARTS):
        if sizes := run.memory[part * count // _PARTS : (part + 1) * count // _PARTS]:
            worker, browser = (median(column) / 1e6 for column in zip(*sizes, strict=True))
            peak = max(map(sum, sizes)) / 1e6
            print(f"| {part + 1} | {worker:.0f} | {browser:.0f} | {peak:.0f} |")
