"""The crawler: the one sub-package that imports Scrapy."""
