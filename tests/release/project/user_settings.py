"""The settings of a user's project that builds on the `archive` spider."""

from archiver.settings import *  # noqa: F403

SPIDER_MODULES = ["archiver.spiders", "user_spiders"]
LOG_LEVEL = "WARNING"
ARCHIVER_DELAY = 0
