"""A worker's writer and committer, with the folder that they share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord
from archiver.config.settings import Settings
from archiver.recording.committer import Committer
from archiver.recording.dedup import DedupPolicy
from archiver.recording.folder import WorkFolder
from archiver.recording.journal import Settlement
from archiver.recording.recovery import recover
from archiver.recording.writer import SegmentWriter
from archiver.state.base import State
from archiver.state.history import History
from archiver.times import from_iso, from_micros


class Recording:
    def __init__(
        self,
        archive: Archive,
        state: State,
        history: History,
        settings: Settings,
        record: CrawlRecord,
        on_committed: Callable[[Path | None, list[Settlement]], None],
        on_failure: Callable[[Exception], None],
    ) -> None:
        """The two callbacks are called on other threads."""
        self._max_backlog = settings.max_backlog
        since = from_iso(record.last_clean) if record.last_clean else from_micros(0)
        self.dedup = DedupPolicy.of(settings, record.clean, since)
        self.folder = WorkFolder.create(settings.work_folder, archive.id)
        recover_others = partial(recover, settings.work_folder, archive, state, history)
        self.committer = Committer(archive, history, on_committed, on_failure, recover_others)
        about = {"isPartOf": record.collection, "description": f"crawl {record.id}"}
        about |= {"operator": settings.contact} if settings.contact else {}
        self.writer = SegmentWriter(
            self.folder.path,
            settings,
            record.id,
            about,
            self.dedup,
            self.committer.submit,
            on_failure,
        )

    @property
    def is_backed_up(self) -> bool:
        """Too much waits for the store."""
        return self.committer.backlog > self._max_backlog

    @property
    def congested(self) -> bool:
        return self.writer.congested or self.is_backed_up

    def tidy(self) -> None:
        """What is left in the folder is recovered by the next run, once this process has ended."""
        if self.folder.is_empty():
            self.folder.remove()
