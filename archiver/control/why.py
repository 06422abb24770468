"""Finds out what became of a URL."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.archive.published import EVERYTHING, Published
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.crawl_log import NOTED, LogEntry
from archiver.config.settings import Settings
from archiver.control.queue import leased_urls
from archiver.frontier.plan import Plan
from archiver.frontier.target import Target
from archiver.reasons import Reason
from archiver.recording.journal import SUFFIX, read_journal
from archiver.state.base import State
from archiver.state.locate import has_state, open_state
from archiver.web.urls import domain_of, origin_of, seen_key

_LEASED = "A worker has it on lease."
_FETCHED = "It can be read once its segment is committed, within `segment_age`."


@dataclass
class Answer:
    url: str
    state: str  # captured, fetched, queued, skipped, failed or unknown
    reason: str | None = None
    detail: str | None = None
    referrer: str | None = None
    collection: str | None = None
    crawl: str | None = None
    time: datetime | None = None
    captures: int = 0
    last_capture: dict[str, Any] | None = None


def in_a_crawl(
    archive: Archive,
    settings: Settings,
    url: str,
    published: Published = EVERYTHING,
    most: int | None = None,
) -> Answer | None:
    """`queued` or `fetched`, if an unfinished crawl has the URL in its queue or on a lease.

    With `most`, it looks no farther into a queue than that.
    """
    if not has_state(settings):
        return None
    key = seen_key(url)
    with open_state(settings, archive.id, read_only=True) as state:
        for info in state.crawls().values():
            if info.over or (record := Plan.load(info.plan).record).collection not in published:
                continue
            for target, name, detail in _held(state, info.key, domain_of(url), most):
                if seen_key(target.url) == key:
                    where = target.referrer, record.collection, record.id
                    return Answer(url, name, None, detail, *where)
    return None


def _held(
    state: State, crawl: str, domain: str, most: int | None
) -> Iterator[tuple[Target, str, str | None]]:
    """The queue comes first, since a URL goes from there to a lease."""
    for _, data in islice(state.waiting(crawl, domain), most):
        yield Target.unpack(data, domain), "queued", None
    for _, target, is_fetched in leased_urls(state, crawl, state.overview(crawl, 1), domain):
        yield (target, "fetched", _FETCHED) if is_fetched else (target, "queued", _LEASED)


def uncommitted_log(archive: Archive, settings: Settings) -> Iterator[LogEntry]:
    """The entries and notes that this machine's workers have not committed yet."""
    for journal in settings.work_folder.glob(f"open/{archive.id}/*/*{SUFFIX}"):
        yield from read_journal(journal, math.inf).log


def _log(archive: Archive, settings: Settings, url: str, typed: str) -> Iterator[LogEntry]:
    entries = uncommitted_log(archive, settings)
    yield from (e for e in entries if e.url in (url, typed) and e.outcome != NOTED)
    yield from archive.log.of_urls([url, typed[:500]])


def _twin(reader: ArchiveReader, url: str) -> Capture | None:
    stem = url.partition("?")[0].partition(";")[0].partition("/(")[0]
    found = reader.find(Query(stem + "*", domain_of(url)), ordered=False)
    key = seen_key(url)
    return (
        next((row for row in found if seen_key(row.url) == key), None) if origin_of(url) else None
    )


def _is_verdict(entry: LogEntry, queued: Answer) -> bool:
    """Whether the entry is about the visit of the URL, and not about another link to it."""
    return (entry.crawl, entry.referrer) == (queued.crawl, queued.referrer)


def why(archive: Archive, settings: Settings, url: str, typed: str) -> Answer:
    """`url` is normalised. `typed` is as the user gave it, since the log has bad links too."""
    answer = in_a_crawl(archive, settings, url)
    reader = ArchiveReader.for_keeper(archive)  # as in `ls`
    captures = [row for row in reader.find(Query(url)) if row.url == url]
    last = captures[-1] if captures else None
    # A URL that one link could not reach may have been captured through another, or by a patch.
    entries = [
        entry
        for entry in _log(archive, settings, url, typed)
        if not last
        or (entry.reason == Reason.REDIRECT_LOOP and entry.crawl == last.crawl)
        or (entry.time > last.time and (entry.outcome != "skipped" or entry.crawl != last.crawl))
    ]
    if answer and answer.detail == _LEASED and any(_is_verdict(e, answer) for e in entries):
        answer = None  # it was left out or given up, and stays on its lease until the commit
    if answer is None and entries:
        facts = asdict(max(entries, key=lambda entry: entry.time))
        state = "captured" if facts["outcome"] == "partial" else facts["outcome"]
        names = ("reason", "detail", "referrer", "collection", "crawl", "time")
        answer = Answer(url, state, *(facts[name] for name in names))
    elif answer is None and last:
        answer = Answer(url, "captured", None, None, None, last.collection, last.crawl, last.time)
    elif answer is None and (twin := _twin(reader, url)):
        answer = Answer(url, "skipped", Reason.SESSION_ID, f"It was captured as {twin.url}")
    elif answer is None and (block := Blocks.load(archive.store).blocking(url)):
        answer = Answer(url, "skipped", Reason.BLOCKED, f"By the block {block.pattern}")
    answer = answer or Answer(url, "unknown")
    answer.captures, answer.last_capture = len(captures), last.to_json() if last else None
    return answer
