"""The text of captured pages."""
