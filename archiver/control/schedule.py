"""When a collection is next due."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from archiver.archive.crawls import CrawlRecord
from archiver.config.settings import Settings


def next_run(settings: Settings, last: CrawlRecord | None, now: datetime) -> datetime:
    """The first scheduled time after `last_whole_crawl` began. Missed ones count as one."""
    return now if last is None else _first_after(settings, last.start_time)


def next_runs(
    settings: Settings, last: CrawlRecord | None, now: datetime, count: int
) -> list[datetime]:
    """`next_run`, and the runs that follow if each starts when it is due."""
    runs = [next_run(settings, last, now)]
    while len(runs) < count:
        runs.append(_first_after(settings, max(runs[-1], now)))
    return runs


def _first_after(settings: Settings, time: datetime) -> datetime:
    assert settings.schedule is not None
    if settings.timezone:
        start = time.astimezone(ZoneInfo(settings.timezone))
    else:  # without a zone, so that the system's own rules for summer time apply
        start = time.astimezone().replace(tzinfo=None)
    return next(CronSim(settings.schedule, start), datetime(9000, 1, 1, tzinfo=UTC)).astimezone(UTC)
