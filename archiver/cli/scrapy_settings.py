"""Checks the Scrapy settings that `archiver crawl -s` passes on."""

from collections.abc import Mapping

from archiver.cli.output import note
from archiver.config.scrapy_names import ALIASES, HONOURED, REFUSED, is_off
from archiver.config.settings import DECLARED, PREFIX, Settings
from archiver.config.values import nearest
from archiver.errors import UsageError

_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


def check_scrapy_settings(given: Mapping[str, str]) -> None:
    """Raises UsageError for an unknown or refused one, before a crawl is begun."""
    if given.get("LOG_LEVEL", "INFO") not in _LEVELS:
        raise UsageError(f"LOG_LEVEL must be one of {', '.join(_LEVELS)}")
    if others := _only_for_scrapy(given):
        from archiver.crawl import refusals
        from archiver.crawl.project import complete_settings
        from archiver.crawl.run import command_settings

        known = [*map(str, command_settings({})), *refusals.REFUSED, *HONOURED]
        known += [PREFIX + name.upper() for name in DECLARED]
        for name in others - {*known}:
            raise UsageError(f"Unknown setting {name}{nearest(name.upper(), known)}")
        complete_settings(command_settings(given))


def check_for_workers(given: Mapping[str, str], settings: Settings) -> None:
    """Some settings cannot serve a crawl that runs in other processes."""
    if settings.scrapyd and (others := _only_for_scrapy(given)):
        note(f"The scrapyd nodes use their own project's {', '.join(sorted(others))}.")
    feeds = given.get("FEEDS", "") + given.get("FEED_URI", "")
    if settings.workers > 1 and not settings.scrapyd and not is_off(feeds):
        raise UsageError("Several workers cannot write one feed: use `archiver ls` after the crawl")


def _only_for_scrapy(given: Mapping[str, str]) -> set[str]:
    return given.keys() - {*ALIASES, *HONOURED, *REFUSED}
