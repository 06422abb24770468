"""Lets `tick` keep a search index up to date, so that no search has to wait for it."""

from archiver.archive.core import Archive
from archiver.config.settings import Settings
from archiver.search.fulltext.searcher import Searcher


def upkeep(archive: Archive, settings: Settings) -> None:
    """It builds no local index that nobody has searched."""
    searcher = Searcher(archive, settings)
    if settings.opensearch or searcher.exists():
        searcher.update()
