"""Checks the names of the Scrapy settings that `archiver crawl -s` passes on."""

from collections.abc import Mapping

from archiver.config.scrapy_names import ALIASES, HONOURED, REFUSED
from archiver.config.settings import DECLARED, PREFIX
from archiver.config.values import nearest
from archiver.errors import UsageError

_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


def check_scrapy_settings(given: Mapping[str, str]) -> None:
    if given.get("LOG_LEVEL", "INFO") not in _LEVELS:
        raise UsageError(f"LOG_LEVEL must be one of {', '.join(_LEVELS)}")
    if unknown := given.keys() - {*ALIASES, *HONOURED, *REFUSED}:
        from archiver.crawl.run import scrapy_setting_names

        known = [*scrapy_setting_names(), *HONOURED, *(PREFIX + name.upper() for name in DECLARED)]
        for name in unknown - {*known}:
            raise UsageError(f"Unknown setting {name}{nearest(name.upper(), known)}")
