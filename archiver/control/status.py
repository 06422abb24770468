"""What the collections and their crawls are doing, for `status` and the dashboard."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.crawls import last_whole_crawl, list_crawls, read_crawl
from archiver.config.load import Configuration, load
from archiver.config.settings import Settings
from archiver.control.schedule import next_run
from archiver.frontier.plan import Plan
from archiver.policy.gaps import Gaps
from archiver.policy.page_kinds import RENDERED, SCRIPT_BUILT
from archiver.state.base import CrawlInfo, Overview, State
from archiver.state.locate import has_state, open_state
from archiver.times import iso, now

_MOST = 10
_STALLED = 2.0  # seconds


def _domains(view: Overview, lanes: list[Any]) -> tuple[list[Any], list[Any]]:
    """The largest queues, and the domains that wait longest."""
    held = {domain: (seconds, why, count) for seconds, why, domain, count in lanes}
    found = {
        domain: {"domain": domain, "queued": count, "waits_for": why, "seconds": seconds}
        for domain, (seconds, why, count) in held.items()
    }
    for domain, queued, due, why in {*view.largest, *view.latest}:
        seconds, count = max(0, (due or 0) - view.now) / 1000, 0
        if due is None:
            seconds, why, count = held.get(domain, (0.0, "delay", 0))
        elif not seconds:
            why = "a worker"
        found[domain] = {"domain": domain, "queued": queued + count}
        found[domain] |= {"waits_for": why, "seconds": round(seconds, 1)}
    largest = sorted((d for d in found.values() if d["queued"]), key=lambda d: -d["queued"])
    stalled = (d for d in found.values() if d["seconds"] >= _STALLED)
    return largest[:_MOST], sorted(stalled, key=lambda d: -d["seconds"])[:_MOST]


def describe_crawl(state: State, info: CrawlInfo) -> dict[str, Any]:
    plan, view = Plan.of(info), state.overview(info.key, _MOST)
    record = plan.record
    workers = [{"name": name, **json.loads(about or "{}")} for name, about in view.workers.items()]
    largest, stalled = _domains(view, [lane for w in workers for lane in w.pop("lanes", [])])
    for worker in workers:  # those are for `queue` and `why`
        worker.pop("fetched", None)
        worker.pop("latest", None)
    return {
        "collection": record.collection,
        "crawl": record.id,
        "started": record.started,
        "clean": record.clean,
        "state": "paused" if plan.pauses.whole else "running" if workers else "interrupted",
        "patch": bool(plan.patch),
        "paused_domains": plan.pauses.domains,
        "steering": [*plan.steering],
        "workers": sorted(workers, key=lambda worker: worker["name"]),
        "rate": round(sum(worker.get("rate", 0) for worker in workers), 2),
        "bytes_rate": sum(worker.get("bytes_rate", 0) for worker in workers),
        "queued": view.queued + view.deferred,
        "deferred": view.deferred,
        "leased": view.leased,
        "domains": view.domains,
        **split_counts(info.counts),
        "largest": largest,
        "stalled": stalled,
    }


def split_counts(counts: Mapping[str, int]) -> dict[str, Any]:
    """A crawl's counters, with those that have a reason grouped under their outcome."""
    found: dict[str, Any] = {
        n: counts.get(n, 0) for n in ("responses", "bytes", "stored", "revisits")
    }
    for group in ("skipped", "failed", "partial", "status"):
        mine = ((n.partition(" ")[2], c) for n, c in counts.items() if n.startswith(f"{group} "))
        found[group] = dict(sorted(mine, key=lambda pair: -pair[1]))
    found["rendered"] = counts.get(RENDERED, 0)
    found["script_built"] = counts.get(SCRIPT_BUILT, 0)
    gaps = Gaps.of(counts)
    found["gaps"] = asdict(gaps) if gaps else None
    return found


def snapshot(
    archive: Archive, settings: Settings, configuration: Configuration | None = None
) -> dict[str, Any]:
    configuration = configuration or load({"config": settings.config} if settings.config else {})
    crawls = []
    if has_state(settings):
        with open_state(settings, archive.id, read_only=True) as state:
            crawls = [describe_crawl(state, i) for i in state.crawls().values() if not i.over]
    recent = {record.collection for record in list_crawls(archive.store)}
    collections = []
    for name in sorted({*configuration.collections, *recent}):
        own, last = configuration.settings_of(name), read_crawl(archive.store, name)
        scheduled = own.schedule if name in configuration.collections else None
        whole = last_whole_crawl(archive.store, name) if scheduled else None
        collections.append(
            {
                "name": name,
                "schedule": scheduled,
                "next_run": iso(next_run(own, whole, now())) if scheduled else None,
                "last": last and asdict(last) | split_counts(last.counts),
            }
        )
    return {"archive": archive.store.location, "collections": collections, "crawls": crawls}
