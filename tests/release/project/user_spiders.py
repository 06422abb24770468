"""A user's spiders, written against the release."""

from pathlib import Path
from typing import ClassVar

import scrapy

from archiver.spiders.archive import ArchiveSpider


class RenamedSpider(ArchiveSpider):
    name = "renamed"
    custom_settings: ClassVar = {"ARCHIVER_COLLECTION": "mine", "USER_AGENT": "Renamed/1.0"}


class WatchingSpider(ArchiveSpider):
    name = "watching"

    async def parse(self, response):
        with Path("watched.txt").open("a") as file:
            print(response.status, response.url, file=file)
        return await super().parse(response)


class OrdinarySpider(scrapy.Spider):
    """It knows nothing of the archive, and is run with the add-on."""

    name = "ordinary"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}
        yield from response.follow_all(css="a")
