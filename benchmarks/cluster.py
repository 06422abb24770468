"""Two workers crawl the synthetic web to its end on a Redis Cluster, and one is killed halfway."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil

from archiver.archive.core import Archive
from archiver.catalog.captures import Query
from benchmarks.harness import ARCHIVER, Nginx, measure, scratch
from benchmarks.synthetic import PAGES, domain, synthetic_web
from tests.support.redis_cluster import RedisCluster
from tests.support.redis_server import RedisServer

PATHS = ["robots.txt", *(f"{page}.html" for page in range(PAGES))]
LOG_LINE = len("1800000000.000\n")
PARTS = 10
STALL = 300  # seconds with no response after which the crawl is given up


@contextmanager
def redis_nodes(kind: str, *options: str) -> Iterator[list[Any]]:
    """The primaries."""
    if kind == "single":
        with RedisServer(*options) as server:
            yield [server]
    else:
        with RedisCluster(*options, replicas=kind == "replicated") as cluster:
            yield cluster.primaries


def resident(process: subprocess.Popen[bytes]) -> int:
    """Its memory in bytes, which is 0 once it has ended."""
    return int(psutil.Process(process.pid).memory_info().rss) if process.poll() is None else 0


def crawl(command: list[object], folder: Path, web: Nginx, urls: int) -> list[int]:
    """Gives the peak memory of a worker in each tenth of the crawl."""
    with ExitStack() as stack:

        def start(number: int) -> subprocess.Popen[bytes]:
            said = stack.enter_context((folder / "said").open("a"))
            words = [*map(str, command), "--work", f"work{number}"]
            process = subprocess.Popen(words, cwd=folder, stdout=said, stderr=said)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        workers, peaks, is_killed = [start(0), start(1)], [0] * PARTS, False
        answered, answered_at = 0, time.monotonic()
        while any(worker.poll() is None for worker in workers):
            time.sleep(0.25)
            if (count := web.log.stat().st_size // LOG_LINE) > answered:
                answered, answered_at = count, time.monotonic()
            elif time.monotonic() - answered_at > STALL:
                break
            part = min(answered * PARTS // urls, PARTS - 1)
            peaks[part] = max(peaks[part], *map(resident, workers))
            if answered > urls / 2 and not is_killed:
                workers[0].kill()
                workers[0].wait()
                workers[0], is_killed = start(0), True
        if not is_killed or [worker.poll() for worker in workers] != [0, 0]:
            sys.exit(f"The crawl did not run as planned:\n{(folder / 'said').read_text()}")
    return peaks


def count_missing(folder: Path, sites: list[str]) -> int:
    missing = {site + path for site in sites for path in PATHS}
    for row in Archive.open(str(folder / "archive")).catalog.find(Query()):
        if row.status == 200:
            missing.discard(row.url)
    return len(missing)


def print_nodes(nodes: list[Any], urls: int) -> None:
    print(
        "| Node | Memory at the end (MB) | At its peak (MB) | CPU for each URL of the crawl (µs) |"
    )
    for number, info in enumerate((node.client.info() for node in nodes), 1):
        memory = f"{info['used_memory'] / 1e6:.1f} | {info['used_memory_peak'] / 1e6:.1f}"
        cpu = (info["used_cpu_user"] + info["used_cpu_sys"]) * 1e6 / urls
        print(f"| {number} | {memory} | {cpu:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=1_000_000, help=f"{PAGES} on each domain")
    parser.add_argument("--redis", choices=["cluster", "replicated", "single"], default="cluster")
    options = parser.parse_args()
    with (
        synthetic_web() as (web, port, _),
        redis_nodes(options.redis, "--appendonly", "yes") as nodes,
        scratch() as folder,
    ):
        sites = [f"http://{domain(n)}:{port}/" for n in range(max(1, options.urls // PAGES))]
        urls, shared = len(sites) * len(PATHS), ["--redis", nodes[0].url]
        (folder / "seeds.txt").write_text("".join(f"{site}0.html\n" for site in sites))
        command = [ARCHIVER, "crawl", "--seeds", "seeds.txt", "--crawl-id", "whole", *shared]
        start, before = time.monotonic(), os.times()
        peaks = crawl([*command, "--delay", 0, "--resolve", "*=127.0.0.1"], folder, web, urls)
        seconds, after = time.monotonic() - start, os.times()
        cpu = after.children_user + after.children_system
        cpu -= before.children_user + before.children_system
        print(f"{urls:,} URLs on {len(sites):,} domains in {seconds:,.0f} s")
        print(f"The workers' CPU for each URL: {cpu * 1e6 / urls:,.0f} µs")
        print(f"Fetched twice: {len(web.take_times()) - urls:,}")
        print("A worker's peak memory in each tenth (MB):", *(f"{p / 1e6:.0f}" for p in peaks))
        print_nodes(nodes, urls)
        print(f"`verify` passed in {measure([ARCHIVER, 'verify', *shared], folder).seconds:,.0f} s")
        if missing := count_missing(folder, sites):
            sys.exit(f"{missing:,} URLs are not in the archive")
        print("Every URL is in the archive")


if __name__ == "__main__":
    main()
