"""Regroups segments, which are in order of time, into packs, which are in order of domain.

A round selects sources, lays out packs, scatters the records into buckets on disk, writes each
bucket's packs, and swaps the catalog. Nothing is deleted until a later step has found each of its
records catalogued elsewhere, so a kill at any point leaves every capture where the catalog says.
"""

from archiver.upkeep.rearrange.schedule import upkeep

__all__ = ["upkeep"]
