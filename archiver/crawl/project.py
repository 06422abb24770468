"""Completes and checks the Scrapy settings of a project in which one of our spiders runs."""

from importlib import import_module
from typing import Any

from scrapy import Spider, exceptions
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from archiver.config.scrapy_names import is_off, translate
from archiver.config.settings import Settings, parse_prefixed
from archiver.crawl.orders import given_settings
from archiver.crawl.refusals import check_settings
from archiver.errors import UsageError

_COMPONENTS = "archiver.settings.components"
_OF_OUR_PROJECT = ("BOT_NAME", "SPIDER_MODULES", "COMMANDS_MODULE")
# Each is loaded only if one of its settings is given, since importing it takes time.
_OPTIONAL = {
    "archiver.crawl.feeds.CaptureFeedExporter": ("FEEDS", "FEED_URI"),
    "scrapy.extensions.logstats.LogStats": ("LOGSTATS_INTERVAL",),
    "scrapy.extensions.memdebug.MemoryDebugger": ("MEMDEBUG_ENABLED",),
    "scrapy.extensions.spiderstate.SpiderState": ("JOBDIR",),
    "scrapy.extensions.memusage.MemoryUsage": (
        *("MEMUSAGE_ENABLED", "MEMUSAGE_CHECK_INTERVAL_SECONDS"),
        *("MEMUSAGE_LIMIT_MB", "MEMUSAGE_WARNING_MB"),
    ),
}
_PROJECT = SETTINGS_PRIORITIES["project"]
_BELOW_CUSTOM_SETTINGS = SETTINGS_PRIORITIES["spider"] - 1
# Scrapy takes these attributes of a spider for settings.
_ATTRIBUTES = {
    "download_delay": "DOWNLOAD_DELAY",
    "max_concurrent_requests": "CONCURRENT_REQUESTS_PER_DOMAIN",
    "user_agent": "USER_AGENT",
    "download_timeout": "DOWNLOAD_TIMEOUT",
    "download_maxsize": "DOWNLOAD_MAXSIZE",
    "http_user": "HTTPAUTH_USER",
}


class SettingsError(UsageError, exceptions.UsageError):
    """Scrapy's own commands also show it as one sentence, and exit with 2."""

    def __init__(self, message: str) -> None:
        exceptions.UsageError.__init__(self, message, print_help=False)


def complete_settings(settings: BaseSettings) -> None:
    """Lets a spider of ours run in any project or in none. Raises SettingsError if it cannot."""
    for name, value in vars(import_module(_COMPONENTS)).items():
        if name.isupper() and name not in _OF_OUR_PROJECT and not settings.getpriority(name):
            settings.set(name, value, "project")
    try:
        check_settings(settings)
    except UsageError as error:
        raise SettingsError(str(error)) from None


def take_attributes(spider: Spider) -> None:
    """Turns attributes such as `download_delay` into the settings that they stand for."""
    for attribute, name in _ATTRIBUTES.items():
        if isinstance(value := getattr(spider, attribute, None), str | int | float):
            spider.settings.set(name, value, _BELOW_CUSTOM_SETTINGS)


def our_values(settings: BaseSettings) -> dict[str, Any]:
    """Checks Scrapy's settings, and gives the values of ours that they hold."""
    check_settings(settings)
    given = given_settings(settings)
    return translate(given) | parse_prefixed(given)


def check_unchanged(settings: BaseSettings, at_start: dict[str, Any]) -> None:
    """Add-ons, and a subclass's `from_crawler`, can change settings after the crawl has begun."""
    final = our_values(settings)
    for name in final:
        if final[name] != at_start.get(name):
            raise UsageError(
                f"The setting `{name}` was changed after the crawl began: "
                "give it in the project's settings, in custom_settings or with -s"
            )


def add_optional_components(settings: BaseSettings, ours: Settings) -> None:
    """Adds a handler for each of the crawl's protocols, and the extensions that were asked for."""
    handlers = settings["DOWNLOAD_HANDLERS"]
    usual = import_module(_COMPONENTS).DOWNLOAD_HANDLERS
    for scheme, handler in (usual | dict.fromkeys(ours.protocols, usual["http"])).items():
        if handlers.get(scheme) is None:  # else it is a project's subclass of ours
            handlers.set(scheme, handler, max(handlers.getpriority(scheme) or 0, _PROJECT))
    given, extensions = given_settings(settings), settings["EXTENSIONS"]
    for path, names in _OPTIONAL.items():
        if not all(is_off(given.get(name)) for name in names):
            extensions.setdefault(path, 0)
