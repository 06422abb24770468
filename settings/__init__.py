"""The Scrapy project's settings, installed as `archiver.settings`.

The product's own settings are the ARCHIVER_* ones, whose defaults are in archiver/config/.
"""

from .components import *  # noqa: F403
from .engine import *  # noqa: F403
