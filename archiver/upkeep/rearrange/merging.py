"""Chooses the dense staging files that are written again, with the new versions of their pages.

The choice only decides what staging takes until its flush, which brings all versions together in
any case. So a file whose pages have not come again is left alone, and costs no more work.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from archiver.archive.core import Archive
from archiver.archive.layout import STAGING
from archiver.catalog import regrouping
from archiver.catalog.regrouping import DENSE, Rows, Source, in_objects, in_sources, under

_LEAST_SHARE = 0.1  # of a file's decoded bytes, whose URLs have new captures
_SAMPLE = 200_000  # rows, besides the first of each frame


@dataclass(frozen=True)
class Merge:
    rows: Rows  # those in staging that take part
    since: str | None  # the timestamp of the longest wait in staging, which the new files take on


def plan_merge(
    archive: Archive, new: list[Source], staged: list[Source], avoid: list[str], since: str | None
) -> Merge:
    """What is not dense yet takes part, and the dense files whose pages it repeats."""
    staging = under(STAGING) & ~in_objects(avoid)
    step = max(1, sum(source.weight for source in staged) // _SAMPLE)
    sampled, repeated = Counter[str](), Counter[str]()
    holders = defaultdict[str, Counter[str]](Counter)
    for key, surt, weight in regrouping.dense_sample(archive.catalog, staging, step):
        sampled[key] += weight
        holders[surt][key] += weight
    if holders:
        for surt in regrouping.surts_of(archive.catalog, in_sources(new) | (staging & ~DENSE)):
            if surt in holders:
                repeated.update(holders.pop(surt))
    files = [key for key, weight in repeated.items() if weight >= _LEAST_SHARE * sampled[key]]
    return Merge(staging & (~DENSE | in_objects(files)), since)
