"""What is running and what is planned, as `archiver status` has it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from cronsim import CronSim

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, last_whole_crawl, read_crawl
from archiver.archive.published import Published
from archiver.archive.setups import About, read_about
from archiver.config.load import Configuration
from archiver.control.queue import just_fetched
from archiver.control.schedule import next_run
from archiver.control.status import describe_crawl, split_counts
from archiver.errors import ArchiverError
from archiver.frontier.plan import Plan
from archiver.reasons import status_reason
from archiver.server.dashboard.figures import Amount
from archiver.state.base import CrawlInfo, State
from archiver.state.locate import has_state, open_state
from archiver.times import now

_LATEST = 8
OUTCOMES = ("skipped", "failed", "partial")
Reasons = dict[str, list[tuple[str, int]]]  # by outcome, the commonest first


@dataclass(frozen=True)
class Running:
    record: CrawlRecord
    workers: int
    rate: float  # responses a second
    byte_rate: float
    fetched: int
    size: int
    queued: int
    reasons: Reasons
    is_paused: bool
    is_patch: bool
    latest: list[dict[str, Any]]  # as in `archiver queue`; hidden URLs are still among them
    queues: list[dict[str, Any]]  # the longest, as in `archiver status`
    name: str = ""  # see `shown_activity`

    @property
    def collection(self) -> str:
        """Its name."""
        return self.record.collection

    @property
    def id(self) -> str:
        """The crawl's."""
        return self.record.id

    @property
    def state(self) -> str:
        """`running`, `paused` or `interrupted`."""
        return "paused" if self.is_paused else "running" if self.workers else "interrupted"


@dataclass(frozen=True)
class Activity:
    running: list[Running] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class CollectionSummary:
    """A collection, as the overview lists it."""

    name: str
    amount: Amount
    last: CrawlRecord | None
    schedule: str | None
    next_run: datetime | None
    about: About

    @property
    def due(self) -> bool:
        """Whether the next run's time has come."""
        return self.next_run is not None and self.next_run <= now()


def _reasons(counts: Mapping[str, Any]) -> Reasons:
    """From `split_counts`, whose `status` counts each try, and `failed` each URL given up."""
    errors = {status_reason(int(status)): count for status, count in counts["status"].items()}
    found = {outcome: counts[outcome] for outcome in OUTCOMES}
    found["failed"] = errors | found["failed"]
    return {name: sorted(each.items(), key=lambda pair: -pair[1]) for name, each in found.items()}


def commonest_trouble(record: CrawlRecord) -> str | None:
    """The reason that most of an ended crawl's errors have, or else most of its skips."""
    reasons = _reasons(split_counts(record.counts))
    return next((reason for reason, _ in reasons["failed"] + reasons["skipped"]), None)


def _running(state: State, info: CrawlInfo) -> Running:
    crawl = describe_crawl(state, info)
    return Running(
        record=Plan.load(info.plan).record,
        workers=len(crawl["workers"]),
        rate=crawl["rate"],
        byte_rate=crawl["bytes_rate"],
        fetched=crawl["responses"],
        size=crawl["bytes"],
        queued=crawl["queued"] + sum(worker.get("waiting", 0) for worker in crawl["workers"]),
        reasons=_reasons(crawl),
        is_paused=crawl["state"] == "paused",
        is_patch=crawl["patch"],
        latest=just_fetched(state.overview(info.key, 1))[:_LATEST],
        queues=crawl["largest"],
    )


def read_activity(archive: Archive, configuration: Configuration, published: Published) -> Activity:
    """The running crawls, or the reason why the crawl state cannot be read."""
    if not has_state(configuration.settings):
        return Activity()
    try:
        with open_state(configuration.settings, archive.id, read_only=True) as state:
            found = [_running(state, info) for info in state.crawls().values() if not info.over]
    except (ArchiverError, OSError) as error:  # the archive can be read without the crawl state
        return Activity(problem=str(error))
    return Activity([crawl for crawl in found if crawl.collection in published])


def _summary(
    archive: Archive, configuration: Configuration, name: str, amount: Amount
) -> CollectionSummary:
    own = configuration.collections.get(name)
    settings = configuration.settings_of(name) if own else None
    about = About(own.title, own.description) if own else read_about(archive.store, name)
    # An imported record can name any collection, and not every name can be part of a key.
    last = read_crawl(archive.store, name) if re.fullmatch(r"\w[\w.-]{0,63}", name) else None
    if settings is None or settings.schedule is None:
        return CollectionSummary(name, amount, last, None, None, about)
    words = CronSim(settings.schedule, now()).explain()
    due = next_run(settings, last_whole_crawl(archive.store, name), now())
    return CollectionSummary(name, amount, last, words[0].lower() + words[1:], due, about)


def collection_summaries(
    archive: Archive, configuration: Configuration, amounts: Mapping[str, Amount]
) -> list[CollectionSummary]:
    """Each published collection that is configured or has an amount, by name."""
    published = Published(configuration.settings.serve_collections)
    names = sorted(name for name in {*amounts, *configuration.collections} if name in published)
    return [_summary(archive, configuration, name, amounts.get(name, Amount())) for name in names]
