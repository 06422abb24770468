"""Crawl state: SQLite and Redis behind one interface."""
