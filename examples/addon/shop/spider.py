"""An ordinary spider, which knows nothing of the archive."""

import scrapy


class TitlesSpider(scrapy.Spider):
    name = "titles"
    url = "http://127.0.0.1:8000/"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        for href in response.css("a::attr(href)").getall():
            if response.urljoin(href).startswith(self.url):
                yield response.follow(href)
