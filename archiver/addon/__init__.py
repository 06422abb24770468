"""Archiving for somebody else's spider."""
