"""Teaches the crawl state what the catalog knows, by each collection's own settings."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.config.load import Configuration
from archiver.frontier.intervals import history_of_collection
from archiver.state.locate import open_state

_BATCH = 5000


def rebuild_history(
    archive: Archive, configuration: Configuration, captures: Iterator[Capture], lost: set[str]
) -> None:
    """`captures` come in time order. The records in `lost` never become originals."""
    with open_state(configuration.settings, archive.id) as state:
        history_of = cache(partial(history_of_collection, state, configuration))
        while batch := [*islice(captures, _BATCH)]:
            for name in dict.fromkeys(row.collection for row in batch):
                history_of(name).rebuild((row for row in batch if row.collection == name), lost)
