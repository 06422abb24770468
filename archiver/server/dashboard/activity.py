"""What is running and what is planned, from the same snapshot as `archiver status`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from cronsim import CronSim

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, last_whole_crawl, read_crawl
from archiver.archive.published import Published
from archiver.archive.setups import About, read_about
from archiver.config.load import Configuration
from archiver.control.schedule import next_run
from archiver.control.status import snapshot
from archiver.errors import ArchiverError
from archiver.server.dashboard.figures import Amount
from archiver.times import now

_OUTCOMES = ("skipped", "failed", "partial")
Reasons = dict[str, list[tuple[str, int]]]  # by outcome, the commonest first


@dataclass(frozen=True)
class Running:
    collection: str
    id: str
    workers: int
    rate: float  # responses a second
    byte_rate: float
    fetched: int
    queued: int
    reasons: Reasons
    is_paused: bool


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


def reasons_of(archive: Archive, collection: str, crawl: str) -> Reasons:
    """How often each reason is in a crawl's log."""
    found: Reasons = {outcome: [] for outcome in _OUTCOMES}
    for outcome, reason, count in archive.log.count_reasons(collection, crawl):
        found.setdefault(outcome, []).append((reason, count))
    return found


def read_activity(archive: Archive, configuration: Configuration, published: Published) -> Activity:
    """The running crawls, or the reason why the crawl state cannot be read."""
    try:
        crawls = snapshot(archive, configuration.settings, configuration)["crawls"]
    except (ArchiverError, OSError) as error:  # the archive can be read without the crawl state
        return Activity(problem=str(error))
    return Activity(
        [
            Running(
                crawl["collection"],
                crawl["crawl"],
                len(crawl["workers"]),
                crawl["rate"],
                crawl["bytes_rate"],
                crawl["responses"],
                crawl["queued"] + sum(worker.get("waiting", 0) for worker in crawl["workers"]),
                {outcome: [*crawl[outcome].items()] for outcome in _OUTCOMES},
                crawl["state"] == "paused",
            )
            for crawl in crawls
            if crawl["collection"] in published
        ]
    )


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
