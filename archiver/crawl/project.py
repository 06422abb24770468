"""Completes the Scrapy settings of a project in which one of our spiders runs."""

from importlib import import_module

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from archiver.config.settings import Settings

_OF_OUR_PROJECT = ("BOT_NAME", "SPIDER_MODULES", "COMMANDS_MODULE")
# Each is loaded only if its setting is given, since importing it takes time.
_OPTIONAL = {
    "archiver.crawl.feeds.CaptureFeedExporter": ("FEEDS", "FEED_URI"),
    "scrapy.extensions.memusage.MemoryUsage": ("MEMUSAGE_LIMIT_MB", "MEMUSAGE_WARNING_MB"),
}


def add_components(settings: BaseSettings) -> None:
    """Lets a subclass run in any project, or under `scrapy runspider`, with no settings of ours."""
    if (settings.getpriority("SCHEDULER") or 0) > SETTINGS_PRIORITIES["default"]:
        return
    for name, value in vars(import_module("archiver.settings.components")).items():
        is_setting = name.isupper() and name not in _OF_OUR_PROJECT
        if is_setting and not settings.getpriority(name):
            settings.set(name, value, "project")


def add_optional_components(settings: BaseSettings, ours: Settings) -> None:
    """Adds the handlers of the crawl's own protocols, and the extensions that were asked for."""
    handlers = settings["DOWNLOAD_HANDLERS"]
    handlers.update(dict.fromkeys(ours.protocols, "archiver.crawl.handler.ArchiveHandler"))
    for path, names in _OPTIONAL.items():
        if any(settings.get(name) not in (None, "", "0", 0, {}) for name in names):
            settings["EXTENSIONS"].setdefault(path, 0)
