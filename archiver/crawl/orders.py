"""Turns a spider's arguments and Scrapy's settings into an order."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from archiver.config import values
from archiver.config.load import load
from archiver.config.settings import DECLARED, parse_value
from archiver.errors import ArchiverError, UsageError
from archiver.frontier.plan import Order
from archiver.frontier.seed_list import SeedList, read_seed_file
from archiver.frontier.seeding import typed_seed

# scrapyd adds these to every job.
_SCRAPYD = ("_job", "_version", "_project", "_spider")
_LISTS = (".txt", ".csv", ".xlsx")
_OWN = {"crawl_id": values.name, "clean": values.flag, "restart": values.flag}


class CrawlOverError(ArchiverError):
    """The crawl that was named has ended, which leaves nothing to do."""

    exit_code = 0


def given_settings(settings: BaseSettings) -> dict[str, Any]:
    """Those that somebody set, as against Scrapy's defaults."""
    default = SETTINGS_PRIORITIES["default"]
    return {str(k): settings[k] for k in settings if (settings.getpriority(k) or 0) > default}


def given_number(settings: BaseSettings, name: str) -> int:
    """0 unless somebody set it: Scrapy's default limits do not hold for an archive."""
    return settings.getint(name) if settings.getpriority(name) else 0


def split_arguments(
    spider: type, arguments: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that are this product's, and those for the subclass's constructor.

    One of ours that the constructor names is in both.
    """
    known = {"seeds", *_OWN, *DECLARED}
    ours = {name: value for name, value in arguments.items() if name in known}
    unnamed = known - inspect.signature(spider).parameters.keys()
    return ours, {name: value for name, value in arguments.items() if name not in unnamed}


def read_order(
    from_settings: dict[str, Any],
    arguments: dict[str, Any],
    *,
    feed: bool,
    start_urls: Sequence[str],
    own_start: bool,
) -> Order:
    """`start_urls` are the seeds if nothing else names any. `own_start` will yield more."""
    given = dict(from_settings)
    seeds = arguments.pop("seeds", None)
    own: dict[str, Any] = {}
    for name, value in arguments.items():
        if name in _OWN:
            try:
                own[name] = _OWN[name](value)
            except ValueError as error:
                raise UsageError(f"Bad value {value!r} for -a {name}: {error}") from None
        elif name in DECLARED:
            given[name] = parse_value(DECLARED[name], value, f"-a {name}")
        elif name not in _SCRAPYD:
            hint = values.nearest(name, ["seeds", *_OWN, *DECLARED])
            raise UsageError(f"Unknown spider argument {name!r}{hint}")
    configuration = load(given)
    listed = SeedList()
    if seeds and "://" not in seeds and (Path(seeds).exists() or seeds.endswith(_LISTS)):
        listed = read_seed_file(seeds)
    elif seeds:
        listed = SeedList(tuple(typed_seed(text, configuration.settings) for text in seeds.split()))
    order = Order(
        configuration, listed.urls, feed=feed, spider_seeds=own_start, seed_list=listed, **own
    )
    if order.seeds or order.collection.seeds or order.collection.seeds_file or own_start:
        return order
    return replace(order, seeds=tuple(typed_seed(url, order.settings) for url in start_urls))
