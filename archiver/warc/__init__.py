"""WARC records: writing, reading and repair."""
