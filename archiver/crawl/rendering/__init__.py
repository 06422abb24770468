"""Loads pages in a browser during a crawl. Their requests go through the frontier."""
