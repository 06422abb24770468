"""Measures how the catalog's costs grow. `writers`, `recrawl` and `cluster` need SeaweedFS.

commits  the CPU of a commit, early and late in a day
writers  many processes that commit to one table, in a folder and on S3
swap     the catalog's part of `rearrange`, on a small day and a large one
lookup   the bytes that a lookup reads, with no local index
recrawl  a conditional recrawl, into a folder and into S3
cluster  `rearrange` on Dask against S3, and `verify` after it
"""

import argparse

from archiver.config.settings import Settings
from benchmarks.catalog import commits, lookup, on_s3, swap


def main() -> None:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    add = parser.add_argument
    parts = {
        "commits": lambda: commits.growth(options.commits),
        "writers": lambda: commits.contention(options.writers),
        "swap": lambda: swap.run(options.day_rows, int(options.batch)),
        "lookup": lambda: lookup.run(options.captures, options.days),
        "recrawl": on_s3.recrawl,
        "cluster": on_s3.cluster,
    }
    add("--only", nargs="+", choices=parts, default=[*parts])
    add("--commits", type=int, default=5000)
    add("--writers", type=int, nargs="+", default=[8, 32])
    add("--day-rows", type=int, nargs="+", default=[2_000_000, 20_000_000], help="for swap")
    add("--batch", type=float, default=Settings().rearrange_batch, help="for swap, in bytes")
    add("--captures", type=int, default=10_000_000, help="for lookup")
    add("--days", type=int, default=100, help="for lookup")
    options = parser.parse_args()
    for name in options.only:
        parts[name]()


if __name__ == "__main__":
    main()
