"""The base of the middlewares and pipelines that work on the spider's worker."""

from typing import Self

from scrapy.crawler import Crawler

from archiver.crawl.worker import Worker, worker_of


class Component:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.settings = worker.settings
        self.frontier = worker.frontier

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(worker_of(crawler))
