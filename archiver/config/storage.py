"""The settings of regrouping, cold storage and restores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StorageSettings:
    """Packs and cold storage"""
