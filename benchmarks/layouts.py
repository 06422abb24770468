"""Prices reading a domain from Deep Archive under three layouts of the same captures.

It writes a month of a Zipf mix of domains and runs the real `rearrange` after each day. Every size,
those of segments and packs included, is divided by --scale when built and multiplied when priced.
The layout by time is the segments as they were written. The layout by domain and day is worked out
from the same rows, and is charged nothing for its regrouping. Ours pays for the days and requests
of its segments and staging files too. The catalog and sidecars are left out of all three.
"""

import argparse
import math
import random
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from archiver.archive.core import Archive
from archiver.config.settings import Settings
from archiver.display import human_size
from archiver.store.prices import dollars, load_prices
from archiver.store.ranges import ranges
from archiver.store.s3_upload import PART
from archiver.transfer.export.plan import Cost, read_cost, restore_cost
from archiver.upkeep.rearrange.job import rearrange
from benchmarks.synthetic_archive import Web, domain_at

DEFAULTS = Settings()
PRICES = load_prices(DEFAULTS)
COLD, MONTHS = "DEEP_ARCHIVE", 60
LEAST_COLD = 128 << 10  # a lifecycle leaves smaller objects hot


@dataclass
class Layout:
    """At full size."""

    name: str
    sizes: Counter[str] = field(default_factory=Counter)
    spans: dict[str, list[tuple[str, int, int]]] = field(default_factory=lambda: defaultdict(list))
    regrouping: float = 0.0  # dollars

    def storage_class(self, key: str) -> str:
        return COLD if self.sizes[key] >= LEAST_COLD else "STANDARD"

    def keeping(self) -> float:
        total = self.regrouping
        for key, size in self.sizes.items():
            total += hot_cost(size, DEFAULTS.cold_days)
            total += PRICES.monthly(self.storage_class(key), size, 1) * MONTHS
            total += PRICES.of(COLD).put_1000 / 1000 * (self.storage_class(key) == COLD)
        return total

    def read(self, domain: str) -> tuple[int, int, int, float]:
        """Objects restored, bytes wanted, bytes restored and not wanted, and dollars."""
        spans, cost = sorted(self.spans[domain]), Cost()
        for part in ranges(spans, lambda span: span):
            cost += read_cost(PRICES, self.storage_class(part.key), part.end - part.start, 1)
        cold = {key for key, _, _ in spans if self.storage_class(key) == COLD}
        for key in cold:
            cost += restore_cost(PRICES, COLD, self.sizes[key], "Bulk", DEFAULTS.restore_days)
        used = sum(length for key, _, length in spans if key in cold)
        wasted = sum(self.sizes[key] for key in cold) - used
        return len(cold), sum(length for _, _, length in spans), wasted, cost.total


def hot_cost(size: int, days: float) -> float:
    """Uploading an object and its sidecar, and keeping it in STANDARD for some days."""
    puts = 1 + (1 if size <= 2 * PART else math.ceil(size / PART) + 2)
    upload = puts * PRICES.of("STANDARD").put_1000 / 1000
    return upload + PRICES.monthly("STANDARD", size, 1) * days / 30


def record(layout: Layout, archive: Archive, prefix: str, scale: int) -> None:
    for info in archive.store.list(prefix):
        layout.sizes[info.key] = info.size * scale
    columns = ["domain", "object", "span_offset", "span_length"]
    for domain, key, at, size in archive.catalog.select(columns, f"object LIKE '{prefix}%'"):
        layout.spans[domain].append((key, at * scale, size * scale))


def build(folder: str, options: argparse.Namespace) -> list[Layout]:
    scale, archive = options.scale, Archive.open(folder, create=True)
    names = ("own_pack_size", "pack_size", "shared_pack_size")
    scaled = {name: getattr(DEFAULTS, name) // scale for name in names}
    settings, web = Settings(archive=folder, grace=0, **scaled), Web(options.domains, 300)
    by_time, by_day, ours = Layout("by time"), Layout("by domain and day"), Layout("ours")
    hot_days = Counter[tuple[str, int]]()
    for day in range(options.days):
        web.crawl_day(archive, day, options.gb_a_day * 1e9 / scale, DEFAULTS.segment_size / scale)
        record(by_time, archive, "raw/", scale)
        hot = (info for prefix in ("raw/", "staging/") for info in archive.store.list(prefix))
        hot_days.update((info.key, info.size * scale) for info in hot)
        rearrange(archive, settings, flush=day == options.days - 1)
    record(ours, archive, "packs/", scale)
    grace = DEFAULTS.grace / 86400
    ours.regrouping = sum(hot_cost(size, days + grace) for (_, size), days in hot_days.items())
    for domain, day, size in archive.catalog.select(["domain", "day", "span_length"], "true"):
        key = f"{domain}/{day}"
        by_day.spans[domain].append((key, by_day.sizes[key], size * scale))
        by_day.sizes[key] += size * scale
    return [by_time, by_day, ours]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--domains", type=int, default=1000)
    parser.add_argument("--gb-a-day", type=float, default=1, help="at full size")
    parser.add_argument("--scale", type=int, default=40, help="40 makes a capture about 45 kB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        layouts = build(folder, options)
    count = options.domains
    captures = sum(map(len, layouts[0].spans.values()))
    print(
        f"{options.days} days of {count:,} domains: {captures:,} captures, "
        f"{human_size(layouts[0].sizes.total())}, built at 1:{options.scale}. "
        f"Prices of {PRICES.date}, Bulk.\n"
    )
    print(f"{'Domain':<22}{'Layout':<19}{'Objects':>8}{'Wanted':>10}{'Wasted':>10}{'Export':>11}")
    for label, rank in (("large", 1), ("middling", round(count**0.5)), ("rare", count)):
        for layout in layouts:
            objects, wanted, wasted, cost = layout.read(domain_at(rank))
            print(
                f"{f'{label} (rank {rank})':<22}{layout.name:<19}{objects:>8,}"
                f"{human_size(wanted):>10}{human_size(wasted):>10}{dollars(cost):>11}"
            )
    chosen = [domain_at(rank) for rank in random.Random(1).sample(range(1, count + 1), count // 10)]
    print(f"\nFive years, in which {len(chosen)} random domains are read once, one to an export:")
    print(f"{'Layout':<19}{'Objects':>8}{'Wasted':>10}{'Keeping':>10}{'Reading':>10}{'Total':>10}")
    wastes = []
    for layout in layouts:
        reads = [layout.read(domain) for domain in chosen]
        keeping, reading = layout.keeping(), sum(read[3] for read in reads)
        wastes.append(sum(read[2] for read in reads))
        print(
            f"{layout.name:<19}{len(layout.sizes):>8,}{human_size(wastes[-1]):>10}"
            f"{dollars(keeping):>10}{dollars(reading):>10}{dollars(keeping + reading):>10}"
        )
    print(f"\nOurs wastes {1 - wastes[2] / wastes[0]:.2%} fewer restored bytes than by time.")


if __name__ == "__main__":
    main()
