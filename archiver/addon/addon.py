"""The add-on that archives what somebody else's Scrapy project fetches."""

from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings, default_settings

_HANDLER = "archiver.addon.handler.RecordingHandler"
_TAP = "archiver.middlewares.tap.TapMiddleware"
# Our handler does not read these, so a project that sets one keeps Scrapy's.
_SPECIAL = (
    *("DOWNLOADER_CLIENTCONTEXTFACTORY", "DOWNLOADER_CLIENT_TLS_CIPHERS", "DNS_RESOLVER"),
    *("DOWNLOADER_CLIENT_TLS_METHOD", "DOWNLOAD_TLS_MIN_VERSION", "DOWNLOAD_TLS_MAX_VERSION"),
    "TWISTED_DNS_RESOLVER",
)


class Addon:
    """Turned on by `ADDONS = {"archiver.Addon": 0}`."""

    def update_settings(self, settings: BaseSettings) -> None:
        if str(settings["SCHEDULER"]).startswith("archiver."):
            raise NotConfigured("the archive spiders archive by themselves")
        # Last in the chain, it sees each response before anything has changed it.
        settings["DOWNLOADER_MIDDLEWARES"].setdefault(_TAP, 10_000)
        has_asyncio = not settings.getbool("TWISTED_REACTOR_ENABLED") or (
            settings["TWISTED_REACTOR"] == default_settings.TWISTED_REACTOR
        )
        if has_asyncio and not any(settings.getpriority(name) for name in _SPECIAL):
            handlers, base = settings["DOWNLOAD_HANDLERS"], settings["DOWNLOAD_HANDLERS_BASE"]
            for scheme in ("http", "https"):
                usual = default_settings.DOWNLOAD_HANDLERS_BASE[scheme]
                if handlers.get(scheme, base[scheme]) == usual:
                    handlers.set(scheme, _HANDLER, handlers.getpriority(scheme) or "addon")
