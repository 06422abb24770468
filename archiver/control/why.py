"""Finds out what became of a URL."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.crawl_log import LogEntry
from archiver.config.settings import Settings
from archiver.frontier.visit import Target
from archiver.recording.journal import SUFFIX, read_journal
from archiver.state.locate import has_state, open_state
from archiver.web.urls import domain_of, origin_of, seen_key

REASONS = {
    "out-of-scope": "It is outside the crawl's scope. --scope widens that.",
    "offsite-embed": "It is on another site, and --no-offsite-embeds was given.",
    "excluded": "It matches --exclude.",
    "not-included": "It matches no --include.",
    "scheme": "Only http, https and ftp URLs are fetched.",
    "invalid-url": "A browser could not parse it.",
    "url-too-long": "It is longer than 8,192 characters.",
    "invalid-seed": "It was pushed to Redis, and is no seed.",
    "robots": "The site's robots.txt disallows it.",
    "robots-unreachable": "The site's robots.txt never answered, so nothing was fetched there.",
    "crawl-delay": "The site's Crawl-delay is longer than max_crawl_delay.",
    "retry-after": "The site asked for a pause that is longer than max_pause.",
    "blocked": "It is blocked. See `archiver block --list`.",
    "private-address": "It is at a private address that no seed or setting names.",
    "nofollow": "Its link is marked nofollow, and obey_nofollow is on.",
    "error-page": "It is linked from an error page, whose links are not followed.",
    "media-type": "The crawl does not keep its media type.",
    "sitemaps-off": "It is a sitemap, and `sitemaps` is off.",
    "max-depth": "It is more links away from a seed than --max-depth.",
    "embed-depth": "It is more than 8 embeds away from a page.",
    "max-pages": "The crawl had reached --max-pages.",
    "max-bytes": "The crawl had reached --max-bytes.",
    "max-time": "The crawl had reached --max-time.",
    "domain-max-pages": "Its domain had reached its limit of pages.",
    "domain-max-bytes": "Its domain had reached its limit of bytes.",
    "domain-max-time": "Its domain had reached its limit of time.",
    "not-due": "The crawl is adaptive, and its interval had not passed.",
    "redirect-loop": "A redirect led back to it.",
    "too-many-redirects": "It is at the end of more than max_redirects redirects.",
    "trap-repeat": "Its path or query repeats itself, as in a trap. See `traps`.",
    "trap-depth": "Its path is very deep, as in a trap. See `traps`.",
    "trap-query": "Its query runs away, as in a trap. See `traps`.",
    "trap-growth": "It only lengthens its page's URL, as in a trap. See `traps`.",
    "trap-calendar": "It is far along what looks like an endless calendar. See `traps`.",
    "dropped": "A middleware or pipeline of the project dropped it.",
    "session-id": "It differs from a captured URL only by a session id.",
}


@dataclass
class Answer:
    url: str
    state: str  # captured, queued, skipped, failed or unknown
    reason: str | None = None
    detail: str | None = None
    referrer: str | None = None
    collection: str | None = None
    crawl: str | None = None
    time: datetime | None = None
    captures: int = 0
    last_capture: dict[str, Any] | None = None


def _queued(archive: Archive, settings: Settings, url: str) -> Answer | None:
    if not has_state(settings):
        return None
    domain, key = domain_of(url), seen_key(url)
    with open_state(settings, archive.id) as state:
        for collection, info in state.crawls().items():
            for data, leased in () if info.over else state.pending(info.key, domain):
                target = Target.unpack(data, domain)
                if seen_key(target.url) == key:
                    detail = "A worker has it, to fetch or to commit." if leased else None
                    crawl = info.key.partition("/")[2]
                    return Answer(url, "queued", None, detail, target.referrer, collection, crawl)
    return None


def _log(archive: Archive, settings: Settings, url: str, typed: str) -> Iterator[LogEntry]:
    """With what this machine's workers have not committed yet."""
    for journal in settings.work_folder.glob(f"open/{archive.id}/*/*{SUFFIX}"):
        yield from (e for e in read_journal(journal, math.inf).log if e.url in (url, typed))
    yield from archive.log.of_urls([url, typed[:500]])


def _twin(reader: ArchiveReader, url: str) -> Capture | None:
    stem = url.partition("?")[0].partition(";")[0].partition("/(")[0]
    found = reader.find(Query(stem + "*", domain_of(url)), ordered=False)
    key = seen_key(url)
    return (
        next((row for row in found if seen_key(row.url) == key), None) if origin_of(url) else None
    )


def why(archive: Archive, settings: Settings, url: str, typed: str) -> Answer:
    """`url` is normalised. `typed` is as the user gave it, since the log has bad links too."""
    answer = _queued(archive, settings, url)
    reader = ArchiveReader(archive, include_hidden=True)  # as in `ls`
    captures = [row for row in reader.find(Query(url)) if row.url == url]
    last = captures[-1] if captures else None
    # A URL that one link could not reach may have been captured through another.
    entries = [
        entry
        for entry in _log(archive, settings, url, typed)
        if not last
        or (entry.reason == "redirect-loop" and entry.crawl == last.crawl)
        or (entry.outcome != "skipped" if entry.crawl == last.crawl else entry.time > last.time)
    ]
    if answer is None and entries:
        facts = asdict(max(entries, key=lambda entry: entry.time))
        state = "captured" if facts["outcome"] == "partial" else facts["outcome"]
        names = ("reason", "detail", "referrer", "collection", "crawl", "time")
        answer = Answer(url, state, *(facts[name] for name in names))
    elif answer is None and last:
        answer = Answer(url, "captured", None, None, None, last.collection, last.crawl, last.time)
    elif answer is None and (twin := _twin(reader, url)):
        answer = Answer(url, "skipped", "session-id", f"It was captured as {twin.url}")
    elif answer is None and (block := Blocks.load(archive.store).blocking(url)):
        answer = Answer(url, "skipped", "blocked", f"By the block {block.pattern}")
    answer = answer or Answer(url, "unknown")
    answer.captures, answer.last_capture = len(captures), last.to_json() if last else None
    return answer
