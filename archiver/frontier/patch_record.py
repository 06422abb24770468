"""Adds what a patch did to the record of its crawl."""

from collections import Counter

from archiver.archive.core import Archive
from archiver.archive.crawls import read_crawl, save_patch
from archiver.archive.missing import still_missing
from archiver.frontier.plan import Plan
from archiver.policy.gaps import GapCounter
from archiver.web.urls import origin_of


def record_patch(archive: Archive, plan: Plan, counts: dict[str, int]) -> None:
    """The crawl's gaps become those that are left. Doing it again adds nothing."""
    record = read_crawl(archive.store, plan.record.collection, plan.record.id)
    if record is None or f"patch {plan.patch}" in record.counts:
        return
    totals = Counter(record.counts) + Counter(counts)
    totals = Counter({name: n for name, n in totals.items() if not name.startswith("gap ")})
    gaps = GapCounter()
    for url, entry in still_missing(archive, record).items():
        gaps.add(totals, origin_of(url), None if entry.referrer else url)
    totals[f"patch {plan.patch}"] = counts.get("responses", 0)
    save_patch(archive.store, record, dict(totals))
