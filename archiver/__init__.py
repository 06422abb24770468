"""Crawl the web into a durable, cheap, readable archive."""
