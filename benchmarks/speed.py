"""Times crawlers in turn on five documentation sites, from the command to its exit."""

import argparse
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import harness
from benchmarks.harness import fast_crawl, measure, scratch, spread
from tests.support.redis_server import RedisServer

NAMES = ("wget", "archiver", "archiver-redis", "archiver-2-workers", "plain-scrapy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--copies", type=int, default=1, help="domains for each site")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--release", metavar="PROGRAM", help="another archiver command to compare")
    parser.add_argument("--one-core", action="store_true", help="pin the servers and the crawlers")
    options = parser.parse_args()
    if options.one_core:  # each process that this one starts inherits it
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    names = ["release", *options.only] if options.release else options.only
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    sites = harness.FIVE * options.copies
    with (
        harness.documentation(sites) as (server, seeds),
        RedisServer("--appendonly", "yes") as redis,
    ):
        commands = {
            "release": [options.release, *fast_crawl(seeds)[1:]],
            "wget": harness.wget(seeds),
            "archiver": fast_crawl(seeds),
            "archiver-redis": fast_crawl(seeds, "--redis", redis.url),
            "archiver-2-workers": fast_crawl(seeds, "--workers", 2),
            "plain-scrapy": [sys.executable, Path(__file__).with_name("plain_scrapy.py"), *seeds],
        }
        for name in [*names] * options.runs:
            redis.client.flushall()
            with scratch() as folder:
                run = measure(commands[name], folder, codes=(0, 8))
                responses = len(server.take_times())
                figures = {
                    "rate": responses / run.seconds,
                    "responses": responses,
                    "cpu": run.cpu,
                    "memory": run.memory / 1e6,
                    "size": harness.warc_bytes(folder) / 1e6,
                }
            for figure, value in figures.items():
                found[name][figure].append(value)
    first = median(found[names[0]]["rate"])
    print(f"| Crawler | Responses a second | Against {names[0]} | Responses ", end="")
    print("| CPU (s) | Memory (MB) | WARC (MB) |\n" + "|---" * 7 + "|")
    for name, runs in found.items():
        middle = {figure: median(values) for figure, values in runs.items()}
        print(
            f"| {name} | {spread(runs['rate'])} | {middle['rate'] / first:.2f} "
            f"| {middle['responses']:,.0f} | {middle['cpu']:.1f} | {max(runs['memory']):.0f} "
            f"| {middle['size']:.1f} |"
        )


if __name__ == "__main__":
    main()
