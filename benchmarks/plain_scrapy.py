"""The crawler that one would write first: Scrapy, LinkExtractor, and warcio in the callback."""

import sys
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from warcio import StatusAndHeaders, WARCWriter


class Plain(scrapy.Spider):
    name = "plain"
    start_urls = sys.argv[1:]
    allowed_domains = tuple(urlsplit(url).hostname for url in start_urls)
    links = LinkExtractor(
        tags=("a", "area", "img", "link", "script"), attrs=("href", "src"), deny_extensions=()
    )

    def parse(self, response):
        fields = [(k.decode(), v.decode()) for k, vs in response.headers.items() for v in vs]
        head = StatusAndHeaders(f"{response.status} OK", fields, "HTTP/1.1")
        body = BytesIO(response.body)
        self.warc.write_record(
            self.warc.create_warc_record(response.url, "response", body, http_headers=head)
        )
        if isinstance(response, HtmlResponse):
            for link in self.links.extract_links(response):
                if link.url.startswith("http"):
                    yield scrapy.Request(link.url)


if __name__ == "__main__":
    settings = {"LOG_LEVEL": "ERROR", "CONCURRENT_REQUESTS_PER_DOMAIN": 8, "DOWNLOAD_DELAY": 0}
    settings |= {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
    settings["COOKIES_ENABLED"] = False  # its middleware downloads the list of public suffixes
    with Path("plain.warc.gz").open("wb") as file:
        process = AsyncCrawlerProcess(settings)
        process.crawl(Plain, warc=WARCWriter(file))
        process.start()
