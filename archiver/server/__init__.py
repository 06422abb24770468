"""Replay, the CDX API and the dashboard."""
