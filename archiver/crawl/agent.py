"""How the crawler names itself."""

from archiver.config.settings import Settings
from archiver.version import VERSION


def user_agent(settings: Settings) -> str:
    contact = f" (+{settings.contact})" if settings.contact else ""
    return settings.user_agent or f"scrapy-archiver/{VERSION}{contact}"
