"""The settings of replay, text extraction and import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadingSettings:
    """Replay, text and import"""
