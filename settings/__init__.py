"""The Scrapy project's settings, installed as `archiver.settings`."""
