"""Simulates 90 days of daily crawls: adaptive recrawl against one fixed interval."""

import argparse
import random
from bisect import bisect

from archiver.config.settings import Settings
from archiver.frontier.intervals import Intervals
from archiver.policy.overrides import Overrides
from archiver.state.history import Past
from archiver.web.links import Kind

DAY, DAYS = 86400, 90
# The mean days between a page's changes, and the share of such pages.
MIX = {0.5: 0.10, 3: 0.15, 14: 0.20, 60: 0.25, 1000: 0.30}


def changes(rng: random.Random) -> list[float]:
    (mean,), times = rng.choices([*MIX], [*MIX.values()]), [0.0]
    while times[-1] < DAYS:
        times.append(times[-1] + rng.expovariate(1 / mean))
    return times


def adaptive_days(page: list[float], intervals: Intervals) -> list[int]:
    past, days = Past("http://a.test/", bisect(page, 0), 0, 0, Kind.PAGE, 0, "", ""), [0]
    for day in range(1, DAYS):
        if intervals.is_due(past, day * DAY):
            version, age = bisect(page, day), day * DAY - past.time
            past.interval = intervals.learn(past.url, past.interval, age, version != past.version)
            past.version, past.time = version, day * DAY
            days.append(day)
    return days


def simulate(seed: int, count: int) -> dict[str, int]:
    """The fixed plan gets exactly as many fetches, spread evenly over pages and days."""
    rng, intervals = random.Random(seed), Intervals(Settings(), Overrides(()))
    pages = [changes(rng) for _ in range(count)]
    plans = {"adaptive": [adaptive_days(page, intervals) for page in pages]}
    fetches = sum(map(len, plans["adaptive"]))
    shares = (fetches // count + (n < fetches % count) for n in range(count))
    plans["fixed"] = [[round(i * (DAYS - 1) / (k - 1)) for i in range(k)] for k in shares]
    found = {"fetches": fetches, "versions": sum(bisect(page, DAYS - 1) for page in pages)}
    for name, plan in plans.items():
        caught = (
            {bisect(page, day) for day in days} for page, days in zip(pages, plan, strict=True)
        )
        found[name] = sum(map(len, caught))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pages", type=int, default=10_000)
    options = parser.parse_args()
    print(simulate(options.seed, options.pages))
