"""When a collection is next due."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from archiver.archive.crawls import CrawlRecord
from archiver.config.settings import Settings


def next_run(settings: Settings, last: CrawlRecord | None, now: datetime) -> datetime:
    """The first scheduled time after `last_whole_crawl` began. Missed ones count as one."""
    assert settings.schedule is not None
    if last is None:
        return now
    if settings.timezone:
        start = last.start_time.astimezone(ZoneInfo(settings.timezone))
    else:  # without a zone, so that the system's own rules for summer time apply
        start = last.start_time.astimezone().replace(tzinfo=None)
    return next(CronSim(settings.schedule, start), datetime(9000, 1, 1, tzinfo=UTC)).astimezone(UTC)
