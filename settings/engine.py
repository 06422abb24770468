"""How Scrapy's engine runs."""

TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = "uvloop.Loop"
CONCURRENT_ITEMS = 1  # the default starts 100 tasks for each response
SCRAPER_SLOT_MAX_ACTIVE_SIZE = 16 << 20
WARN_ON_GENERATOR_RETURN_VALUE = False
LOG_LEVEL = "INFO"
LOG_VERSIONS = ["Python"]
