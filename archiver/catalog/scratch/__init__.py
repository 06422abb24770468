"""Temporary SQLite databases, for jobs whose lists are too long to keep in memory."""
