"""How the crawler names itself."""

from archiver.config.settings import Settings
from archiver.frontier.target import Target
from archiver.policy.rules import Rules
from archiver.version import VERSION


def user_agent(settings: Settings) -> str:
    contact = f" (+{settings.contact})" if settings.contact else ""
    return settings.user_agent or f"scrapy-archiver/{VERSION}{contact}"


def own_user_agent(rules: Rules, target: Target) -> str | None:
    """The one that an override gives this URL, if that is not the crawl's."""
    agent: str | None = rules.value("user_agent", target.url, target.page)
    return None if agent == rules.settings.user_agent else agent
