"""The components of the `archive` spiders.

Most of Scrapy's stock ones are off: they alter or hide responses, read local files, or open ports.
"""

BOT_NAME = "archiver"
SPIDER_MODULES = ["archiver.spiders"]
COMMANDS_MODULE = "archiver.crawl.commands"
SCHEDULER = "archiver.crawl.scheduler.FrontierScheduler"
DOWNLOADER = "archiver.crawl.downloader.DirectDownloader"
ITEM_PROCESSOR = "archiver.crawl.items.FinishingPipelines"
LOG_FORMATTER = "archiver.crawl.logs.QuietFormatter"
STATS_CLASS = "archiver.crawl.stats.QuickStatsCollector"

DOWNLOAD_HANDLERS = {
    **dict.fromkeys(("http", "https", "ftp"), "archiver.crawl.handler.ArchiveHandler"),
    **dict.fromkeys(("data", "file", "s3")),
}

# Ours take the place of the base lists, so that a user's own entries add to them.
EXTENSIONS_BASE = {
    "archiver.crawl.stats.CrawlStats": 0,
    "scrapy.extensions.closespider.CloseSpider": 0,
    "scrapy.extensions.logcount.LogCount": 0,
}
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}
DOWNLOADER_MIDDLEWARES_BASE = {
    "archiver.middlewares.robots.RobotsMiddleware": 100,
    "archiver.middlewares.tdmrep.TdmrepMiddleware": 150,
    "archiver.middlewares.headers.HeadersMiddleware": 300,
    "archiver.middlewares.conditional.ConditionalMiddleware": 400,
    "archiver.middlewares.media_types.MediaTypesMiddleware": 500,
    "archiver.middlewares.retry.RetryMiddleware": 600,
    "archiver.middlewares.cookies.CookiesMiddleware": 700,
    "archiver.middlewares.route.RouteMiddleware": 800,
    "archiver.middlewares.throttle.ThrottleMiddleware": 900,
    "archiver.middlewares.budget.BudgetMiddleware": 950,
}
ITEM_PIPELINES_BASE = {
    "archiver.pipelines.hashing.HashPipeline": 100,
    "archiver.pipelines.dedup.DedupPipeline": 200,
    "archiver.pipelines.warc.WarcPipeline": 800,
    "archiver.pipelines.commit.CommitPipeline": 900,
}
