"""Captures on their way into an archive, and out of it."""
