"""Goes through a crawl's rows of the catalog and the log. It reads no record."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from archiver.archive.crawls import CrawlRecord, previous_crawl
from archiver.archive.reader import ArchiveReader
from archiver.archive.setups import Setup, read_setup
from archiver.catalog.captures import Fact, Query
from archiver.catalog.crawl_log import NOTED, LogEntry
from archiver.control.qa.findings import Finding, Sink, distinct
from archiver.control.qa.seeds import Amount, SeedReport, SeedReports
from archiver.control.qa.traps import Traps
from archiver.control.qa.versions import Versions
from archiver.frontier.redirects import resolve_location
from archiver.reasons import Reason
from archiver.warc.describe import HTML

LIMITS = (
    *(
        f"{owner}max-{name}"
        for owner in ("", "domain-", "seed-")
        for name in ("pages", "bytes", "time")
    ),
    *(Reason.MAX_DEPTH, Reason.STOPPED),
)
MOST_PAGES = 10  # that are named for one finding
_MOST_HOPS = 30
_AT_ONCE = 10_000


@dataclass(frozen=True)
class Report:
    record: CrawlRecord
    previous: CrawlRecord | None
    seeds: list[SeedReport]
    elsewhere: Amount  # what counts for no seed, such as embeds from other domains
    sample: list[Fact]  # pages chosen at random, for a check of their replay


def check_crawl(reader: ArchiveReader, record: CrawlRecord, sink: Sink, sample: int = 0) -> Report:
    """Gives `sink` each finding whose URL the reader does not hide."""
    return _Check(reader, record, sink).run(sample)


class _Check:
    def __init__(self, reader: ArchiveReader, record: CrawlRecord, sink: Sink) -> None:
        self._reader, self._archive, self._record, self._sink = reader, reader.archive, record, sink
        self._hides = reader.hides if reader.hides_any else lambda url: False
        self._versions, self._traps = Versions(), Traps()
        # The URLs that failed or answered with an error: whether each is an embed, and why.
        self._bad: dict[str, tuple[bool, str]] = {}
        self._pages: dict[str, list[str | None]] = defaultdict(list)  # that lead to those
        self._left_out: dict[str, str] = {}  # why, for the URLs that only the last crawl has

    def _tell(self, finding: Finding) -> None:
        if not self._hides(finding.pages[0] if finding.kind == "traps" else finding.url):
            pages = tuple(page for page in finding.pages if not self._hides(page))
            self._sink(finding._replace(pages=pages[:MOST_PAGES]))

    def run(self, sample: int) -> Report:
        record, catalog = self._record, self._archive.catalog
        setup, answers = self._setup_of(record)
        seeds = SeedReports(setup, self._with_landings(answers))
        previous = previous_crawl(self._archive.store, record)
        # An adaptive crawl skips what is not due, so the last version may be in any earlier crawl.
        is_adaptive = setup.settings.get("recrawl") == "adaptive"
        earlier = _query(previous) if previous else None
        if previous:
            seeds.expect_before(self._setup_of(previous)[0].seeds)
            if is_adaptive:
                earlier = Query(collection=record.collection, end=record.start_time)
        for fact in catalog.facts(earlier) if earlier else ():
            self._versions.note_earlier(fact)
            if previous and fact.crawl == previous.id:
                seeds.count_before(fact)
        chosen = self._read_captures(seeds, sample, compare=previous is not None)
        self._read_log(seeds)
        self._tell_of_bad_urls()
        for finding in self._traps.findings():
            self._tell(finding)
        if earlier and self._versions.lacks_any:
            self._tell_of_vanished(earlier, only_errors=is_adaptive or not record.ended)
        shown = [seed for seed in seeds.listed() if not self._hides(seed.url)]
        return Report(record, previous, shown, seeds.elsewhere, chosen)

    def _setup_of(self, record: CrawlRecord) -> tuple[Setup, dict[str, Fact]]:
        """With all its seeds, also those that came later or that release 0.1.0 did not note."""
        archive = self._archive
        setup = read_setup(archive.store, record.collection, record.id)
        answers = _last_of_each(archive.catalog.facts(_query(record), of_seeds=True))
        landings = {resolve_location(f.location, f.url) for f in answers.values() if f.location}
        seeds = [*(setup.seeds if setup else ()), *(url for url in answers if url not in landings)]
        seeds += [url for step in record.steering for url in step.get("seeds", ())]
        if setup is None:
            entries = archive.log.of_crawl(record.collection, record.id)
            seeds += [e.url for e in entries if e.referrer is None and e.reason != Reason.NOT_DUE]
        setup = setup or Setup([])
        return Setup(
            [*dict.fromkeys(seeds)], setup.settings, setup.overrides, setup.descriptions
        ), answers

    def _with_landings(self, answers: dict[str, Fact]) -> dict[str, Fact]:
        """With the captures of where seeds redirected to on other sites."""
        latest = answers
        for _ in range(_MOST_HOPS):
            onward = {resolve_location(f.location, f.url) for f in latest.values() if f.location}
            wanted = [url for url in onward if url and url not in answers]
            if not wanted:
                break
            latest = _last_of_each(self._archive.catalog.facts(_query(self._record), urls=wanted))
            answers = answers | latest
        return answers

    def _read_captures(self, seeds: SeedReports, sample: int, *, compare: bool) -> list[Fact]:
        chosen: list[Fact] = []
        pages, rng = 0, random.Random(self._record.id)
        for fact in self._archive.catalog.facts(_query(self._record)):
            seeds.count(fact)
            self._traps.note_capture(fact)
            if (finding := self._versions.note(fact)) and compare and fact.kind != "robots":
                self._tell(finding)
            if fact.status and fact.status >= 400 and fact.kind in ("page", "embed"):
                self._bad[fact.url] = fact.kind == "embed", f"http-{fact.status}"
            elif sample and fact.has_content and fact.mime in HTML and fact.kind != "embed":
                pages += 1
                if len(chosen) < sample:
                    chosen.append(fact)
                elif (place := rng.randrange(pages)) < sample:
                    chosen[place] = fact
        return [fact for fact in chosen if not self._hides(fact.url)]

    def _read_log(self, seeds: SeedReports) -> None:
        record, versions = self._record, self._versions
        shells = set()
        for entry in self._archive.log.of_crawl(record.collection, record.id, with_notes=True):
            if entry.reason == Reason.SCRIPT_BUILT:
                shells.add(entry.url)
            elif entry.outcome == NOTED:
                self._pages[entry.url].append(entry.referrer)
            elif entry.outcome != "partial" and not versions.has(entry.url):
                self._note_left_out(seeds, entry)
        if shells:  # a patch may have rendered them since
            shells -= self._archive.catalog.rendered_urls(_query(record))
        for url in sorted(shells):
            self._tell(Finding("script_built", url))

    def _note_left_out(self, seeds: SeedReports, entry: LogEntry) -> None:
        by_limit = entry.reason in LIMITS
        seeds.note_left_out(entry, by_limit=by_limit)
        self._traps.note_left_out(entry, by_limit=by_limit)
        is_embed = entry.kind == "embed" and entry.reason != Reason.NOT_DUE
        if is_embed or (entry.outcome == "failed" and entry.referrer):
            self._bad[entry.url] = is_embed, entry.reason
            self._pages[entry.url].insert(0, entry.referrer)
        elif self._versions.lacks(entry.url):
            self._left_out[entry.url] = entry.reason

    def _tell_of_bad_urls(self) -> None:
        urls = iter(sorted(url for url in self._bad if not self._versions.has(url)))
        while part := [*islice(urls, _AT_ONCE)]:
            links = [url for url in part if not self._bad[url][0]]
            # The crawl notes the first page that led to a link. `extract` has found the others.
            for target, page in self._archive.links.sources(links):
                if len(self._pages[target]) <= MOST_PAGES and self._versions.has(page):
                    self._pages[target].append(page)
            for url in part:
                is_embed, reason = self._bad[url]
                kind = "missing_embeds" if is_embed else "broken_links"
                self._tell(Finding(kind, url, reason, distinct(self._pages.pop(url, ()))))

    def _tell_of_vanished(self, earlier: Query, *, only_errors: bool) -> None:
        for fact in self._archive.catalog.facts(earlier):
            if fact.kind != "robots" and self._versions.take_lacking(fact.url):
                bad = self._bad.get(fact.url)
                if bad or not only_errors:
                    why = bad[1] if bad else self._left_out.get(fact.url, "no page led to it")
                    self._tell(Finding("vanished", fact.url, why))


def _query(record: CrawlRecord) -> Query:
    return Query(collection=record.collection, crawl=record.id)


def _last_of_each(facts: Iterator[Fact]) -> dict[str, Fact]:
    return {fact.url: fact for fact in sorted(facts, key=lambda fact: fact.time)}
