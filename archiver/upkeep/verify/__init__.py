"""Proves that an archive is whole, or counts what is lost."""
