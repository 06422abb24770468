"""Measures what `--render` captures, and what it costs. It exits with 1 if a URL is missed.

coverage  `auto` against what a plain browser loads, on eight sites that scripts build
manuals   `auto` against `always` on five manuals: misses, the share rendered, and speed
cpu       `always` against the same browser with no recording
memory    the worker and its browser over many pages
"""

import argparse
import sys
from pathlib import Path

from benchmarks import harness
from benchmarks.render import costs, coverage, manuals
from benchmarks.sites.build import DEFAULT_FOLDER, EIGHT

PARTS = ("coverage", "manuals", "cpu", "memory")


def main() -> None:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--sites", nargs="+", choices=EIGHT, default=EIGHT, help="for coverage")
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="for the built sites")
    add("--manuals", nargs="+", choices=harness.FIVE, default=harness.FIVE, help="for the rest")
    add("--depth", type=int, help="links from a manual's first page; by default, all of it")
    add("--cpu-pages", type=int, default=500)
    add("--memory-pages", type=int, default=2000)
    options = parser.parse_args()
    missed = 0
    if "coverage" in options.only:
        missed += coverage.run(options.sites, options.folder)
    if "manuals" in options.only:
        missed += manuals.run(options.manuals, options.depth)
    if "cpu" in options.only:
        costs.run_cpu(options.manuals, options.cpu_pages)
    if "memory" in options.only:
        costs.run_memory(options.manuals, options.memory_pages)
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
