"""The one way from an exchange to a committed segment: hash it, find its original, write it.

The crawler takes these steps in its pipelines, and the add-on takes them all in `record`.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord
from archiver.config.settings import Settings
from archiver.recording.committer import Committer
from archiver.recording.dedup import DedupPolicy
from archiver.recording.erased import forget_erased
from archiver.recording.folder import WorkFolder
from archiver.recording.item import Fetched
from archiver.recording.journal import Settlement
from archiver.recording.recovery import recover
from archiver.recording.writer import SegmentWriter
from archiver.state.base import State, StateError
from archiver.state.history import History
from archiver.times import from_iso, from_micros
from archiver.warc.compose import Original, payload_digest
from archiver.warc.rendering import RenderingBlock, encode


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
        clock: Callable[[], float] = monotonic,
    ) -> None:
        """The two callbacks are called on other threads."""
        self._max_backlog, self._history = settings.max_backlog, history
        since = from_iso(record.last_clean) if record.last_clean else from_micros(0)
        self.dedup = DedupPolicy.of(settings, record.clean, since)
        forget_erased(archive.store, state)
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
            clock,
        )

    def hash(self, item: Fetched) -> None:
        """Gives the item its digest, and says whether a reference could stand for it."""
        item.digest = payload_digest(item.exchange.body)
        item.may_repeat = item.original is None and self.dedup.may_repeat(item.exchange)

    def find_originals(self, items: list[Fetched]) -> list[Fetched]:
        """Gives each item the committed records with its payload and its rendering. It blocks."""
        repeats = [item for item in items if item.may_repeat]
        if repeats:
            with suppress(StateError):  # then they are stored whole
                found = self._history.originals([(item.domain, item.digest) for item in repeats])
                self._take(repeats, found)
                if rest := [item for item in repeats if item.original is None]:
                    self._take(
                        rest, self._history.imported([(i.exchange.url, i.digest) for i in rest])
                    )
        for item in items:
            if item.rendering and self.dedup.enabled and item.exchange.method == "GET":
                with suppress(StateError):
                    self._find_rendering(item, encode(item.rendering))
        return items

    def _take(self, items: list[Fetched], found: list[Original | None]) -> None:
        for item, original in zip(items, found, strict=True):
            if original and self.dedup.accepts(original, item.exchange.body.size):
                item.original = original

    def _find_rendering(self, item: Fetched, block: RenderingBlock) -> None:
        url = item.exchange.url
        holder = self._history.rendering(url, block.digest, block.screenshot_digest)
        if holder and self.dedup.accepts(holder, len(block.data)):
            item.rendering_holder = holder.record_id

    def write(self, item: Fetched) -> None:
        """Hands the item to the writer's thread, unless that has been done."""
        if not item.written:
            item.written = True
            self.writer.write(item)

    def record(self, item: Fetched) -> None:
        """All three steps. It blocks while the writer is behind, and any thread may call it."""
        self.hash(item)
        self.find_originals([item])
        self.writer.wait_for_room()
        self.write(item)

    @property
    def is_backed_up(self) -> bool:
        """Too much waits for the store."""
        return self.committer.backlog > self._max_backlog

    @property
    def congested(self) -> bool:
        """The writer or the committer is behind, so no more should be fetched."""
        return self.writer.congested or self.is_backed_up

    def tidy(self) -> None:
        """What is left in the folder is recovered by the next run, once this process has ended."""
        if self.folder.is_empty():
            self.folder.remove()
