"""Captures, as a browser shows them."""
