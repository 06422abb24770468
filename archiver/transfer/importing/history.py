"""Tells the crawl state of imported and merged captures, so that later crawls can point at them.

The state is only a cache of the catalog, so a failure here costs room and never a capture.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.config.load import Configuration
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.intervals import history_of_collection
from archiver.state.base import State, StateError
from archiver.state.history import History, can_be_imported_original
from archiver.state.locate import connect_state, has_state, open_state
from archiver.transfer.importing.plain import Span
from archiver.warc.digests import sha256_label
from archiver.warc.reader import read_records


def names_own_state(settings: Settings, archive: Archive) -> bool:
    """A Redis or a work folder in the settings may be another archive's, as in a backup."""
    if not (settings.redis or settings.work):
        return True
    try:
        if has_state(settings):
            with open_state(settings, archive.id, read_only=True) as state:
                return state.is_bound()
    except (UsageError, StateError):
        pass
    return False


def _foreign_originals(rows: list[Capture], segment: Path) -> Iterator[tuple[Capture, str]]:
    """Other tools' captures that can be originals, each with the SHA-256 of its payload."""
    with segment.open("rb") as file:
        span = Span(file)
        for row in filter(can_be_imported_original, rows):
            stored = span.chunks(row.offset, row.offset + row.length)
            record = next(read_records(stored, row.object, row.offset))
            head = record.split()[0]
            # Replay tools would send a payload with its chunk framing under the revisit's head.
            if head and not head.get("transfer-encoding"):
                yield row, sha256_label(record.payload())


class HistoryFeeder:
    """It opens the state when there is first something to tell."""

    def __init__(
        self, archive: Archive, configuration: Configuration, note: Callable[[str], None]
    ) -> None:
        self._archive, self._configuration, self._note = archive, configuration, note
        self._state: State | None = None
        self._has_given_up = False

    def _open(self) -> State:
        settings = self._configuration.settings
        if self._state is None:
            if not names_own_state(settings, self._archive):
                raise UsageError("the settings name no crawl state that belongs to this archive")
            self._state = connect_state(settings, self._archive.id)
        return self._state

    def add(self, rows: list[Capture], segment: Path) -> None:
        """Takes the rows of a committed segment, and its file on this machine."""
        if self._has_given_up:
            return
        try:
            state, rows = self._open(), sorted(rows, key=attrgetter("time"))
            for name in {row.collection for row in rows}:
                history = history_of_collection(state, self._configuration, name)
                history.remember([row for row in rows if row.collection == name], keep_newer=True)
            History(state).remember_imported(_foreign_originals(rows, segment))
        except (StateError, UsageError) as error:
            self._has_given_up = True
            self._note(f"Crawls will not know these captures until `archiver reindex`: {error}.")

    def close(self) -> None:
        """Closes the state, if it was opened."""
        if self._state:
            self._state.close()
