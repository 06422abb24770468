"""Clients that keep the bytes of each exchange. Plain asyncio, no Scrapy."""
