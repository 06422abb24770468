"""Records another project's exchanges. There are no leases here: its scheduler is its own."""

import logging
import threading
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler

from archiver.archive.core import Archive
from archiver.archive.crawls import note_one_off, save_crawl
from archiver.config.load import load
from archiver.config.settings import Settings, parse_prefixed
from archiver.crawl.orders import given_settings
from archiver.exchange import Exchange
from archiver.frontier.admission import new_record
from archiver.frontier.intervals import history_for
from archiver.recording.item import Fetched
from archiver.recording.recording import Recording
from archiver.recording.recovery import recover
from archiver.state.locate import connect_state
from archiver.state.patience import patiently
from archiver.times import iso, now
from archiver.warc.describe import HTML
from archiver.web.document import parse
from archiver.web.urls import domain_of, normalize

logger = logging.getLogger(__name__)

_TAPS: WeakKeyDictionary[Crawler, "Tap"] = WeakKeyDictionary()
_COMMIT_PATIENCE = 600.0


class Tap:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.masked = frozenset({"authorization", "proxy-authorization", *settings.mask_headers})
        self.exchanges: WeakKeyDictionary[Request, Exchange] = WeakKeyDictionary()
        self.failure: Exception | None = None
        self.counts = {"responses": 0, "bytes": 0}
        self._lock = threading.Lock()
        archive = self._archive = Archive.open(settings.archive, create=True)
        patience = settings.state_patience
        state = self._state = patiently(lambda: connect_state(settings, archive.id), patience)
        history = history_for(state, settings)
        patiently(lambda: recover(settings.work_folder, archive, state, history), patience)
        self._record = new_record(archive, settings, None, clean=False)
        note_one_off(archive.store, self._record)
        save_crawl(archive.store, self._record)
        self.recording = Recording(
            archive, state, history, settings, self._record, self._committed, self._fail
        )

    @classmethod
    def of(cls, crawler: Crawler) -> "Tap":
        if crawler not in _TAPS:
            configuration = load(parse_prefixed(given_settings(crawler.settings)))
            _TAPS[crawler] = cls(configuration.settings_of(configuration.settings.collection))
        return _TAPS[crawler]

    def _committed(self, journal: Path | None, _: object) -> None:
        if journal:
            journal.unlink()

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or error

    def record(self, exchange: Exchange) -> None:
        """Blocks, so it runs on a thread."""
        item = Fetched(exchange, domain_of(normalize(exchange.url) or ""), "page 0")
        if exchange.mime in HTML:
            document = parse(exchange.url, exchange.head, exchange.mime, exchange.body.chunks())
            item.title, item.description = document.title, document.description
        self.recording.record(item)
        with self._lock:
            self.counts["responses"] += 1
            self.counts["bytes"] += exchange.body.size

    def close(self, reason: str) -> bool:
        """Blocks. False if segments are left in the work folder, for the next run to commit."""
        writer = self.recording.writer
        writer.close()
        committed = self.recording.committer.close(_COMMIT_PATIENCE) and self.failure is None
        if committed:
            counts = self.counts | {"stored": writer.stored, "revisits": writer.revisits}
            ended = replace(self._record, ended=iso(now()), outcome=reason, counts=counts)
            save_crawl(self._archive.store, ended)
            self.recording.tidy()
            self._state.close()
        return committed
