"""The tables that describe an archive."""
