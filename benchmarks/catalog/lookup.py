"""The share of the catalog that finding one URL or domain reads, with no local index."""

import statistics
import time
from pathlib import Path

import numpy as np

from archiver.archive.core import Archive
from archiver.catalog.compact import compact, vacuum
from archiver.catalog.query import Query
from benchmarks.catalog.rows import SEGMENT_ROWS, Pages
from benchmarks.harness import scratch


def _bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def _report(location: str, queries: dict[str, list[Query]]) -> None:
    size = sum(info.size for info in Archive.open(location).store.list("catalog/"))
    print(f"| Of {size / 1e6:,.0f} MB | Captures found | Most read, the log included | Seconds |")
    for name, some in queries.items():
        found, read, seconds = [], [], []
        for query in some:
            before, started = _bytes_read(), time.perf_counter()
            found.append(sum(1 for _ in Archive.open(location).catalog.find(query)))
            seconds.append(time.perf_counter() - started)
            read.append(_bytes_read() - before)
        figures = f"{statistics.median(found):,.0f} | {max(read) / size:.2%}"
        print(f"| {name} | {figures} | {statistics.median(seconds):.2f} |", flush=True)


def run(captures: int, days: int) -> None:
    """Half of a day's pages are fetched every day, and the others once."""
    web, count = Pages(10_000), captures // days
    with scratch() as folder:
        catalog = Archive.open(location := str(folder / "archive"), create=True).catalog
        for day in range(days):
            pages = np.arange(count)
            pages[1::2] += (day + 1) * count
            for at in range(0, count, SEGMENT_ROWS):
                web.commit(catalog, day, at // SEGMENT_ROWS, pages[at : at + SEGMENT_ROWS])
        daily, once = web.addresses(np.arange(0, 10, 2)), web.addresses(np.arange(1, 11, 2) + count)
        small = web.addresses(np.arange(0, 400, 2))["domain"].to_pylist()
        small.sort(key=small.copy().count)
        queries = {
            "A URL fetched every day": [Query(url=url) for url in daily["url"].to_pylist()],
            "A URL fetched once": [Query(url=url) for url in once["url"].to_pylist()],
            "A small domain": [Query(domain=domain) for domain in small[:5]],
        }
        print("As committed:")
        _report(location, {name: some[:2] for name, some in queries.items()})
        compact(catalog, lambda: None)
        vacuum(catalog, 0)
        print("In runs, as `rearrange` leaves them:")
        _report(location, queries)
