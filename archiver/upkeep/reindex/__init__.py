"""Rebuilds the catalog from the sidecars, and the URL history from the catalog."""
