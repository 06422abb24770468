"""The spider that stays up and archives whatever is pushed to `archive_feed:start_urls`."""

from scrapy_redis.spiders import RedisSpider

from archiver.frontier.feed import FeedOptions

from .archive import ArchiveSpider


class ArchiveFeedSpider(ArchiveSpider, RedisSpider):  # type: ignore[misc]
    """scrapy-redis reads its settings as usual, but the frontier takes the seeds.

    Its own loop pops them only when the spider is idle, and loses those of a killed worker.
    """

    name = "archive_feed"

    def feed_options(self) -> FeedOptions:
        kind = "list"
        if self.settings.getbool("REDIS_START_URLS_AS_SET"):
            kind = "set"
        elif self.settings.getbool("REDIS_START_URLS_AS_ZSET"):
            kind = "zset"
        return FeedOptions(self.redis_key, kind, self.redis_encoding, self.max_idle_time)

    def spider_idle(self) -> None:
        """The worker decides when the spider is idle, by MAX_IDLE_TIME_BEFORE_CLOSE."""
