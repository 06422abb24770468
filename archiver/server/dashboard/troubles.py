"""The URLs of a crawl that ended with one reason or answer, each once."""

from collections import defaultdict
from dataclasses import dataclass

from archiver.archive.crawls import CrawlRecord
from archiver.capture import Capture
from archiver.catalog import answers
from archiver.catalog.crawl_log import LogEntry
from archiver.control.why import uncommitted_log
from archiver.reasons import Reason, status_reason
from archiver.server.context import Shared
from archiver.server.dashboard.labels import status_in
from archiver.server.dashboard.listings import key_of

_PAGE = 50


@dataclass(frozen=True)
class Example:
    url: str
    capture: Capture | None  # the last
    tries: int  # that were captured
    detail: str | None
    referrers: list[str]


def reason_meant(text: str) -> str:
    """`HTTP 404` is `http-404`."""
    status = status_in(text)
    return status_reason(status) if status and status >= 400 else text


def _has_reason(entry: LogEntry, reason: str) -> bool:
    if entry.reason == Reason.BROKEN_LINK:  # until the commit, only this note tells of an error
        return str(status_in(reason)) in (entry.detail or "")
    return entry.reason == reason


def examples(
    own: Shared, record: CrawlRecord, reason: str, number: int
) -> tuple[list[Example], bool]:
    """One page of them, and whether more follow. Hidden ones leave it shorter."""
    catalog, log, reader, crawl = own.archive.catalog, own.archive.log, own.reader, key_of(record)
    most = number * _PAGE + 1
    if is_answer := reason.startswith("HTTP ") or reason in ("File", answers.ROBOTS):
        urls = answers.urls_with_answer(catalog, crawl, reason, most)
    else:
        urls = answers.urls_with_trouble(catalog, log, crawl, reason, most)
    recent = () if record.ended else uncommitted_log(own.archive, own.settings)
    unstored = [entry for entry in recent if (entry.collection, entry.crawl) == crawl]
    urls = sorted({*urls, *(entry.url for entry in unstored if _has_reason(entry, reason))})
    chosen = urls[(number - 1) * _PAGE : number * _PAGE]

    rows = answers.captures_of(catalog, crawl, chosen) if chosen else []
    logged = answers.entries_of(log, crawl, chosen) if chosen and not is_answer else []
    captures: dict[str, list[Capture]] = defaultdict(list)
    entries: dict[str, list[LogEntry]] = defaultdict(list)
    for row in reader.visible(rows):
        captures[row.url].append(row)
    for entry in reader.visible_entries(logged + [e for e in unstored if e.url in chosen]):
        entries[entry.url].append(entry)
    hidden = {row.url for row in rows} - captures.keys()
    found = [
        Example(
            url,
            captures[url][-1] if captures[url] else None,
            len(captures[url]),
            next((e.detail for e in reversed(entries[url]) if e.reason == reason), None),
            [*dict.fromkeys(entry.referrer for entry in entries[url] if entry.referrer)],
        )
        for url in chosen
        if url not in hidden and not reader.hides(url)
    ]
    return found, len(urls) >= most
