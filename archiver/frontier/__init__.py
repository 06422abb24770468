"""Crawl policy above the state: what is fetched, when, and by which worker. No Scrapy here."""
